//! Finding the separator, the header and the wanted columns.

use std::borrow::Cow;

use csv::ByteRecord;

use super::clock::seconds_in;
use super::{Column, Columns, LogFault, TimeColumn};

const SEPARATORS: [u8; 5] = *b",;\t| ";
/// The header is sought in this many rows, within this many bytes.
const TITLE_ROWS: usize = 200;
const HEAD_BYTES: usize = 1 << 20;
const TIME_NAMES: [&str; 7] = ["time", "t", "timestamp", "datetime", "seconds", "elapsed", "date"];

/// The rows of a text, with the lines that they start on.
pub(super) struct Rows<'a> {
    text: &'a [u8],
    reader: csv::Reader<&'a [u8]>,
    record: ByteRecord,
    /// Whether runs of spaces separate the fields.
    aligned: bool,
    /// The line of the present row, and where that starts.
    pub line: usize,
    start: usize,
}

impl<'a> Rows<'a> {
    fn new(text: &'a [u8], separator: u8) -> Self {
        let reader = csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text);
        Self { text, reader, record: ByteRecord::new(), aligned: separator == b' ', line: 1, start: 0 }
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self) -> Result<bool, LogFault> {
        // The reader's own count knows only one kind of line end, and leaves out empty lines before a row.
        let mut start = self.reader.position().byte() as usize;
        start += self.text[start..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        let ends_line = |&at: &usize| match self.text[at] {
            b'\r' => self.text.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        self.line += (self.start..start).filter(ends_line).count();
        self.start = start;
        let found = self.reader.read_byte_record(&mut self.record)?;
        if self.aligned {
            self.record = self.record.iter().filter(|field| !field.is_empty()).collect();
        }
        Ok(found)
    }

    /// How many fields the row has.
    pub fn fields(&self) -> usize {
        self.record.len()
    }

    /// How many fields the row has up to its last that is not empty.
    pub fn filled(&self) -> usize {
        (0..self.fields()).rfind(|&index| !self.cell(index).is_empty()).map_or(0, |last| last + 1)
    }

    /// A field without the spaces and quotes around it. Beyond the row's end it is empty.
    pub fn cell(&self, index: usize) -> Cow<'_, str> {
        let padding = |letter: char| letter.is_whitespace() || matches!(letter, '"' | '\0' | '\u{feff}');
        match String::from_utf8_lossy(self.record.get(index).unwrap_or_default()) {
            Cow::Borrowed(text) => text.trim_matches(padding).into(),
            Cow::Owned(text) => text.trim_matches(padding).to_owned().into(),
        }
    }
}

/// Where a log keeps the wanted columns.
pub(super) struct Layout {
    pub separator: u8,
    /// Rows above the header.
    pub titles: usize,
    pub headers: Vec<String>,
    pub time: Option<usize>,
    /// The name and the field of each wanted column that is there.
    pub columns: Vec<(String, usize)>,
}

impl Layout {
    /// The first row, under any separator, that has all the required columns and the most of the others.
    pub fn find(text: &[u8], wanted: &Columns) -> Result<Self, LogFault> {
        let head = &text[..text.len().min(HEAD_BYTES)];
        if head.iter().take(16).any(|&byte| byte == 0) {
            return Err(LogFault::NotText);
        }
        let mut best = ((0, 0, 0), Err(LogFault::Empty));
        for separator in SEPARATORS {
            let mut rows = Rows::new(head, separator);
            for titles in 0..TITLE_ROWS {
                if !rows.advance()? {
                    break;
                }
                let headers: Vec<String> = (0..rows.filled()).map(|index| rows.cell(index).into_owned()).collect();
                let all = wanted.required.iter().chain(&wanted.optional);
                let found = all.filter(|column| !matches!(column.find(&headers), Ok(None))).count();
                let words = headers.iter().filter(|header| header.starts_with(char::is_alphabetic)).count();
                let layout = Self::new(separator, titles, headers, wanted);
                // Spaces are a last resort: they split titles, and headers such as `heater power`, into likely words.
                let rank = match (&layout, separator) {
                    (Ok(_), b' ') => (2, found, 0),
                    (Ok(_), _) => (3, found, 0),
                    (Err(_), b' ') => (0, found, words),
                    (Err(_), _) => (usize::from(rows.filled() > 1), found, words),
                };
                if rank > best.0 {
                    best = (rank, layout);
                }
            }
        }
        best.1
    }

