//! The arguments that every expression of a problem takes.

use costate_autodiff::{Graph, Tape, Var};

/// Everything that an expression may read, each group in the problem's order.
#[derive(Debug)]
pub struct Signals<'a, N> {
    /// The states.
    pub state: &'a [N],
    /// The controls as they act on the plant, after any delay.
    pub control: &'a [N],
    /// The references.
    pub reference: &'a [N],
    /// The parameters.
    pub parameter: &'a [N],
    /// Each command's change since the last step. Only the cost may read it.
    pub change: &'a [N],
}

impl<N> Clone for Signals<'_, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<N> Copy for Signals<'_, N> {}

impl<'a, N> Signals<'a, N> {
    /// The groups in the order of a tape's inputs, for [`Graph::call`] and [`Machine::run`](costate_autodiff::Machine::run).
    pub fn groups(self) -> [&'a [N]; 5] {
        [self.state, self.control, self.reference, self.parameter, self.change]
    }
}

/// How many variables of each kind a problem has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// How many states.
    pub states: usize,
    /// How many controls.
    pub controls: usize,
    /// How many references.
    pub references: usize,
    /// How many parameters.
    pub parameters: usize,
}

impl Shape {
    /// How many inputs each of the problem's tapes takes.
    pub fn inputs(self) -> usize {
        self.states + 2 * self.controls + self.references + self.parameters
    }

    /// Which of those inputs is a control's change.
    pub fn change_input(self, control: usize) -> usize {
        self.inputs() - self.controls + control
    }

    /// Names the parts of a tape's inputs.
    pub fn split<N>(self, inputs: &[N]) -> Signals<'_, N> {
        let (state, rest) = inputs.split_at(self.states);
        let (control, rest) = rest.split_at(self.controls);
        let (reference, rest) = rest.split_at(self.references);
        let (parameter, change) = rest.split_at(self.parameters);
        Signals { state, control, reference, parameter, change }
    }

    /// Records a function of the signals.
    pub fn trace(self, function: impl for<'g> FnOnce(&'g Graph, Signals<'_, Var<'g>>) -> Vec<Var<'g>>) -> Tape {
        Tape::trace(self.inputs(), |graph, inputs| function(graph, self.split(inputs)))
    }
}
