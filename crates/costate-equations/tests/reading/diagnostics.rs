//! Each fault is named, and located.

use costate_equations::ErrorKind::{self, Conflict, Invalid, Missing, NotANumber, Syntax, Unknown};
use costate_equations::ProblemFile;

use crate::{CART, edited, extended, read, try_read};

/// The fault must be of this kind, point at text that begins with `at`, and say `words`.
#[track_caller]
pub fn refused(text: &str, kind: ErrorKind, at: &str, words: &str) {
    let error = try_read(text).expect_err("the file has a fault");
    let location = error.location.unwrap_or_else(|| panic!("not located: {error}"));
    let found: String = text.lines().nth(location.line - 1).unwrap().chars().skip(location.column - 1).collect();
    assert!(error.kind == kind && found.starts_with(at), "{:?} at `{found}`:\n{error}", error.kind);
    let shown = error.to_string();
    assert!(shown.contains(words), "{shown}");
    assert!(shown.contains(&format!("cart.toml:{}:{}", location.line, location.column)), "{shown}");
}

#[test]
fn a_fault_is_shown_in_its_line() {
    let shown = try_read(&edited("u/mass", "u/mas")).unwrap_err().to_string();
    let wanted = "\
unknown name `mas`
  --> cart.toml:17:12
   |
17 | speed = \"u/mas\"
   |            ^^^
   |
   = help: did you mean `mass`?";
    assert_eq!(shown, wanted);
}

#[test]
fn unknown_words_get_a_suggestion() {
    refused(&edited("horizon", "horizont"), Unknown, "horizont", "did you mean `horizon`?");
    refused(&edited("[states]", "[States]"), Unknown, "States", "did you mean `states`?");
    refused(&edited("limits", "limit"), Unknown, "limit", "did you mean `limits`?");
    refused(&edited("speed = \"u", "sped = \"u"), Unknown, "sped", "did you mean `speed`?");
    refused(&edited("u/mass", "sqtr(u)"), Unknown, "sqtr", "did you mean `sqrt`?");
    refused(&edited("u/mass", "log(mass)"), Unknown, "log", "`ln`");
    refused(&edited("u/mass", "mass(u)"), Unknown, "mass(", "`mass*(...)`");
    refused(&extended("[noise]\nu = 1"), Unknown, "u", "`u` is not a state");
    refused(&extended("[limits]\nspeed = [0, 1]"), Unknown, "speed", "its own entry");
    refused(&extended("[define]\na = \"b\"\nb = \"1\""), Unknown, "b\"", "not defined yet");
    let error = ProblemFile::from_text("cart.toml", CART).set("mas", 1.0).problem().unwrap_err();
    assert_eq!(error.to_string(), "cart.toml: there is no parameter `mas`; the problem has mass");
}

#[test]
fn no_hint_leads_to_another_model() {
    for (text, words) in [
        ("x²", "`x^2`"),
        ("speed¹²", "`speed^12`"),
        ("(x + 1)²", "`x^2`"),
        ("x⁻¹", "`x^-1`"),
        ("sin²(x)", "`sin(...)^2`"),
        ("x.^2", "leave out the dot"),
        ("x.*speed", "leave out the dot"),
        ("sin(t)", "cannot read the time"),
        ("sat(u)", "`clamp(x, low, high)`"),
        ("sqr(u)", "`x^2`"),
        ("sinc(x)", "finite at zero"),
        ("asinh(x)", "`ln(x + sqrt(x^2 + 1))`"),
        ("log2(mass)", "`ln(x)/ln(2)`"),
        ("sind(x)", "radians"),
        ("arcsin(x)", "`asin`"),
        ("expo(x)", "the choices are `sin`"),
        ("np.sin(x)", "leave out `np.`"),
        ("e^x", "`exp(x)`"),
        ("speed_dot", "rate of change of `speed`"),
        ("dx", "rate of change of `x`"),
        ("xu", "`x*u`"),
        ("x2", "the choices are"),
        ("mass2", "the choices are"),
        ("d", "the choices are"),
        ("|x|", "`abs(x)`"),
    ] {
        let shown = try_read(&edited("u/mass", text)).unwrap_err().to_string();
        assert!(shown.contains(words) && !shown.contains("did you mean"), "{shown}");
    }
    refused(&edited("u/mass", "Sin(X)"), Unknown, "Sin", "did you mean `sin`?");
    let table = "[tables]\nlift = { axes = [[0, 1]], values = [0, 1] }";
    refused(&(edited("u/mass", "lifts(u)") + table), Unknown, "lifts", "did you mean `lift`?");
}

