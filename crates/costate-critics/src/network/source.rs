//! Where a network's input comes from.

/// A variable, by its place among those of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A state.
    State(usize),
    /// A control.
    Control(usize),
    /// A reference. A network may see more references than the plant reads, such as later values of one.
    Reference(usize),
}
