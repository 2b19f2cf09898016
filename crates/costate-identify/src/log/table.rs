//! Finding the separator, the header and the wanted columns.

use costate_sheets::{Decimal, Rows, SEPARATORS, find_header, folded, split_unit};

use super::LogFault;
use super::clock::{Stamps, seconds_in};
use super::columns::{Column, Columns, TimeColumn};

/// The header is sought in this many rows, within this many bytes.
const TITLE_ROWS: usize = 200;
const HEAD_BYTES: usize = 1 << 20;
/// Headers of the time, best first. A lone capital `T` is more often a temperature, and a date may lack the hour.
const TIME_NAMES: [&str; 7] = ["time", "timestamp", "datetime", "t", "seconds", "elapsed", "zeit"];
const LAST_TIME_NAMES: [&str; 3] = ["date", "datum", "t"];

/// Where a log keeps the wanted columns.
pub(super) struct Layout {
    pub separator: u8,
    /// Rows above the header, or above the data if there is none.
    pub titles: usize,
    pub headed: bool,
    /// Without a header, the columns' numbers.
    pub headers: Vec<String>,
    pub time: Option<usize>,
    /// The field with the date, if that of the time has only the time of day.
    pub date: Option<usize>,
    /// The name and the field of each wanted column that is there.
    pub columns: Vec<(String, usize)>,
}

/// A row near the top of a log.
struct Heading {
    cells: Vec<String>,
    /// How many of them are numbers or time stamps.
    figures: usize,
    comment: bool,
}

impl Heading {
    fn is_data(&self) -> bool {
        !self.comment && self.figures > 0 && 2 * self.figures >= self.cells.len()
    }
}

fn head(text: &[u8], separator: u8) -> Vec<Heading> {
    let (mut rows, mut found) = (Rows::new(&text[..text.len().min(HEAD_BYTES)], separator), Vec::new());
    while found.len() <= TITLE_ROWS && rows.advance() {
        let cells = rows.headers();
        let is_stamp = |cell: &str| cell.contains(':') && Stamps::default().push(cell).is_some();
        let figures = cells.iter().filter(|cell| Decimal::is_number(cell) || is_stamp(cell)).count();
        found.push(Heading { cells, figures, comment: rows.is_comment() });
    }
    found
}

impl Layout {
    /// The row, under any separator, that has all the required columns and the most of the others.
    pub fn find(text: &[u8], wanted: &Columns) -> Result<Self, LogFault> {
        if text.iter().take(16).any(|&byte| byte == 0) {
            return Err(LogFault::NotText);
        }
        let mut best = ((0, 0, 0, 0), Err(LogFault::Empty));
        for separator in SEPARATORS {
            let rows = head(text, separator);
            for (titles, row) in rows.iter().enumerate().take(TITLE_ROWS) {
                let below = rows[titles + 1..].iter().find(|row| row.is_data());
                let headed = !row.is_data();
                let headers = if headed { row.cells.clone() } else { vec![String::new(); row.cells.len()] };
                let all = wanted.required.iter().chain(&wanted.optional);
                let found = all.filter(|column| !matches!(column.find(&headers), Ok(None))).count();
                let words = headers.iter().filter(|header| header.starts_with(char::is_alphabetic)).count();
                // A title or a comment may have the names in it too, but seldom just one for each cell of the data.
                let figures = below.filter(|below| below.cells.len() == headers.len()).map_or(0, |it| it.figures);
                let whole = below.is_some_and(|below| below.figures == below.cells.len());
                let fits = if figures > 0 { 2 + usize::from(whole) } else { usize::from(!row.comment) };
                let layout = Self::new(separator, (titles, headed), headers, wanted);
                // Spaces are a last resort: they split titles, and headers such as `heater power`, into likely words.
                let rank = match (&layout, separator) {
                    (Ok(_), _) if row.comment && fits == 0 => continue,
                    (Ok(_), b' ') => (2, found, fits, 0),
                    // Decimal commas cut a row into numbers too, so a comma yields to any other mark that does.
                    (Ok(_), _) => (3, found, fits, usize::from(separator != b',' && row.cells.len() > 1)),
                    (Err(_), _) if row.cells.is_empty() => continue,
                    (Err(_), _) => (usize::from(separator != b' ' && row.cells.len() > 1), found, fits.max(1), words),
                };
                if rank > best.0 {
                    best = (rank, layout);
                }
                // Once the data have begun, a later row is no first one.
                if !headed && figures > 0 && rows[titles..].iter().all(|row| row.is_data() || row.cells.is_empty()) {
                    break;
                }
            }
        }
        let mut layout = best.1?;
        let rows = head(text, layout.separator);
        if !layout.headed {
            // The first rows may have fewer cells than the later ones.
            layout.titles -= rows[..layout.titles].iter().rev().take_while(|row| row.is_data()).count();
        }
        let first = rows[layout.titles..].iter().find(|row| row.is_data());
        layout.date = first.and_then(|row| layout.date_beside(&row.cells));
        Ok(layout)
    }

