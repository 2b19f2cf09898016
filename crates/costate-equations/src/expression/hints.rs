//! What to write in place of a name or a function that is unknown.
//!
//! A similar name is no safe guess: `sin` for `sinc`, or `x` for `x²`, gives a file that reads well and is wrong.

use crate::error::Fault;

const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
/// A shorter name is as near to many others as to the one that was meant.
const SHORTEST_MISSPELLING: usize = 3;

/// Functions of other languages, and how each is written here.
const TRANSLATIONS: [(&str, &str); 32] = [
    ("log", "the natural logarithm is `ln`, and the common one `log10`"),
    ("lg", "the common logarithm is `log10`"),
    ("log2", "write `ln(x)/ln(2)`"),
    ("log1p", "write `ln(1 + x)`"),
    ("expm1", "write `exp(x) - 1`"),
    ("pow power exp2 exp10", "a power is written `x^y`"),
    ("sq sqr square", "a square is written `x^2`, and a square root `sqrt(x)`"),
    ("cbrt", "write `sign(x)*abs(x)^(1/3)`"),
    ("sat saturate saturation clip constrain limit", "to hold a value within bounds, write `clamp(x, low, high)`"),
    ("deadzone deadband", "write `x - clamp(x, -width, width)`"),
    ("sgn signum", "the sign is `sign`"),
    ("fabs", "the magnitude is `abs`"),
    ("norm", "write `hypot(x, y)`, or `sqrt(x^2 + y^2 + z^2)`"),
    ("fmin fmax minimum maximum", "write `min(a, b)` or `max(a, b)`"),
    ("relu ramp", "write `max(x, 0)`"),
    ("step heaviside", "write `(x >= 0)`"),
    ("sigmoid logistic", "write `1/(1 + exp(-x))`"),
    ("arcsin arccos arctan arctan2", "the inverse functions are `asin`, `acos`, `atan` and `atan2`"),
    ("asinh arcsinh", "write `ln(x + sqrt(x^2 + 1))`"),
    ("acosh arccosh", "write `ln(x + sqrt(x^2 - 1))`"),
    ("atanh arctanh", "write `ln((1 + x)/(1 - x))/2`"),
    ("sec csc cot", "write `1/cos(x)`, `1/sin(x)` or `cos(x)/sin(x)`"),
    ("sech csch coth", "write `1/cosh(x)`, `1/sinh(x)` or `1/tanh(x)`"),
    ("sinc", "write `sin(hypot(x, 1e-6))/hypot(x, 1e-6)`, which is finite at zero"),
    ("sind cosd tand", "angles are in radians; write `sin(x*pi/180)` and the like"),
    ("deg2rad radians", "write `x*pi/180`"),
    ("rad2deg degrees", "write `x*180/pi`"),
    ("ifelse where iif if_else", "write `if(condition, a, b)`"),
    ("ceil", "write `-floor(-x)`"),
    ("fmod rem", "`mod(x, y)` is the remainder with the sign of `y`"),
    ("der diff ddt dot", "a rate of change is a state of its own; a command's change in a step is `change(u)`"),
    ("interp interp1 lookup", "give the curve a name in `[tables]`, and call that"),
];

/// Adds the remedy for a call of `name`, which is none of the `built_in` functions and `tables`.
pub(super) fn for_function(fault: Fault, name: &str, built_in: &[&str], tables: &[&str]) -> Fault {
    let (lower, all) = (name.to_lowercase(), || built_in.iter().chain(tables).copied());
    // Among the built-in functions, only the same letters make a slip of the fingers.
    let letters = |word: &str| {
        let mut letters: Vec<char> = word.to_lowercase().chars().collect();
        letters.sort_unstable();
        letters
    };
    if let Some((_, remedy)) = TRANSLATIONS.iter().find(|(names, _)| names.split(' ').any(|other| other == lower)) {
        fault.help(*remedy)
    } else if let Some((base, exponent)) = raised(name).filter(|(base, _)| all().any(|known| known == *base)) {
        fault.help(format!("write `{base}(...)^{exponent}`"))
    } else if let Some(meant) = all().find(|known| letters(known) == letters(name)) {
        fault.help(format!("did you mean `{meant}`?"))
    } else {
        fault.suggest_among(name, tables.iter().copied(), all())
    }
}

