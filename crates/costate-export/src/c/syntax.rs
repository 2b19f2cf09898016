//! Pieces of C that both kinds of arithmetic use.

use crate::description::{Description, Field};
use crate::template::{lines, mentions};

/// The macros for tables.
pub const FLASH: &str = include_str!("flash.c.in");

/// A function's statements, followed by a mention of each parameter that they leave unused.
pub fn body(parameters: &[&str], statements: &str) -> String {
    let unused = parameters.iter().filter(|parameter| !mentions(statements, parameter));
    let body = unused.fold(statements.to_owned(), |body, parameter| body + &format!("\n    (void){parameter};"));
    body.trim_start_matches('\n').to_owned()
}

pub fn number(value: f32) -> String {
    match value {
        f32::INFINITY => "INFINITY".to_owned(),
        f32::NEG_INFINITY => "-INFINITY".to_owned(),
        _ if value.is_nan() => "NAN".to_owned(),
        _ => format!("{value:?}f"),
    }
}

/// The body of a function that writes `zero` into the recent past, and perhaps into what was learnt.
pub fn cleared(description: &Description<'_>, learnt_too: bool, zero: &str) -> String {
    let statement = |Field { name, length, .. }: &Field| match length {
        Some(length) => format!("for (long i = 0; i < {length}; i++) {{ memory->{name}[i] = {zero}; }}"),
        None => format!("memory->{name} = {zero};"),
    };
    let fields = description.fields.iter().filter(|field| learnt_too || !field.learnt);
    body(&["memory"], &lines("    ", fields.map(statement)))
}
