//! Why no ball about rest can be proved.

use costate_plants::significant;

/// Why nothing is proved.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Obstacle {
    #[error("the loop has no single rest point near its goal")]
    NoRest,
    #[error("the loop is not stable at rest")]
    Unstable,
    #[error("the loop rests with `{name}` {} from its goal", significant(*.offset, 3))]
    Elsewhere { name: String, offset: f64 },
    #[error("no neighbourhood of rest was shown, in the time given, to keep the limits and return into itself")]
    NoTerminalSet,
}