/// Adds the remedy for a `name` that is not among those `known`, and after which comes the text `following`.
pub(super) fn for_name(fault: Fault, name: &str, following: &str, known: &[&str]) -> Fault {
    let is_known = |other: &&str| known.contains(other);
    let rate_of = ["_dot", "dot", "_prime"].iter().filter_map(|end| name.strip_suffix(end));
    let mut rate_of = rate_of.chain(["d_", "d"].iter().filter_map(|start| name.strip_prefix(start)));
    let factors = known.iter().find_map(|first| Some((first, name.strip_prefix(first).filter(is_known)?)));
    let remedy = match name {
        _ if let Some((base, exponent)) = raised(name) => format!("a power is written `{base}^{exponent}`"),
        _ if let Some(meant) = known.iter().find(|it| it.eq_ignore_ascii_case(name) && name != "t") => {
            format!("did you mean `{meant}`?")
        }
        "t" | "time" => "the equations cannot read the time, except as `time` in a task with `[goal]`, `[final]` or \
                         `final_cost`; else what varies with it is one of the `[references]`, which may have an \
                         equation of its own"
            .to_owned(),
        "e" => "a power of Euler's number is written `exp(x)`".to_owned(),
        "π" => "write `pi`".to_owned(),
        "np" | "numpy" | "math" | "Math" if following.starts_with('.') => format!("leave out `{name}.`"),
        _ if let Some(base) = rate_of.find(is_known) => {
            format!("if it is the rate of change of `{base}`, give it an entry in `[states]` or `[define]`")
        }
        _ if let Some((first, second)) = factors => format!("to multiply, write `{first}*{second}`"),
        _ => {
            // `x3` is no misspelling of `x2`, nor `mass2` of `mass`.
            let digits = |word: &str| word.chars().filter(char::is_ascii_digit).collect::<String>();
            let is_long = |word: &str| word.chars().count() >= SHORTEST_MISSPELLING;
            let alike = known.iter().filter(|other| is_long(name) && is_long(other) && digits(other) == digits(name));
            return fault.suggest_among(name, alike.copied(), known.iter().copied());
        }
    };
    fault.help(remedy)
}

/// The remedy for a `sign` that is out of place, and after which comes the text `following`.
pub(super) fn for_sign(sign: char, following: &str) -> Option<&'static str> {
    Some(match sign {
        '.' if following.starts_with(['^', '*', '/']) => {
            "every value is one number, so leave out the dot: `x^2`, `x*y`"
        }
        ',' => "a decimal fraction is written with a point, as in 0.5",
        '#' => "a comment goes outside the quotes",
        '<' | '>' => "compare two values at a time, as in `(a < x)*(x < b)`",
        '=' | '!' => "the comparisons are `<`, `<=`, `>` and `>=`",
        '?' => "write `if(condition, a, b)`",
        '&' => "two conditions hold together where their product does: `(a < x)*(x < b)`",
        '%' => "a remainder is written `mod(x, y)`",
        '|' => "a magnitude is written `abs(x)`",
        '\'' | '′' => "a rate of change is a state of its own, with a name of its own",
        '[' | '{' => "there are no vectors, and only `(` and `)` group",
        '√' => "a square root is written `sqrt(x)`",
        '°' => "angles are in radians; write `30*pi/180`",
        '(' => "to multiply, write `*`",
        _ if sign == '⁻' || SUPERSCRIPTS.contains(&sign) => "a power is written `x^2` or `x^-1`",
        _ if !sign.is_ascii() => "the operators are the plain `+ - * / ^`",
        _ => return None,
    })
}

/// `x` and `2`, for `x²`.
fn raised(name: &str) -> Option<(&str, String)> {
    let (base, raised) = name.split_at(name.find(SUPERSCRIPTS)?);
    let digits = raised.chars().map_while(|sign| SUPERSCRIPTS.iter().position(|&other| other == sign));
    Some((base, digits.map(|digit| digit.to_string()).collect()))
}
