//! Filling in the fixed parts of generated files.

/// `template` with each `${key}` replaced by its value. Values are never searched for keys.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split("${");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (key, rest) = piece.split_once('}').expect("a key is closed");
        text += values.iter().find(|(other, _)| *other == key).expect("every key has a value").1;
        text += rest;
    }
    text
}

/// The functions of `library` that `code` needs. Each is a paragraph, and calls only those above it.
pub fn helpers(library: &str, code: &str) -> String {
    let mut needed = String::new();
    for function in library.trim_end().rsplit("\n\n") {
        let head = function.lines().find(|line| line.starts_with("static ") || line.starts_with("fn "));
        let name = head.and_then(|head| head.split(['(', '<']).next()?.rsplit(' ').next()).expect("it has a name");
        if [code, &needed].iter().any(|code| mentions(code, &format!("{name}("))) {
            needed = format!("{function}\n\n{needed}");
        }
    }
    needed
}

/// Whether an operand in `code` begins with `text`. A field of that name, or the end of a longer name, does not count.
pub fn mentions(code: &str, text: &str) -> bool {
    code.match_indices(text).any(|(at, _)| code[..at].ends_with([' ', '(', '{', '[', '-']))
}

/// One line for each item, after `prefix`.
pub fn lines(prefix: &str, items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let lines: Vec<_> = items.into_iter().map(|item| format!("{prefix}{item}").trim_end().to_owned()).collect();
    lines.join("\n")
}

/// The items with commas between.
pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

/// An integer as source text. In C, the magnitude of the least integer is not an integer of 32 bits.
pub fn literal(value: i32) -> String {
    if value == i32::MIN { "(-2147483647 - 1)".to_owned() } else { value.to_string() }
}
