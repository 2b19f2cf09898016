//! One claim, and whether it holds.

/// One claim, what was found, and whether that meets the criterion.
pub(super) struct Row {
    pub name: &'static str,
    pub claim: &'static str,
    pub found: String,
    pub criterion: &'static str,
    pub met: bool,
}

impl Row {
    /// For a claim that holds if the largest of some errors is below a limit.
    pub(super) fn within(
        name: &'static str,
        claim: &'static str,
        (limit, criterion): (f64, &'static str),
        errors: &[f64],
    ) -> Self {
        let found = format!("largest of {}: {:.1e}", errors.len(), largest(errors));
        Self { name, claim, found, criterion, met: largest(errors) < limit }
    }

    pub(super) fn verdict(&self) -> &'static str {
        if self.met { "met" } else { "MISSED" }
    }
}

/// The largest value. NaN counts as infinite.
pub(super) fn largest(values: &[f64]) -> f64 {
    values.iter().fold(f64::NEG_INFINITY, |top, value| if value.is_nan() { f64::INFINITY } else { value.max(top) })
}
