//! No text causes a panic, an overflow of the stack or a hang.

use costate_equations::{ErrorKind, MAX_ENTRIES, MAX_FILE_BYTES, MAX_NESTING, ProblemFile};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::{edited, extended, read, seeded, try_read};

fn kind(text: &str) -> ErrorKind {
    try_read(text).unwrap_err().kind
}

#[test]
fn nesting_is_refused_just_past_its_limit() {
    let nested =
        |open: &str, close: &str, depth| edited("x^2", &format!("{}x{}", open.repeat(depth), close.repeat(depth)));
    for (open, close) in [("(", ")"), ("sin(", ")"), ("-", ""), ("1^", "")] {
        read(&nested(open, close, MAX_NESTING));
        assert_eq!(kind(&nested(open, close, MAX_NESTING + 1)), ErrorKind::TooLarge);
        assert_eq!(kind(&nested(open, close, 100_000)), ErrorKind::TooLarge);
    }
    assert_eq!(kind(&edited("[-1, 1]", &"[".repeat(100_000))), ErrorKind::Syntax);
}

#[test]
fn long_sums_and_long_chains_of_names_are_fine() {
    let sum: Vec<_> = (1..=50_000).map(|factor| format!("{factor}*x")).collect();
    let problem = read(&edited("x^2", &sum.join(" + ")));
    assert_eq!(problem.cost().evaluate(&problem.point(&[2.0, 0.0], &[0.0], &[])), [50_000.0 * 50_001.0]);

    // Written out, this would have 2^10000 terms.
    let chain: String = (1..MAX_ENTRIES).map(|n| format!("d{n} = \"(d{0} + d{0})/2\"\n", n - 1)).collect();
    let problem = read(&format!("{}[define]\nd0 = \"x\"\n{chain}", edited("x^2", &format!("d{}", MAX_ENTRIES - 1))));
    assert_eq!(problem.cost().evaluate(&problem.point(&[3.0, 0.0], &[0.0], &[])), [3.0]);
}

#[test]
fn sizes_past_their_limits_are_refused() {
    assert_eq!(kind(&extended(&"#".repeat(MAX_FILE_BYTES))), ErrorKind::TooLarge);
    let names: String = (0..=MAX_ENTRIES).map(|n| format!("d{n} = 1\n")).collect();
    assert_eq!(kind(&extended(&format!("[define]\n{names}"))), ErrorKind::TooLarge);
    let axis: Vec<_> = (0..101).collect();
    assert_eq!(
        kind(&extended(&format!("[tables]\nt = {{ axes = {:?}, values = [] }}", [&axis; 3]))),
        ErrorKind::TooLarge
    );

    // Each sensor's tape would hold a copy of the long expression.
    let sensors: String = (0..999).map(|n| format!("y{n} = {{ value = \"long\" }}\n")).collect();
    let long = format!("[define]\nlong = \"x{}\"\n[measurements]\n{sensors}", "*x".repeat(20_000));
    assert_eq!(kind(&extended(&long)), ErrorKind::TooLarge);
}

const MORE: &str = r#"r = "-r"
[references]
r = { range = [0, 1] }
[tables]
t = { axes = [[0, 1, 3], [2, 1]], values = [[1, 2], [3, 4], [5, 6]] }
[define]
d = """t(x, r)
 + sqrt(2 + x)"""
[limits]
d = [-inf, 99]
[measurements]
y = { value = "d", noise = 0.1 }
[noise]
x = 0.1"#;

const PIECES: [&str; 40] = [
    "",
    "",
    "\"",
    "'",
    "\"\"\"",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    ",",
    "=",
    "\n",
    "\r",
    "\\",
    "#",
    ".",
    "-",
    "^",
    "*",
    "0",
    "9",
    "1e999",
    "nan",
    "inf",
    "x",
    "u",
    "dt",
    "θ",
    "\u{0}",
    "\t",
    "\u{feff}",
    "[]",
    "change(u)",
    "true",
    "\\u0078",
    "[ideal]",
    "[linear]",
    "model = 'm'\n",
];

fn survives(text: String) {
    let file = ProblemFile::from_text("any.toml", text);
    if let Ok(problem) = file.problem() {
        assert_eq!(problem.validate(), Ok(()));
    }
    file.equations(1.0).ok();
    file.model_path().ok();
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn no_edit_of_a_file_panics(edits in prop::collection::vec((any::<Index>(), 0..6_usize, select(&PIECES[..])), 1..4)) {
        let mut text = extended(MORE);
        for (place, length, piece) in edits {
            let start = text.floor_char_boundary(place.index(text.len()));
            text.replace_range(start..text.ceil_char_boundary(start + length), piece);
        }
        survives(text);
    }

    #[test]
    fn no_expression_panics(text in "([-+*/^(), .e0-9xuθ\n]|min|change|sqrt|\\PC){0,16}") {
        survives(edited("\"x^2 + u^2\"", &format!("'''{text}'''")));
    }

    #[test]
    fn no_text_panics(text in "(?s).{0,60}") {
        survives(text);
    }
}
