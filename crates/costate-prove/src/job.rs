//! What a controller is to be proved to do.

use costate_autodiff::Tape;
use costate_controllers::design::Design;
use costate_controllers::task::TaskDesign;
use costate_plants::{Problem, Sampled};

/// A plant, and what is wanted of it. Either kind of design converts into one.
#[derive(Clone, Copy, Debug)]
pub enum Job<'a> {
    /// To come to rest.
    Regulator(&'a Design),
    /// To reach a goal, or to end within bounds after a fixed time.
    Task(&'a TaskDesign),
}

impl<'a> From<&'a Design> for Job<'a> {
    fn from(design: &'a Design) -> Self {
        Self::Regulator(design)
    }
}

impl<'a> From<&'a TaskDesign> for Job<'a> {
    fn from(design: &'a TaskDesign) -> Self {
        Self::Task(design)
    }
}

impl<'a> Job<'a> {
    /// The problem.
    pub fn problem(self) -> &'a Problem {
        match self {
            Self::Regulator(design) => design.problem(),
            Self::Task(design) => design.problem(),
        }
    }

    pub(crate) fn sampled(self) -> &'a Sampled {
        match self {
            Self::Regulator(design) => design.sampled(),
            Self::Task(design) => design.sampled(),
        }
    }

    /// From the references to the commands that are in flight at the start.
    pub(crate) fn commands_before(self) -> Tape {
        match self {
            Self::Regulator(design) => {
                let rest = design.rest_map();
                rest.with_outputs(rest.outputs()[design.problem().states.len()..].iter().copied())
            }
            Self::Task(design) => {
                Tape::trace(design.problem().references.len(), |graph, _| graph.constants(&design.commands_before()))
            }
        }
    }
}
