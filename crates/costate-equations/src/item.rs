//! TOML values that know their key and their place in the file.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{ErrorKind, Fault, Result};

/// The most entries in one section of a problem file.
pub const MAX_ENTRIES: usize = 10_000;

/// A value, under its own key or that of the list that holds it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item<'a> {
    pub key: &'a str,
    key_span: (usize, usize),
    value: &'a Spanned<DeValue<'a>>,
    source: &'a str,
}

impl<'a> Item<'a> {
    pub fn span(self) -> Range<usize> {
        self.value.span()
    }

    /// A fault in the value.
    pub fn fault(self, kind: ErrorKind, message: impl Into<String>) -> Fault {
        kind.at(self.span(), message)
    }

    /// A fault in the key.
    pub fn key_fault(self, kind: ErrorKind, message: impl Into<String>) -> Fault {
        kind.at(self.key_span.0..self.key_span.1, message)
    }

    pub fn must_be(self, wanted: &str) -> Fault {
        self.fault(ErrorKind::Invalid, format!("`{}` must be {wanted}", self.key))
    }

    pub fn text(self) -> Result<&'a str> {
        self.as_text().ok_or_else(|| self.must_be("text in quotes"))
    }

    pub fn as_text(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn as_number(self) -> Option<f64> {
        match self.value.get_ref() {
            DeValue::Integer(whole) if whole.radix() == 10 => whole.as_str().parse().ok(),
            DeValue::Integer(whole) => u64::from_str_radix(whole.as_str(), whole.radix()).ok().map(|n| n as f64),
            DeValue::Float(number) => number.as_str().parse().ok(),
            _ => None,
        }
    }

    pub fn flag(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.must_be("`true` or `false`, without quotes"))
    }

    pub fn as_list(self) -> Option<Vec<Self>> {
        Some(self.value.get_ref().as_array()?.iter().map(|value| Self { value, ..self }).collect())
    }

    pub fn list(self) -> Result<Vec<Self>> {
        self.as_list().ok_or_else(|| self.must_be("a list in square brackets"))
    }

    pub fn as_section(self) -> Option<Section<'a>> {
        Some(Section { table: self.value.get_ref().as_table()?, owner: Some(self), source: self.source })
    }

    /// Its fields, which must be among `keys`. `example` shows the user how they are written.
    pub fn fields(self, keys: &[&str], example: &str) -> Result<Section<'a>> {
        let fields = self.as_section().ok_or_else(|| self.must_be(&format!("written like `{example}`")))?;
        fields.allow(keys).map(|()| fields)
    }

    /// Whether any text in it has `name` as a word.
    pub fn mentions(self, name: &str) -> bool {
        let is_gap = |character: char| !character.is_alphanumeric() && character != '_';
        let inner = self.as_list().or_else(|| Some(self.as_section()?.items().collect())).unwrap_or_default();
        self.as_text().is_some_and(|text| text.split(is_gap).any(|word| word == name))
            || inner.iter().any(|item| item.mentions(name))
    }

    /// Whether its text has its own key as a name, and not as that of a function.
    pub fn uses_its_key(self) -> bool {
        let (text, is_letter) = (self.as_text().unwrap_or_default(), |it: char| it.is_alphanumeric() || it == '_');
        let is_name = self.key.chars().all(is_letter) && !self.key.starts_with(|it: char| it.is_ascii_digit());
        text.match_indices(self.key).any(|(at, _)| {
            let after = &text[at + self.key.len()..];
            let is_part = text[..at].ends_with(|it| is_letter(it) || it == '.') || after.starts_with(is_letter);
            is_name && !is_part && !after.trim_start().starts_with('(')
        })
    }

    /// Where a part of its text stands in the file.
    pub fn span_of(self, part: Range<usize>) -> Range<usize> {
        let (span, text) = (self.span(), self.as_text().unwrap_or_default());
        let written = &self.source[span.clone()];
        let quotes = if written.starts_with("\"\"\"") || written.starts_with("'''") { 3 } else { 1 };
        // The text is what is written, less the quotes and some line breaks. With other escapes, the search fails.
        let mut written = written.bytes().enumerate().skip(quotes);
        let mut places = text.bytes().map(|wanted| written.find(|&(_, byte)| byte == wanted).map(|(at, _)| at));
        let first = places.by_ref().take(part.start + 1).last().flatten();
        let last = places.take(part.len().saturating_sub(1)).last().unwrap_or(first);
        first.zip(last).map_or(span.clone(), |(first, last)| span.start + first..span.start + last + 1)
    }
}

/// The keys of the file, of one of its sections, or of one entry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Section<'a> {
    table: &'a DeTable<'a>,
    owner: Option<Item<'a>>,
    source: &'a str,
}

impl<'a> Section<'a> {
    pub fn top(table: &'a DeTable<'a>, source: &'a str) -> Self {
        Self { table, owner: None, source }
    }

    pub fn items(self) -> impl Iterator<Item = Item<'a>> {
        self.table.iter().map(move |entry| self.item(entry))
    }

    pub fn get(self, key: &str) -> Option<Item<'a>> {
        self.table.get_key_value(key).map(|entry| self.item(entry))
    }

    pub fn require(self, key: &str) -> Result<Item<'a>> {
        self.get(key).ok_or_else(|| match self.owner {
            Some(owner) => owner.key_fault(ErrorKind::Missing, format!("`{}` needs `{key}`", owner.key)),
            None => ErrorKind::Missing.at(None, format!("`{key}` is missing")).help("give it above the first section"),
        })
    }

    /// An optional switch, off by default.
    pub fn flag(self, key: &str) -> Result<bool> {
        self.get(key).map_or(Ok(false), Item::flag)
    }

    /// The entries of a section, which may be absent.
    pub fn entries(self, key: &str) -> Result<Vec<Item<'a>>> {
        let Some(item) = self.get(key) else { return Ok(Vec::new()) };
        let section = item.as_section().ok_or_else(|| item.must_be(&format!("a section that begins `[{key}]`")))?;
        match section.items().nth(MAX_ENTRIES) {
            Some(extra) => Err(extra.key_fault(ErrorKind::TooLarge, format!("more than {MAX_ENTRIES} entries"))),
            None => Ok(section.items().collect()),
        }
    }

    /// Refuses any key but these.
    pub fn allow(self, keys: &[&str]) -> Result<()> {
        let Some(item) = self.items().find(|item| !keys.contains(&item.key)) else { return Ok(()) };
        let fault = item.key_fault(ErrorKind::Unknown, format!("unknown key `{}`", item.key));
        Err(fault.suggest(item.key, keys.iter().copied()))
    }

    /// Refuses both keys together.
    pub fn exclude(self, one: &str, other: &str) -> Result<()> {
        let Some((_, item)) = self.get(one).zip(self.get(other)) else { return Ok(()) };
        Err(item.key_fault(ErrorKind::Conflict, format!("`{other}` cannot be given together with `{one}`")))
    }

    fn item(self, (key, value): (&'a Spanned<toml::de::DeString<'a>>, &'a Spanned<DeValue<'a>>)) -> Item<'a> {
        Item { key: key.get_ref(), key_span: (key.span().start, key.span().end), value, source: self.source }
    }
}
