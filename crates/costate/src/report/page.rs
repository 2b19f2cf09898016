//! A self-contained HTML page. Every method takes plain text, and escapes it.

use super::chart::Chart;
use super::markup::escape;

/// A page under construction.
#[derive(Clone, Debug)]
pub struct Page(String);

impl Page {
    /// A page that opens with its title.
    pub fn new(title: &str) -> Self {
        let (title, style) = (escape(title), include_str!("page.css"));
        Self(format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>\n<h1>{title}</h1>\n"
        ))
    }

    /// The main finding, on green if it is `good` and else on red.
    pub fn banner(&mut self, good: bool, text: &str) -> &mut Self {
        self.0 += &format!("<p class=\"banner {}\">{}</p>\n", if good { "good" } else { "bad" }, escape(text));
        self
    }

    /// Starts a section.
    pub fn heading(&mut self, text: &str) -> &mut Self {
        self.0 += &element("h2", text);
        self
    }

    /// A paragraph.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.0 += &element("p", text);
        self
    }

    /// A list, unless it is empty.
    pub fn list(&mut self, items: &[String]) -> &mut Self {
        if !items.is_empty() {
            self.0 += &format!("<ul>\n{}</ul>\n", items.iter().map(|item| element("li", item)).collect::<String>());
        }
        self
    }

    /// A table. Its header may be empty.
    pub fn table<Row: AsRef<[String]>>(&mut self, header: &[&str], rows: impl IntoIterator<Item = Row>) -> &mut Self {
        let row = |cells: String| if cells.is_empty() { cells } else { format!("<tr>{cells}</tr>\n") };
        self.0 += "<table>\n";
        self.0 += &row(header.iter().map(|cell| element("th", cell)).collect());
        self.0
            .extend(rows.into_iter().map(|cells| row(cells.as_ref().iter().map(|cell| element("td", cell)).collect())));
        self.0 += "</table>\n";
        self
    }

    /// Charts side by side, as many to a row as fit.
    pub fn charts(&mut self, charts: impl IntoIterator<Item = Chart>) -> &mut Self {
        self.0 += "<div class=\"charts\">\n";
        self.0.extend(charts.into_iter().map(|chart| chart.html()));
        self.0 += "</div>\n";
        self
    }

    /// The finished document.
    pub fn finish(self) -> String {
        self.0 + "</body>\n</html>\n"
    }
}

/// Text between tags, with what stands between backticks set as code.
fn element(tag: &str, text: &str) -> String {
    let part = |(index, part)| if index % 2 == 1 { format!("<code>{}</code>", escape(part)) } else { escape(part) };
    format!("<{tag}>{}</{tag}>\n", text.split('`').enumerate().map(part).collect::<String>())
}
