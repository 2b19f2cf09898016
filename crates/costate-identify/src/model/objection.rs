//! When a log leaves too much open to design on.

use super::Model;
use super::uncertainty::Uncertainty;

/// No controller is designed on a model that misses this share of an output's spread, or for an input whose effect is
/// uncertain by this share at every frequency.
pub(super) const MOST_MISSED: f64 = 0.9;
pub(super) const MOST_VAGUENESS: f64 = 0.6;

impl Model {
    /// Why the log cannot support a controller that sets this input, and what experiment would.
    pub fn objection(&self, input: usize) -> Option<String> {
        let (Uncertainty { vagueness, missed, feedback, .. }, name) = (&self.uncertainty, &self.inputs[input].name);
        let steps = match feedback {
            true => format!(
                "add larger random steps to `{name}` or to the set-point, so that they outweigh what the feedback does"
            ),
            false => format!("give `{name}` more and larger steps of its own, and hold some until the plant settles"),
        };
        if let Some(output) = missed.iter().position(|share| share.is_nan() || *share >= MOST_MISSED) {
            let output = &self.outputs[output].name;
            return Some(format!(
                "the model's error in `{output}` is about as large as that signal's spread, or larger. Log whatever \
                 else drives `{output}` as an input too, {steps}, and fit again"
            ));
        }
        (vagueness[input] > MOST_VAGUENESS).then(|| {
            let share = 100.0 * vagueness[input];
            format!(
                "it leaves the effect of `{name}` uncertain by {share:.0} %. Log for longer, {steps}, and fit again"
            )
        })
    }
}