    fn new(
        separator: u8,
        (titles, headed): (usize, bool),
        mut headers: Vec<String>,
        wanted: &Columns,
    ) -> Result<Self, LogFault> {
        let mut columns = Vec::new();
        for column in &wanted.required {
            columns.push((column.name.clone(), column.require(&headers)?));
        }
        for column in &wanted.optional {
            columns.extend(column.find(&headers)?.map(|field| (column.name.clone(), field)));
        }
        let mut fields: Vec<usize> = columns.iter().map(|(_, field)| *field).collect();
        let time = match &wanted.time {
            TimeColumn::Absent => None,
            TimeColumn::Named(column) => Some(column.require(&headers)?),
            TimeColumn::Likely(first) => {
                let likely = likely_time(&headers, &fields, first.as_deref());
                Some(likely.ok_or_else(|| LogFault::NoTime(headers.clone()))?)
            }
        };
        if !headed {
            headers = (1..=headers.len()).map(|number| number.to_string()).collect();
        }
        fields.extend(time);
        fields.sort_unstable();
        if let Some(pair) = fields.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(LogFault::ColumnTwice(headers[pair[0]].clone()));
        }
        Ok(Self { separator, titles, headed, headers, time, date: None, columns })
    }

    /// The field with the date in a row of data whose time is only a time of day.
    fn date_beside(&self, cells: &[String]) -> Option<usize> {
        let time = cells.get(self.time?)?;
        let completes = |date: &String| {
            !Decimal::is_number(date) && !date.is_empty() && Stamps::default().push(&format!("{date} {time}")).is_some()
        };
        cells.iter().position(|date| time.contains(':') && !date.contains(':') && completes(date))
    }

    /// The rows, standing just before the data.
    pub fn rows<'a>(&self, text: &'a [u8]) -> Rows<'a> {
        let mut rows = Rows::new(text, self.separator);
        for _ in 0..self.titles + usize::from(self.headed) {
            rows.advance();
        }
        rows
    }
}

/// The field that is most likely the time, among those that are not `taken`.
fn likely_time(headers: &[String], taken: &[usize], first: Option<&str>) -> Option<usize> {
    let free = |(field, header): (usize, &String)| if taken.contains(&field) { String::new() } else { header.clone() };
    let headers: Vec<String> = headers.iter().enumerate().map(free).collect();
    let named = |name: &str| find_header(&headers, name).first().copied();
    let is_temperature = |&field: &usize| split_unit(&headers[field]).0 == "T" && time_unit(&headers[field]).is_none();
    let usual = || TIME_NAMES.into_iter().filter_map(named).find(|field| !is_temperature(field));
    let with_unit = |header: &String| ["t_", "t "].iter().any(|t| header.starts_with(t)) && time_unit(header).is_some();
    let containing = || {
        let fitting =
            || (0..headers.len()).filter(|&at| folded(&headers[at]).contains("time") || with_unit(&headers[at]));
        fitting().find(|&at| folded(&headers[at]).starts_with('t')).or_else(|| fitting().next())
    };
    (first.and_then(named).or_else(usual).or_else(containing))
        .or_else(|| LAST_TIME_NAMES.into_iter().find_map(named))
        .or_else(|| {
            headers.iter().position(|header| header.len() > 1 && seconds_in(header).is_some_and(|it| it <= 1.0))
        })
}

impl Column {
    /// The field whose header fits best; or if none does and a number is asked for, the field of that number.
    fn find(&self, headers: &[String]) -> Result<Option<usize>, LogFault> {
        for wanted in &self.headers {
            match find_header(headers, wanted)[..] {
                [] => {}
                [field] => return Ok(Some(field)),
                ref fields => {
                    let found = fields.iter().map(|&field| headers[field].clone()).collect();
                    return Err(LogFault::SeveralColumns { name: self.name.clone(), found });
                }
            }
        }
        let numbers = self.headers.iter().filter_map(|wanted| wanted.parse::<usize>().ok());
        Ok(numbers.filter_map(|number| number.checked_sub(1)).find(|&field| field < headers.len()))
    }

    fn require(&self, headers: &[String]) -> Result<usize, LogFault> {
        let (name, wanted) = (self.name.clone(), self.headers.first().cloned().unwrap_or_default());
        self.find(headers)?.ok_or_else(|| match headers.iter().all(String::is_empty) {
            true => LogFault::NoHeader { name, columns: headers.len() },
            false => LogFault::NoColumn { name, wanted, found: headers.to_vec() },
        })
    }
}

/// The seconds in the unit that a time column's header names, as `time (ms)`, `time_ms` and `millis` do.
pub(super) fn time_unit(header: &str) -> Option<f64> {
    seconds_in(split_unit(header).1).or_else(|| seconds_in(header.rsplit(['_', ' ']).next()?))
}