#[test]
fn places_are_right_inside_long_strings() {
    let text = edited("\"x^2 + u^2\"", "\"\"\"\nx^2 \\\n  + u^2 +\n  π*2\"\"\"");
    refused(&text, Unknown, "π*2", "unknown name `π`");
    refused(&text.replace('\n', "\r\n"), Unknown, "π*2", "unknown name `π`");
    refused(&edited("\"x^2 + u^2\"", "'x^2 + w'"), Unknown, "w'", "unknown name");
}

#[test]
fn malformed_expressions_get_a_remedy() {
    refused(&edited("x^2", "x**2"), Syntax, "*2", "`x^y`");
    refused(&edited("x^2", "2x"), Syntax, "x + u", "to multiply");
    refused(&edited("x^2", "0,5*x"), Syntax, ",5", "with a point");
    refused(&edited("x^2", "(x^2"), Syntax, "2\"", "`)`");
    refused(&edited("x^2", "min(x)"), Invalid, "min(x)", "takes 2 arguments, not 1");
    refused(&edited("mass = 2", "mass = 1/3"), Syntax, "1/3", "in quotes");
    refused(&edited("\"u/mass\"", "\"\""), Syntax, "\"\"", "ends");
}

#[test]
fn what_is_missing_is_named() {
    refused(&edited("x = \"speed\"\n", ""), Missing, "x = {", "`x` has no equation");
    refused(&edited("{ start = [-1, 1] }", "{}"), Missing, "x = {", "`x` needs `start`");
    assert!(try_read(&edited("dt = 0.1", "")).unwrap_err().to_string().contains("`dt` is missing"));
}

#[test]
fn names_cannot_shadow_one_another() {
    refused(&extended("[define]\nmass = \"1\""), Conflict, "mass = \"1", "used twice");
    refused(&edited("mass = 2", "mass = 2\npi = 3"), Conflict, "pi", "built in");
    refused(&extended("[tables]\nsin = { axes = [[0, 1]], values = [0, 1] }"), Conflict, "sin", "built-in");
    refused(&edited("mass = 2", "mass = 2\nmass = 3"), Syntax, "mass = 3", "duplicate");
    refused(&extended("[next]\nx = \"x\""), Conflict, "next", "`derivatives`");
}

#[test]
fn a_setting_below_a_section_is_never_lost() {
    refused(&edited("mass = 2", "mass = 2\ndiscount = 0.9"), Invalid, "discount", "above the first section");
    refused(&extended("substeps = 4"), Invalid, "substeps", "above the first section");
    assert_eq!(read(&CART.replace("mass", "discount")).discount, 1.0);
}

#[test]
fn values_out_of_range_are_refused() {
    refused(&edited("[-2, 2]", "[2, -2]"), Invalid, "[2, -2]", "reversed");
    refused(&edited("[-2, 2]", "[-inf, 2]"), Invalid, "[-inf", "finite");
    refused(&edited("[-2, 2]", "[-2, \"x\"]"), Invalid, "\"x\"", "constant");
    refused(&edited("[-3, 3]", "[-3, 3], delay = 0.08"), Invalid, "0.08", "counted in steps");
    refused(&edited("[-3, 3]", "[-3, 3], rate = 0"), Invalid, "0", "positive");
    refused(&edited("dt = 0.1", "dt = -0.1"), Invalid, "-0.1", "positive");
    refused(&edited("horizon = 50", "horizon = 1e9"), Invalid, "1e9", "from 1 to 1000000");
    refused(&edited("mass = 2", "mass = nan"), NotANumber, "nan", "not a number");
    refused(&edited("mass = 2", "mass = { value = 2, range = [3, 4] }"), Invalid, "2,", "outside its range");
    refused(&edited("u/mass", "change(u)"), Invalid, "\"change", "only `cost`");
    refused(&edited("x^2", "change(x)"), Invalid, "x)", "name of a control");
    refused(&extended("r = \"x\"\n[references]\nr = { range = [0, 1] }"), Invalid, "\"x\"", "make `r` a state");
}

#[test]
fn the_part_that_is_not_a_number_is_named() {
    refused(&edited("u/mass", "u + exp(1 + sqrt(x))"), NotANumber, "sqrt(x)", "`sqrt(x)` is not a number at x = -");
    refused(&edited("x^2", "ln(2.9 + x + speed)"), NotANumber, "ln(", "speed = -");
    refused(&edited("u/mass", "u + asin(speed)"), NotANumber, "asin(", "not a number");
    refused(&edited("u/mass", "u + log10(x)"), NotANumber, "log10(", "not a number");
    refused(&edited("u/mass", "u/(mass - 2)"), NotANumber, "u/(", "infinite");
    let through_a_name = edited("u/mass", "drag") + "[define]\ndrag = \"u - speed^1.5\"";
    refused(&through_a_name, NotANumber, "speed^1.5", "not a number");
    read(&edited("u/mass", "u + sqrt(1 + x) + ln(2 - speed) + 1/(2*x - speed)"));
}
