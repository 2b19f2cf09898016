//! Cutting a text into rows and cells.

use std::borrow::Cow;
use std::ops::Range;

use csv::ByteRecord;

use crate::is_blank;

/// What may stand between cells. A space stands for any run of spaces and tabs.
pub const SEPARATORS: [u8; 5] = *b",;\t| ";
/// What a comment begins with.
const COMMENT: [char; 2] = ['#', '%'];

/// A cursor over the rows of a text. It starts before the first.
#[derive(Debug)]
pub struct Rows<'a> {
    text: &'a [u8],
    separator: u8,
    reader: csv::Reader<&'a [u8]>,
    record: ByteRecord,
    line: usize,
    start: usize,
}

impl<'a> Rows<'a> {
    /// The rows of a text with one of the [`SEPARATORS`].
    pub fn new(text: &'a [u8], separator: u8) -> Self {
        let reader = csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text);
        Self { text, separator, reader, record: ByteRecord::new(), line: 1, start: 0 }
    }

    /// Moves to the next row, if there is one.
    pub fn advance(&mut self) -> bool {
        // The reader's own count knows only one kind of line end, and leaves out empty lines before a row.
        let mut start = self.reader.position().byte() as usize;
        start += self.text[start..].iter().take_while(|byte| is_line_end(byte)).count();
        let ends_line = |&at: &usize| match self.text[at] {
            b'\r' => self.text.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        self.line += (self.start..start).filter(ends_line).count();
        self.start = start;
        let found = self.reader.read_byte_record(&mut self.record).expect("bytes in memory, in rows of any length");
        if self.separator == b' ' {
            let fields = self.record.iter().flat_map(|field| field.split(|&byte| byte == b'\t'));
            self.record = fields.filter(|field| !field.is_empty()).collect();
        } else if self.separator == b'|' && self.text.get(start) == Some(&b'|') {
            // A table in Markdown has a bar before its first cell too.
            self.record = self.record.iter().skip(1).collect();
        }
        found
    }

    /// The line that the row starts on, counted from one.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The bytes of that line.
    pub fn span(&self) -> Range<usize> {
        self.start..self.start + self.text[self.start..].iter().take_while(|byte| !is_line_end(byte)).count()
    }

    /// How many cells the row has.
    pub fn fields(&self) -> usize {
        self.record.len()
    }

    /// How many cells the row has up to its last that is not empty.
    pub fn filled(&self) -> usize {
        (0..self.fields()).rfind(|&index| !self.cell(index).is_empty()).map_or(0, |last| last + 1)
    }

    /// A cell without the spaces and quotes around it. Beyond the row's end it is empty.
    pub fn cell(&self, index: usize) -> Cow<'_, str> {
        let padding = |letter: char| letter.is_whitespace() || matches!(letter, '"' | '\0' | '\u{feff}');
        match String::from_utf8_lossy(self.record.get(index).unwrap_or_default()) {
            Cow::Borrowed(text) => text.trim_matches(padding).into(),
            Cow::Owned(text) => text.trim_matches(padding).to_owned().into(),
        }
    }

    /// Whether the row is a comment.
    pub fn is_comment(&self) -> bool {
        let first = self.cell(0);
        first.starts_with(COMMENT) && !is_blank(&first)
    }

    /// Whether the row is a line drawn under a header.
    pub fn is_rule(&self) -> bool {
        let drawn = |byte: &u8| b"-=:+ ".contains(byte);
        self.record.as_slice().iter().all(drawn) && self.record.iter().any(|cell| cell.len() > 2)
    }

    /// The cells as headers. Scripts write those as a comment, whose mark is no cell.
    pub fn headers(&self) -> Vec<String> {
        let mut headers: Vec<String> = (0..self.filled()).map(|index| self.cell(index).into_owned()).collect();
        if self.is_comment() {
            match headers[0].trim_start_matches(COMMENT).trim_start().to_owned() {
                name if !name.is_empty() => headers[0] = name,
                // Between other separators, a lone `#` heads the rows' numbers.
                _ if self.separator == b' ' => drop(headers.remove(0)),
                _ => {}
            }
        }
        headers
    }

    /// Whether a cell opens a quote that takes in later rows: one that never closes, or spans a line with as many
    /// separators as a row has.
    pub fn swallows_rows(&self) -> bool {
        if !self.record.as_slice().iter().any(is_line_end) {
            return false;
        }
        let whole = &self.text[self.start..self.reader.position().byte() as usize];
        let unclosed = whole.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        let is_row = |line: &[u8]| {
            line.first().is_some_and(u8::is_ascii_digit)
                && line.iter().filter(|&&byte| byte == self.separator).count() + 1 >= self.fields().max(2)
        };
        self.record.iter().any(|cell| {
            let mut later = cell.split(is_line_end).skip(1).filter(|line| !line.is_empty()).peekable();
            (unclosed && later.peek().is_some()) || later.any(is_row)
        })
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}
