//! Numbers as they are shown to people.

/// `value` to so many significant digits, at least one.
///
/// ```
/// assert_eq!(costate_plants::significant(0.1 + 0.2, 12), 0.3);
/// assert_eq!(costate_plants::significant(-1234.5, 2), -1200.0);
/// ```
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits.saturating_sub(1)).parse().unwrap_or(value)
}
