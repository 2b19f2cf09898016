//! From the rows below the header to numbers.

use costate_sheets::{Decimal, Rows, is_blank};

use super::clock::{Stamps, seconds_in};
use super::columns::{Columns, TimeColumn};
use super::error::excerpt;
use super::readings::{Log, MAX_ROWS};
use super::table::{Layout, time_unit};
use super::{LogFault, Repairs};

/// First words of rows that sum up the data.
const SUMMARIES: [&str; 6] = ["total", "totals", "sum", "mean", "average", "end"];

pub(super) fn parse(name: &str, text: &[u8], wanted: &Columns) -> Result<Log, LogFault> {
    let layout = Layout::find(text, wanted)?;
    let fields: Vec<usize> = layout.columns.iter().map(|(_, field)| *field).chain(layout.time).collect();
    let time_header = layout.time.map(|field| layout.headers[field].clone()).unwrap_or_default();
    let log = Log {
        name: name.to_owned(),
        time_unit: time_unit(&time_header),
        time_header,
        names: layout.columns.iter().map(|(name, _)| name.clone()).collect(),
        values: vec![Vec::new(); layout.columns.len()],
        ..Log::default()
    };
    let decimals = decimals(layout.rows(text), &fields, layout.headers.len());
    let mut reader = Reader { layout: &layout, fields, decimals, log, stamps: None };
    reader.note_layout();
    if matches!(wanted.time, TimeColumn::Likely(_)) {
        reader.note(&format!("took the time from the column `{}`", excerpt(&reader.log.time_header)), None);
    }
    reader.read(layout.rows(text))?;
    reader.finish()
}

/// Each field's decimal mark: as its own cells show, or failing that as the other fields' do.
fn decimals(mut rows: Rows<'_>, fields: &[usize], width: usize) -> Vec<Option<Decimal>> {
    let (mut shown, mut anywhere) = (vec![None; fields.len()], None);
    while shown.contains(&None) && rows.advance() {
        if rows.is_comment() {
            continue;
        }
        for (shown, &field) in shown.iter_mut().zip(fields) {
            *shown = shown.or_else(|| Decimal::shown_by(&rows.cell(field)));
        }
        anywhere = anywhere.or_else(|| (0..width).find_map(|field| Decimal::shown_by(&rows.cell(field))));
    }
    shown.into_iter().map(|own| own.or(anywhere)).collect()
}

struct Reader<'a> {
    layout: &'a Layout,
    /// The fields of the wanted columns, and then that of the time.
    fields: Vec<usize>,
    decimals: Vec<Option<Decimal>>,
    log: Log,
    /// The time so far, if it is written as dates.
    stamps: Option<Stamps>,
}

