//! A table of a fit, for the terminal and the page.

pub(super) struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new<'a>(
        title: &str,
        header: impl IntoIterator<Item = &'a str>,
        rows: impl Iterator<Item = Vec<String>>,
    ) -> Self {
        Self { title: title.to_owned(), header: header.into_iter().map(str::to_owned).collect(), rows: rows.collect() }
    }

    pub fn text(&self) -> String {
        let rows = || [&self.header].into_iter().chain(&self.rows);
        let width = |column: usize| rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &Vec<String>| {
            let cells: String = row.iter().enumerate().map(|(at, cell)| format!("  {cell:<0$}", width(at))).collect();
            format!("{}\n", cells.trim_end())
        };
        format!("{}:\n{}", self.title, rows().map(line).collect::<String>())
    }
}
