//! The plant that `check` and `simulate` put a finished controller on. Unlike `train`, they refuse none that can run.

use costate::controllers::design::{Design, Refusal};
use costate::export::Traced;
use costate::{Interval, Problem};

use super::progress::Activity;
use super::{ProblemArgs, Stop, tell};

/// A plant, and the goal that it is held to.
pub struct Bench {
    pub design: Design,
    /// If no controller could bring this plant to its goal, a sentence that says why.
    pub hopeless: Option<String>,
}

impl Bench {
    pub fn new(source: &ProblemArgs, traced: &Traced, activity: &Activity) -> Result<Self, Stop> {
        let problem = source.read()?;
        activity.forewarn(&problem);
        activity.doing("finding the rest points and the LQR");
        let refusal = match Design::new(&problem) {
            Ok(design) => return Ok(Self { design, hopeless: None }),
            Err(refusal @ (Refusal::Problem(_) | Refusal::NotSmooth { .. })) => {
                return Err(source.located(refusal.into()));
            }
            Err(refusal) => refusal,
        };
        let known = nominal(source, traced).filter(|known| known.problem().shape() == problem.shape());
        let refusal = costate::fit::blame(&problem, refusal.into());
        let Some(goal) = known.or_else(|| Design::new(&unlimited(&problem)).ok()) else { return Err(refusal.into()) };
        let hopeless = format!("no controller can bring this plant to its goal: {refusal}");
        activity.aside(|| tell(format_args!("warning: {hopeless}")));
        Ok(Self { design: goal.on_plant(&problem)?, hopeless: Some(hopeless) })
    }
}

/// The design for the plant that the controller knows: the file, with the overrides of its training and no others.
/// Nothing, if that is the plant that it is put on.
pub fn nominal(source: &ProblemArgs, traced: &Traced) -> Option<Design> {
    let trained_with = traced.origin.as_ref().map_or(&[][..], |origin| &origin.set);
    if trained_with == source.set {
        return None;
    }
    // Another file than the one of the training need not have its parameters.
    let problem = costate::read(&source.problem, trained_with).or_else(|_| costate::read(&source.problem, &[]));
    Design::new(&problem.ok()?).ok()
}

/// The problem with actuators that can give whatever its goal needs.
fn unlimited(problem: &Problem) -> Problem {
    let mut problem = problem.clone();
    problem.controls.iter_mut().for_each(|control| control.limits = Interval::ALL);
    problem
}
