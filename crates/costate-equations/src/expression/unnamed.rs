//! States that a file implies and does not name: delay lines, the states of transfer functions, and biases.
//!
//! They are found while the expressions are recorded, but their inputs come before those of the controls. So a file
//! that has any is read twice, the first time only to count them.

use costate_autodiff::Var;
use costate_plants::{Interval, State, StateKind};

use super::{Scope, Value};

/// One such state.
#[derive(Clone, Debug)]
pub(crate) struct Unnamed<'g> {
    pub state: State,
    pub var: Var<'g>,
    /// Its next value; or for a state of a transfer function, its derivative.
    pub equation: Var<'g>,
}

impl<'g> Scope<'_, 'g> {
    /// Adds a state that stays as it is, and returns its number.
    pub fn add_state(&self, state: State) -> usize {
        let number = self.unnamed.borrow().len();
        let var = self.reserved.get(number).copied().unwrap_or_else(|| self.add_inputs(1)[0]);
        self.unnamed.borrow_mut().push(Unnamed { state, var, equation: var });
        number
    }

    /// An unknown constant in `range`.
    pub fn bias(&self, sensor: &str, range: Interval) -> Var<'g> {
        let state = State::new(format!("bias of {sensor}"), range.low, range.high);
        let number = self.add_state(State { free: true, kind: StateKind::Bias, ..state });
        self.unnamed.borrow()[number].var
    }

    /// Gives `time` its meaning, unless the file has a use of its own for that name.
    pub fn define_clock(&mut self) {
        if !self.names.contains_key("time") {
            let number = self.add_state(State { free: true, kind: StateKind::Clock, ..State::new("time", 0.0, 0.0) });
            let var = self.unnamed.borrow()[number].var;
            self.define("time", Value { var, nominal: None, reads_change: false });
        }
    }

    /// What `signal` was `steps` samples ago. Delays of one signal share a line. One that only a sensor reads is `free`.
    pub fn delayed(&self, name: &str, signal: Var<'g>, steps: usize, free: bool) -> Var<'g> {
        (1..=steps).fold(signal, |newer, age| {
            let follows =
                |it: &Unnamed<'g>| it.state.kind == StateKind::Delayed && it.equation == newer && it.state.free == free;
            let known = self.unnamed.borrow().iter().position(follows);
            let number = known.unwrap_or_else(|| {
                let state = State::new(format!("delay({name}, {age})"), 0.0, 0.0);
                self.add_state(State { free, kind: StateKind::Delayed, ..state })
            });
            let entry = &mut self.unnamed.borrow_mut()[number];
            entry.equation = newer;
            entry.var
        })
    }
}
