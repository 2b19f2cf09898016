//! An expression's text as numbers, names and signs.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    Sign(char),
    End,
}

/// The first token of `text` at or after `from`, and its bytes.
pub(super) fn token(text: &str, from: usize) -> (Token<'_>, Range<usize>) {
    let rest = text[from..].trim_start();
    let start = text.len() - rest.len();
    let (token, length) = match rest.chars().next() {
        None => (Token::End, 0),
        Some(first) if first.is_alphabetic() || first == '_' => {
            let length = rest.find(|next: char| !next.is_alphanumeric() && next != '_').unwrap_or(rest.len());
            (Token::Name(&rest[..length]), length)
        }
        Some(first) => match &rest[..number_length(rest.as_bytes())] {
            digits if let Ok(number) = digits.parse() => (Token::Number(number), digits.len()),
            _ => (Token::Sign(first), first.len_utf8()),
        },
    };
    (token, start..start + length)
}

fn number_length(bytes: &[u8]) -> usize {
    let digits = |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let whole = digits(0);
    let mantissa = if bytes.get(whole) == Some(&b'.') { digits(whole + 1) } else { whole };
    match bytes[mantissa..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(mantissa + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(mantissa + 2),
        _ => mantissa,
    }
}
