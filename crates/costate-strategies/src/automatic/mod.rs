//! The trainer that needs no tuning.
//!
//! Calibration runs of the LQR give the scales, and show whether the plant must first move away from rest. A search then
//! goes through [`Stage`]s, each of which sets up a [`Trainer`](crate::trainer::Trainer). After each, a check by the
//! verdict's judge decides whether to go on with the starts that failed, or to begin again in another style.

mod attempt;
mod basin;
mod breaches;
mod calibration;
mod candidate;
mod check;
mod cotuning;
mod curve;
mod distillation;
mod governor;
mod hold;
mod log;
mod margins;
mod moves;
mod prior;
mod replay;
mod rollout;
mod search;
mod setup;
mod shooting;
mod starts;
pub mod task;
mod trajectories;
mod waves;

use std::sync::Arc;

use candidate::{Law, Origin};
use check::Check;
use costate_autodiff::Tape;
use costate_controllers::Controller;
use costate_controllers::design::{Design, Detuning};
use costate_judge::Case;
use costate_plants::Margins;
use curve::Curve;
pub use curve::Progress;
pub use distillation::{Student, Teacher};
pub use log::{Entry, Stage};
use search::search;
pub use setup::Options;
use setup::{CHECKED_EFFORT, Observer, Setup};
pub use starts::Starts;

use crate::trainer::{Agent, Style};

/// The factors on the margins that the LQR is detuned for: at first, and while the trained law falls short of them.
const WIDENINGS: [f64; 5] = [1.15, 1.6, 2.2, 3.0, 4.5];
const MOST_RETRAININGS: usize = 2;

/// The note on a controller that was detuned.
pub const ON_MARGINS: &str = "The optimum would be unstable with slightly wrong or late actuators, so the controller \
    gives up a little cost for margins. `[margins]` with `gain = [1, 1]` and `delay = 0` asks for none.";

/// The result of training. It has had no verdict yet.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The controller, which sees the states.
    pub controller: Controller,
    /// The learning curve.
    pub curve: Vec<Progress>,
    /// What the trainer found out and did.
    pub notes: Vec<String>,
}

/// A law, before it is made a controller.
#[derive(Clone, Debug)]
pub struct Learnt {
    /// The design that it is for, which is detuned if the margins asked for that.
    pub design: Design,
    /// From that design's errors and the references to the commands asked for.
    pub law: Tape,
    /// The actor that it is, with its critic, unless it needed no training or has a governor.
    pub agent: Option<Arc<Agent>>,
    /// The stages of the search, in their order. There are none below an effort of 0.25.
    pub log: Vec<Entry>,
    /// Cases that the search has seen its best law fail, or a forerunner of it. A verdict should try them: its own might miss the fault.
    pub suspects: Vec<Case>,
    /// The learning curve.
    pub curve: Vec<Progress>,
    /// What the trainer found out and did.
    pub notes: Vec<String>,
}

impl Learnt {
    /// The laws that need no training, on the same design: the LQR, and the command that holds the plant at rest.
    pub fn rivals(&self) -> [Self; 2] {
        let (design, layout) = (&self.design, self.design.layout());
        let constant = Tape::trace(self.law.inputs(), |graph, _| graph.constants(&vec![0.0; layout.controls]));
        [(design.linear_law(), Origin::Unbeaten), (constant, Origin::Constant)]
            .map(|(tape, origin)| self.replaced(Law::untrained(tape, origin)))
    }

    /// This law or the LQR behind a reference governor, if one of them then passes the trainer's check and the `suspects`.
    pub fn governed(&self, options: &Options, suspects: &[Case]) -> Option<Self> {
        let mut laws = vec![self.law.clone(), self.design.linear_law()];
        laws.dedup();
        let (tape, check) = governor::governed(&Setup::new(&self.design, *options).heeding(suspects), &laws)?;
        Some(Self { suspects: check.suspects, ..self.replaced(Law::untrained(tape, Origin::Governed)) })
    }

    /// The same search, with another law.
    fn replaced(&self, law: Law) -> Self {
        let for_margins = self.notes.iter().any(|note| note == ON_MARGINS);
        Self::new(self.design.clone(), law, self.curve.clone(), self.log.clone(), for_margins)
    }

    /// The same, with the law of another agent on this design.
    pub fn with_agent(&self, agent: Agent) -> Self {
        Self { law: agent.law(), agent: Some(Arc::new(agent)), ..self.clone() }
    }

