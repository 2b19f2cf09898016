//! Numbers as loggers and spreadsheets write them.

/// The mark before the decimals. The other one may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// As in 1,234.5.
    Point,
    /// As in 1.234,5.
    Comma,
}

impl Decimal {
    /// The convention, if the text is a number in just one of the two.
    pub fn shown_by(text: &str) -> Option<Self> {
        if !text.contains(['.', ',']) {
            return None;
        }
        match (Self::Point.parse(text), Self::Comma.parse(text)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }

    /// Whether a trimmed cell is a finite number under either convention.
    pub fn is_number(text: &str) -> bool {
        [Self::Point, Self::Comma].iter().any(|mark| mark.parse(text).is_some_and(f64::is_finite))
    }

    /// The value of a trimmed cell, which may be infinite or NaN.
    pub fn parse(self, text: &str) -> Option<f64> {
        if let (Self::Point, Ok(value)) = (self, text.parse()) {
            return Some(value);
        }
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let text = text.replace('\u{2212}', "-");
        let (whole, decimals) = text.split_once(mark).unwrap_or((&text, ""));
        let groups: Vec<&str> = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}']).collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
        {
            let first = first.trim_start_matches(['-', '+']);
            let digits = |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
            if !(1..=3).contains(&first.len()) || first.starts_with('0') || !rest.iter().all(digits) {
                return None;
            }
        }
        let plain = groups.concat();
        if decimals.is_empty() { plain.parse().ok() } else { format!("{plain}.{decimals}").parse().ok() }
    }
}

/// Whether a trimmed cell says that there is no value.
pub fn is_blank(text: &str) -> bool {
    const WORDS: [&str; 10] = ["", "-", "--", "?", "na", "n/a", "nan", "null", "none", "#n/a"];
    let spreadsheet_error = text.starts_with('#') && text.ends_with(['!', '?']);
    spreadsheet_error || WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}