    fn new(separator: u8, titles: usize, headers: Vec<String>, wanted: &Columns) -> Result<Self, LogFault> {
        let time = match &wanted.time {
            TimeColumn::Absent => None,
            TimeColumn::Named(column) => Some(column.require(&headers)?),
            TimeColumn::Likely(first) => {
                let taken =
                    |name: &&str| wanted.required.iter().chain(&wanted.optional).any(|other| other.name == *name);
                let names = first.as_deref().into_iter().chain(TIME_NAMES).filter(|name| !taken(name));
                let named = names.filter_map(|name| Column::named(name).find(&headers).ok().flatten()).next();
                let likely = named.or_else(|| headers.iter().position(|header| folded(header).contains("time")));
                Some(likely.ok_or_else(|| LogFault::NoTime(headers.clone()))?)
            }
        };
        let mut columns = Vec::new();
        for column in &wanted.required {
            columns.push((column.name.clone(), column.require(&headers)?));
        }
        for column in &wanted.optional {
            columns.extend(column.find(&headers)?.map(|field| (column.name.clone(), field)));
        }
        let mut fields: Vec<usize> = columns.iter().map(|(_, field)| *field).chain(time).collect();
        fields.sort_unstable();
        if let Some(pair) = fields.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(LogFault::ColumnTwice(headers[pair[0]].clone()));
        }
        Ok(Self { separator, titles, headers, time, columns })
    }

    /// The rows, standing on the header.
    pub fn rows<'a>(&self, text: &'a [u8]) -> Result<Rows<'a>, LogFault> {
        let mut rows = Rows::new(text, self.separator);
        for _ in 0..=self.titles {
            rows.advance()?;
        }
        Ok(rows)
    }
}

impl Column {
    /// The field whose header fits best: exactly; or but for case, spaces and punctuation; or without its unit too.
    fn find(&self, headers: &[String]) -> Result<Option<usize>, LogFault> {
        let spellings: [fn(&str) -> String; 3] = [str::to_owned, folded, |header| folded(split_unit(header).0)];
        for wanted in &self.headers {
            for (level, spell) in spellings.iter().enumerate() {
                let wanted = spellings[level.min(1)](wanted);
                let fits = |field: &usize| !wanted.is_empty() && spell(&headers[*field]) == wanted;
                match (0..headers.len()).filter(fits).collect::<Vec<_>>()[..] {
                    [] => {}
                    [field] => return Ok(Some(field)),
                    ref fields => {
                        let found = fields.iter().map(|&field| headers[field].clone()).collect();
                        return Err(LogFault::SeveralColumns { name: self.name.clone(), found });
                    }
                }
            }
        }
        Ok(None)
    }

    fn require(&self, headers: &[String]) -> Result<usize, LogFault> {
        let (name, wanted) = (self.name.clone(), self.headers.first().cloned().unwrap_or_default());
        self.find(headers)?.ok_or_else(|| LogFault::NoColumn { name, wanted, found: headers.to_vec() })
    }
}

fn folded(header: &str) -> String {
    header.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The name and the unit of `speed (m/s)`, `speed [m/s]`, `speed / rpm` or `speed in rpm`.
fn split_unit(header: &str) -> (&str, &str) {
    let at = ["(", "[", "/", " in "].iter().filter_map(|mark| header.find(mark).map(|at| (at, mark.len()))).min();
    at.map_or((header, ""), |(at, length)| (&header[..at], header[at + length..].trim_matches([')', ']', ' '])))
}

/// The seconds in the unit that a time column's header names, as `time (ms)` and `time_ms` do.
pub(super) fn time_unit(header: &str) -> Option<f64> {
    seconds_in(split_unit(header).1).or_else(|| seconds_in(header.rsplit(['_', ' ']).next()?))
}