    /// `for_margins` says that the design was detuned for margins which the user did not state.
    fn new(
        design: Design,
        Law { tape, origin, agent }: Law,
        curve: Vec<Progress>,
        log: Vec<Entry>,
        for_margins: bool,
    ) -> Self {
        let on_law = match origin {
            Origin::Trained(Style::Explore) => {
                Some("The LQR is no guide far from rest, so the law was learnt from nothing there, as for a swing-up.")
            }
            Origin::Trained(_) => None,
            Origin::Optimal => Some("The clipped LQR leaves nothing to gain, so that is the law, with no network."),
            Origin::Unbeaten => Some("Training found nothing better than the clipped LQR, so that is the law."),
            Origin::Governed => Some(
                "Every trained law failed on far set-points, so a reference governor leads the law toward them by \
                 degrees. That costs time; a narrower `range` or a `rate` for them may let training do without it.",
            ),
            Origin::Constant => {
                Some("Training found nothing better than the command that holds the plant at rest, so that is the law.")
            }
        };
        let on_margins = for_margins.then_some(ON_MARGINS);
        Self {
            design,
            law: tape,
            agent,
            log,
            suspects: Vec::new(),
            curve,
            notes: on_law.into_iter().chain(on_margins).map(str::to_owned).collect(),
        }
    }
}

/// Trains a controller that sees the states, calling `observe` now and then. Threads come from rayon's current pool.
pub fn train(design: &Design, options: &Options, observe: &mut dyn FnMut(Progress)) -> Trained {
    let Learnt { design, law, curve, notes, .. } = learn(design, options, observe);
    let controller = design.controller(|errors, references| errors[0].graph().call(&law, &[errors, references]));
    Trained { controller, curve, notes }
}

/// Whether any detuning that is known gives the LQR the problem's margins at rest. If none does, no law will have them.
pub fn can_have_margins(design: &Design) -> bool {
    let asked = design.problem().margins;
    margins::has(design, asked) != Some(false) || margins::detuned(design, asked).is_some()
}

/// Trains a law, for [`observer::complete`](costate_controllers::observer::complete) to make a controller of.
pub fn learn(design: &Design, options: &Options, observe: &mut dyn FnMut(Progress)) -> Learnt {
    learn_heeding(design, options, &[], observe)
}

/// Like [`learn`], and trains on from any of the `suspects` that the law fails.
pub fn learn_heeding(
    design: &Design,
    options: &Options,
    suspects: &[Case],
    observe: &mut dyn FnMut(Progress),
) -> Learnt {
    let mut curve = Curve::new(design.cost_scale());
    let observer = &mut |cost: f64, planned: usize| curve.add(cost, planned, observe);

    let wary = breaches::wary(design, options.seed);
    let design = wary.as_ref().unwrap_or(design);
    let mut log = Vec::new();
    let mut best = with_margins(design, options, suspects, observer, &mut log);
    // A shield makes the step several times larger, so a law is first given the chance to keep its limits alone.
    let wanting = best.check.failures > 0.0 && best.check.touches;
    if let Some(shielded) = wanting.then(|| breaches::shielded(design, options.seed)).flatten() {
        let other = with_margins(&shielded, options, suspects, observer, &mut log);
        best = if other.check.is_better_than(&best.check) { other } else { best };
    }
    Learnt { suspects: best.check.suspects, ..Learnt::new(best.design, best.law, curve.points, log, best.for_margins) }
}

/// A checked law, and the design that it is for.
struct Choice {
    design: Design,
    law: Law,
    check: Check,
    /// Whether the design was detuned for margins which the user did not state.
    for_margins: bool,
}

/// Searches on the design, detuned as far as its margins need.
fn with_margins(
    design: &Design,
    options: &Options,
    suspects: &[Case],
    observer: Observer<'_>,
    log: &mut Vec<Entry>,
) -> Choice {
    let asked = design.problem().margins;
    let lacks = |margins: Margins| margins::has(design, margins) == Some(false);
    let widened = WIDENINGS.into_iter().map(|factor| asked.widened(factor));
    let mut detuned = widened.filter(|&margins| lacks(margins)).map_while(|margins| margins::detuned(design, margins));
    let stated = design.problem().has_stated_margins();
    let fragile = asked != Margins::NONE
        && if stated { lacks(asked) } else { margins::optimum_has(design, asked) == Some(false) };
    let first = fragile.then(|| detuned.next().or_else(|| margins::detuned(design, asked)));
    let mut chosen = first.flatten().unwrap_or_else(|| design.clone());
    let mut for_margins = chosen.detuning() != Detuning::default();
    let noisy_sensors = design.problem().measurements.iter().any(|sensor| sensor.spread() > 0.0);
    if options.effort >= CHECKED_EFFORT && noisy_sensors || stated {
        chosen = cotuning::cotuned(design, chosen, options.seed);
    }
    let (mut law, mut check) = search(&Setup::new(&chosen, *options).heeding(suspects), observer, log);
    for _ in 0..MOST_RETRAININGS {
        // Wider margins at rest leave more room for the errors that saturation adds to the stated ones.
        let wanting = check.fragile || (stated && check.failures > 0.0);
        let Some(gentler) = wanting.then(|| detuned.next()).flatten() else { break };
        let (other_law, other_check) = search(&Setup::new(&gentler, *options).heeding(suspects), observer, log);
        if other_check.is_better_than(&check) {
            (chosen, law, check, for_margins) = (gentler, other_law, other_check, true);
        }
    }
    Choice { design: chosen, law, check, for_margins: for_margins && !stated }
}