impl Reader<'_> {
    fn note(&mut self, action: &str, line: Option<usize>) {
        Repairs { log: &self.log.name, made: &mut self.log.repairs }.note(action, line);
    }

    fn note_layout(&mut self) {
        let Layout { separator, titles, headed, headers, columns, date, .. } = self.layout;
        if *separator != b',' {
            self.note(&format!("took {:?} as the separator", char::from(*separator)), None);
        }
        if *titles > 0 {
            let (rows, below) = (if *titles > 1 { "rows" } else { "row" }, if *headed { "header" } else { "data" });
            self.note(&format!("skipped {titles} {rows} above the {below}"), None);
        }
        if let Some(header) = date.and_then(|field| headers.get(field)) {
            self.note(&format!("took the date from the column `{}`", excerpt(header)), None);
        }
        for (name, field) in columns.iter().filter(|(name, field)| *name != headers[*field]) {
            self.note(&format!("read `{name}` from the column `{}`", excerpt(&headers[*field])), None);
        }
        if self.decimals.contains(&Some(Decimal::Comma)) {
            self.note("read commas as decimal marks", None);
        }
    }

    fn read(&mut self, mut rows: Rows<'_>) -> Result<(), LogFault> {
        // Text may end the table, and a last row may be cut short. Either is a fault only if data follow.
        let (mut footer, mut fields_before, mut cut_short) = (None, 0, false);
        let mut values = vec![0.0; self.log.values.len()];
        while rows.advance() {
            let line = Some(rows.line());
            if rows.swallows_rows() {
                return Err(LogFault::OpenQuote(rows.line()));
            }
            if let Some(action) = self.reason_to_skip(&rows) {
                self.note(action, line);
                continue;
            }
            if self.is_text(&rows) {
                if self.log.lines.is_empty() {
                    let unit =
                        self.layout.time.and_then(|at| seconds_in(rows.cell(at).trim_matches(['(', ')', '[', ']'])));
                    self.log.time_unit = self.log.time_unit.or(unit);
                    self.note("skipped a row of units or text below the header", line);
                } else {
                    footer = footer.or_else(|| Some(self.fault(&rows, self.fields.len() - 1)));
                    self.note("skipped a row of text or totals below the data", line);
                }
                continue;
            }
            footer.take().map_or(Ok(()), Err)?;
            let (found, expected) = (rows.filled(), self.layout.headers.len());
            if found > expected && self.layout.headed {
                return Err(LogFault::ExtraFields { line: rows.line(), found, expected });
            } else if self.log.lines.len() == MAX_ROWS {
                return Err(LogFault::TooLarge(format!("{MAX_ROWS} rows")));
            }
            for (column, value) in values.iter_mut().enumerate() {
                *value = self.number(&rows, column)?;
            }
            self.push_time(&rows)?;
            self.log.values.iter_mut().zip(&values).for_each(|(column, &value)| column.push(value));
            self.log.lines.push(rows.line());
            cut_short = rows.fields() < fields_before.min(expected);
            fields_before = rows.fields();
        }
        if cut_short && let Some(&line) = self.log.lines.last() {
            // Its last number may have lost digits too.
            let cut = self.fields.iter().position(|&field| field + 1 == fields_before);
            if let Some(last) = cut.and_then(|column| self.log.values.get_mut(column)?.last_mut()) {
                *last = f64::NAN;
            }
            self.note("left out the end of the last row, which is cut short", Some(line));
        }
        Ok(())
    }

    fn reason_to_skip(&self, rows: &Rows<'_>) -> Option<&'static str> {
        if rows.filled() == 0 {
            Some("skipped an empty row")
        } else if rows.is_comment() {
            Some("skipped a comment")
        } else if rows.is_rule() {
            Some("skipped a rule")
        } else if self.layout.headed && self.fields.iter().all(|&field| rows.cell(field) == self.layout.headers[field])
        {
            Some("skipped a repeated header")
        } else if self.layout.time.is_some_and(|field| is_blank(&rows.cell(field))) {
            Some("skipped a row that has no time")
        } else {
            None
        }
    }

    /// Whether a row is a summary, or has no digit at the start of any wanted cell.
    fn is_text(&self, rows: &Rows<'_>) -> bool {
        let first = rows.cell(0);
        let first = first.trim_end_matches(':');
        let numeric = |&field: &usize| {
            let cell = rows.cell(field);
            let is_unit = cell.starts_with("1/") && cell.ends_with(char::is_alphabetic) && !cell.contains(':');
            let is_stamp = || self.layout.time == Some(field) && Stamps::default().push(&cell).is_some();
            (cell.trim_start_matches(['-', '+', '.', '\u{2212}']).starts_with(char::is_numeric) && !is_unit)
                || is_stamp()
        };
        let all_blank = || self.layout.time.is_none() && self.fields.iter().all(|&field| is_blank(&rows.cell(field)));
        SUMMARIES.iter().any(|word| first.eq_ignore_ascii_case(word))
            || !(self.fields.iter().any(numeric) || all_blank())
    }

    /// The error for a cell that cannot be read.
    fn fault(&self, rows: &Rows<'_>, column: usize) -> LogFault {
        let field = self.fields[column];
        let (line, column, text) = (rows.line(), excerpt(&self.layout.headers[field]), excerpt(&rows.cell(field)));
        if Decimal::Comma.parse(&text).is_some() && Decimal::Point.parse(&text).is_some() && text.contains(',') {
            LogFault::AmbiguousComma { line, column, text }
        } else if self.layout.time == Some(field) {
            LogFault::NotATime { line, column, text }
        } else {
            LogFault::NotANumber { line, column, text }
        }
    }

    fn parse(&self, text: &str, column: usize) -> Option<f64> {
        self.decimals[column].or((!text.contains(',')).then_some(Decimal::Point))?.parse(text)
    }

    fn number(&mut self, rows: &Rows<'_>, column: usize) -> Result<f64, LogFault> {
        let text = rows.cell(self.fields[column]);
        if text.is_empty() {
            return Ok(f64::NAN);
        }
        match self.parse(&text, column) {
            Some(value) if value.is_finite() => Ok(value),
            None if !is_blank(&text) => Err(self.fault(rows, column)),
            _ => {
                let action = format!("took `{}` in `{}` as an empty cell", excerpt(&text), self.log.names[column]);
                // Overflowing numbers and spreadsheet errors come in endless spellings; one entry covers the rest.
                let action =
                    if self.log.repairs.len() < 100 { &action } else { "took a cell without a value as empty" };
                self.note(action, Some(rows.line()));
                Ok(f64::NAN)
            }
        }
    }

    fn push_time(&mut self, rows: &Rows<'_>) -> Result<(), LogFault> {
        let Some(field) = self.layout.time else {
            self.log.time.push(self.log.lines.len() as f64);
            return Ok(());
        };
        let (text, column) = (rows.cell(field), self.fields.len() - 1);
        let number = self.stamps.is_none().then(|| self.parse(&text, column)).flatten();
        let pushed = match number.filter(|time| time.is_finite()) {
            Some(time) => {
                self.log.time.push(time);
                Some(())
            }
            None if self.log.time.is_empty() => {
                let stamps = self.stamps.get_or_insert_default();
                match self.layout.date {
                    Some(date) => stamps.push(&format!("{} {text}", rows.cell(date))),
                    None => stamps.push(&text),
                }
            }
            None => None,
        };
        pushed.ok_or_else(|| self.fault(rows, column))
    }

    fn finish(mut self) -> Result<Log, LogFault> {
        let column = self.log.time_header.clone();
        if self.log.lines.is_empty() {
            return Err(LogFault::Empty);
        }
        let dated = self.stamps.is_some();
        if let Some(stamps) = self.stamps.take() {
            if stamps.may_be_minutes(&column) {
                self.note("read the time as hours and minutes; for minutes and seconds, head it `time (mm:ss)`", None);
            }
            let (time, shifts) = stamps.seconds(&column)?;
            self.log.time = time;
            for row in shifts {
                self.note("took out the hour by which daylight saving moved the clock", Some(self.log.lines[row]));
            }
            self.log.time_unit = Some(1.0);
            self.note("read the time stamps as seconds since the first row", None);
        }
        match self.log.time.windows(2).position(|pair| pair[1] < pair[0]) {
            Some(row) => {
                let (line, fall) = (self.log.lines[row + 1], self.log.time[row] - self.log.time[row + 1]);
                let put_back = dated && (3_000.0..=3_600.0).contains(&fall);
                Err(if put_back {
                    LogFault::ClockPutBack { line, column }
                } else {
                    LogFault::TimeBackwards { line, column }
                })
            }
            None => Ok(self.log),
        }
    }
}
