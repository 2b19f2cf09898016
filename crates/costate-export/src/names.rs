//! Users' names, made harmless in generated code.

use std::collections::HashSet;

use crate::ExportError;

/// Keywords of C, C++ and Rust, and lower-case macros of compilers and the C library.
const RESERVED_WORDS: &str = "abstract alignas alignof and and_eq as asm assert async auto await become bitand bitor \
    bool box break case catch char char16_t char32_t char8_t class co_await co_return co_yield compl complex concept \
    const const_cast consteval constexpr constinit continue crate decltype default delete do double dyn dynamic_cast \
    else enum errno explicit export extern false final float fn for friend gen goto i386 if imaginary impl in inline \
    int let linux long loop macro match math_errhandling mod move mut mutable namespace new noexcept noreturn not \
    not_eq nullptr operator or or_eq override priv private protected pub public ref register reinterpret_cast \
    requires restrict return self short signed sizeof static static_assert static_cast stderr stdin stdout struct \
    super switch template this thread_local throw trait true try type typedef typeid typename typeof typeof_unqual \
    union unix unsafe unsigned unsized use using virtual void volatile wchar_t where while xor xor_eq yield";

/// A header of one of these names, in a folder given with `-I`, is found in place of the C library's.
const LIBRARY_HEADERS: &str = "assert complex ctype errno features fenv float inttypes iso646 limits locale math \
    newlib setjmp signal stdarg stdbool stddef stdint stdio stdlib string tgmath time wchar wctype";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|other| other == word)
}

/// Checks that `name` can name files and begin identifiers. Its length leaves them within C99's 63 characters.
pub fn check_prefix(name: &str) -> Result<(), ExportError> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !(is_word && name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.len() <= 50) {
        Err(ExportError::UnusableName(name.to_owned()))
    } else if is_among(LIBRARY_HEADERS, &name.to_ascii_lowercase()) {
        Err(ExportError::ReservedName(name.to_owned()))
    } else {
        Ok(())
    }
}

/// `text` on one line, with nothing that could end a comment, continue it, or turn the writing direction.
pub fn comment(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " _-+=.,:;'()/%".contains(c);
    text.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("U+{:04X}", u32::from(c)) }).collect()
}

/// An identifier for C and Rust that resembles `text` and is not yet `taken`.
pub fn identifier(text: &str, taken: &mut HashSet<String>) -> String {
    let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name = words.join("_");
    // Capitals begin the names of macros.
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || is_among(RESERVED_WORDS, &name) {
        name = format!("value_{name}");
    }
    while !taken.insert(name.clone()) {
        name = format!("{}_{}", name.trim_end_matches('_'), taken.len());
    }
    name
}
