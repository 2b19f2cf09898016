//! Training for a task, with nothing to tune: which method to try, and what to do if its controller fails a check.
//!
//! An actor descends the gradient of its runs. Where the way to a goal first leads away from it, and where controls
//! switch, the policy chooses by a critic of values instead. A controller that fails its check is trained on with
//! stricter prices, and then afresh with a larger network.

mod candidate;
mod setup;

use candidate::{Candidate, Checked, Observer, Scrutiny};
use costate_controllers::Controller;
use costate_controllers::task::{Method, Strictness, TaskDesign};
use costate_judge::task::{Case, Miss};
use costate_plants::Ending;
use setup::{Setup, by_values};

use super::curve::Curve;
use super::{Options, Progress, Trained};

/// Whoever asks for less effort than this wants a quick answer, with no retry.
const LEAST_EFFORT_TO_RETRY: f64 = 0.25;
const ROUNDS: u64 = 3;
/// A pilot has this share of the effort. If more than this share of its runs miss their goal, gradients mislead.
const PILOT: f64 = 0.15;
const MISLED: f64 = 0.12;
const PILOT_CHECK: Scrutiny = Scrutiny { fresh: 64, searches: 1 };
/// The fresh starts in the check of a controller whose runs end.
const FRESH_STARTS: usize = 4_096;
/// One search is about as hard as a verdict's, so it takes many to catch most of the rare failures that a verdict would.
const WARY_SEARCHES: u64 = 12;
/// A policy that fails less often than this is trained on so many times, each time so much more strictly; and then
/// for as long as that halves its failures.
const PROMISING: f64 = 0.6;
const STRICTER_PHASES: usize = 3;
const STRICTER: Strictness = Strictness { room: 1.4, price: 3.0 };
/// The factor on those prices in the next round, after one in which more runs than that broke a limit.
const MUCH_DEARER: f64 = 30.0;
/// A policy that passes is tried nearer to its limits. It must then keep this share of the room that it aims for.
const BOLDER: Strictness = Strictness { room: 0.4, price: 0.6 };
const LEAST_SLACK: f64 = 0.35;
/// Per round, where runs never end: an actor's window, in horizons. And how much further than usual a critic looks.
const WINDOWS: [f64; ROUNDS as usize] = [0.35, 1.0, 0.12];
const FORESIGHTS: [f64; ROUNDS as usize] = [1.0, 2.0, 4.0];

/// The note on a controller that chooses among continuous commands.
const ON_VALUES: &str = "Gradients did not lead to the goal from every start, so the controller tries a few commands \
    in the model at each step, and takes the one that a learnt value favours. Its commands jump, and its step is longer.";

/// The training of a task's controller, which may be taken further. Threads come from rayon's current pool.
pub struct Training {
    course: Course,
    /// The best round, and what it made.
    round: Round,
    candidate: Candidate,
    curve: Curve,
}

impl Training {
    /// Trains, calling `observe` now and then.
    pub fn new(design: &TaskDesign, options: &Options, observe: &mut dyn FnMut(Progress)) -> Self {
        let mut curve = Curve::new(design.cost_scale());
        let observer = &mut |cost, planned| curve.add(cost, planned, observe);
        let course = Course::new(design, *options, observer);
        let (round, candidate) = course.best(observer);
        Self { course, round, candidate, curve }
    }

    /// Gives up a controller that is known to fail now and then, for one that is trained more strictly and checked far harder.
    pub fn harden(&mut self, observe: &mut dyn FnMut(Progress)) {
        let Self { course, round, candidate, curve } = self;
        let observer = &mut |cost, planned| curve.add(cost, planned, observe);
        candidate.scrutinise(&course.design, WARY_SEARCHES);
        course.tighten(candidate, observer);
        candidate.best = candidate.latest.clone();
        course.mend(candidate, observer);
        if candidate.best.failing() > 0.0 {
            let afresh = course.round(Round { is_wary: true, ..*round }, observer);
            if afresh.best.is_better_than(&candidate.best) {
                *candidate = afresh;
            }
        }
    }

    /// Cases that the best controller is known to fail. A verdict should try them: its own might miss the fault.
    pub fn suspects(&self) -> Vec<Case> {
        self.candidate.best.findings.suspects()
    }

    /// The best controller so far.
    pub fn trained(&self) -> Trained {
        let Checked { controller, method, .. } = &self.candidate.best;
        let chooses = *method != Method::Gradients && !self.course.design.has_switches();
        Trained {
            controller: controller.clone(),
            curve: self.curve.points.clone(),
            notes: chooses.then(|| ON_VALUES.to_owned()).into_iter().collect(),
        }
    }
}

/// One training from nothing.
#[derive(Clone, Copy)]
struct Round {
    number: u64,
    /// The most units in a layer.
    width: usize,
    /// The factor on the price of limits and bounds.
    price: f64,
    /// Whether it repeats a round whose controller failed now and then.
    is_wary: bool,
}

impl Round {
    const FIRST: Self = Self { number: 0, width: usize::MAX, price: 1.0, is_wary: false };
}

/// How a task is to be trained, as far as a brief pilot shows.
pub struct Course {
    design: TaskDesign,
    options: Options,
    /// On the way to a goal: whether gradients lead astray, and how long sixteen runs take, in horizons.
    misled: bool,
    length: f64,
}

impl Course {
    /// Trains the pilot. `observe` is told the mean cost of a step after each update, and how many are planned.
    pub fn new(design: &TaskDesign, options: Options, observe: &mut dyn FnMut(f64, usize)) -> Self {
        let mut course = Self { design: design.clone(), options, misled: false, length: 1.0 };
        course.heed_pilot(observe);
        course
    }

    /// A controller whose networks have layers of this width, if one passes the trainer's check in a single round.
    pub fn narrow(&self, width: usize) -> Option<Controller> {
        let checked = self.round(Round { width, ..Round::FIRST }, &mut |_, _| {}).best;
        (checked.failing() == 0.0).then_some(checked.controller)
    }

    /// Trains briefly, to learn whether gradients find the goal; or else, where closed-loop runs go.
    fn heed_pilot(&mut self, observe: Observer<'_>) {
        let (ending, switches) = (self.design.task().ending, self.design.has_switches());
        if (ending == Ending::Goal && switches) || (ending == Ending::Horizon && !switches) {
            return;
        }
        let method = if switches { by_values(&self.design, 1.0) } else { Method::Gradients };
        let pilot = self.candidate(method, (self.options.effort.min(PILOT), PILOT_CHECK), Round::FIRST, observe).latest;
        if ending == Ending::Goal {
            let (runs, horizon) = (&pilot.findings.runs, self.design.problem().horizon as f64);
            let late = runs.iter().filter(|(_, outcome)| matches!(outcome.miss, Some(Miss::Late { .. })));
            self.misled = late.count() as f64 > MISLED * runs.len() as f64;
            self.length = (1.7 * pilot.findings.mean(|outcome| outcome.steps as f64 + 1.0) / horizon).min(1.0);
        } else {
            self.design = self.design.resized(&pilot.sample_runs(&self.design), &pilot.milestones());
        }
    }

    fn best(&self, observe: Observer<'_>) -> (Round, Candidate) {
        let (mut leader, mut price) = ((Round::FIRST, self.round(Round::FIRST, observe)), 1.0);
        for number in 1..ROUNDS {
            let best = &leader.1.best;
            if best.failing() > 0.0 && self.retries() {
                // Where most runs break a limit, that pays better than it costs.
                price *= if best.breaching() > PROMISING { MUCH_DEARER } else { 1.0 };
                let round = Round { number, price, ..Round::FIRST };
                let candidate = self.round(round, observe);
                if candidate.best.is_better_than(best) {
                    leader = (round, candidate);
                }
            }
        }
        leader
    }

    fn round(&self, round: Round, observe: Observer<'_>) -> Candidate {
        let (design, has_goal) = (&self.design, self.design.task().ending == Ending::Goal);
        // On the way to a goal, the method that seemed worse has one round.
        let chooses = design.has_switches()
            || (has_goal && if self.misled { round.number < ROUNDS - 1 } else { round.number == 1 });
        let method = if chooses { by_values(design, FORESIGHTS[round.number as usize]) } else { Method::Gradients };
        let fresh = if design.task().ends() { FRESH_STARTS } else { FRESH_STARTS / 8 };
        let scrutiny = Scrutiny { fresh, searches: if round.is_wary { WARY_SEARCHES } else { 1 } };
        let mut candidate = self.candidate(method, (self.options.effort, scrutiny), round, observe);
        if self.retries() {
            self.polish(&mut candidate, observe);
        }
        candidate
    }

    fn retries(&self) -> bool {
        self.options.effort >= LEAST_EFFORT_TO_RETRY
    }

    fn candidate(
        &self,
        method: Method,
        (effort, scrutiny): (f64, Scrutiny),
        Round { number: round, width, price, is_wary }: Round,
        observe: Observer<'_>,
    ) -> Candidate {
        let setup = Setup::new(&self.design, method, Strictness { price, ..Strictness::default() });
        let window = if self.design.task().ends() { self.length } else { WINDOWS[round as usize] };
        let mut settings = setup.settings(effort, round, window);
        for network in [&mut settings.actor, &mut settings.critic] {
            network.width = network.width.min(width);
        }
        let stream = 256 * if is_wary { ROUNDS } else { round };
        Candidate::new(&setup, settings, [self.options.seed, stream], scrutiny, observe)
    }

    /// Trains a candidate on: bolder if it passes at once, and stricter while it fails.
    fn polish(&self, candidate: &mut Candidate, observe: Observer<'_>) {
        if candidate.best.failing() > 0.0 {
            self.mend(candidate, observe);
        } else if self.is_held_back(&candidate.best) {
            let price = candidate.strictness.price * BOLDER.price;
            candidate.train_on(&self.design, Strictness { price, ..BOLDER }, observe);
            if candidate.latest.findings.slack() > LEAST_SLACK * BOLDER.room {
                candidate.keep_if_better();
            }
        }
    }

    fn mend(&self, candidate: &mut Candidate, observe: Observer<'_>) {
        let mut before = 1.0;
        for phase in 0..2 * STRICTER_PHASES {
            let failing = candidate.latest.failing();
            if failing == 0.0 || failing > if phase < STRICTER_PHASES { PROMISING } else { 0.5 * before } {
                break;
            }
            before = failing;
            self.tighten(candidate, observe);
            candidate.keep_if_better();
        }
    }

    fn tighten(&self, candidate: &mut Candidate, observe: Observer<'_>) {
        let Strictness { room, price } = candidate.strictness;
        let stricter = Strictness { room: room * STRICTER.room, price: price * STRICTER.price };
        candidate.train_on(&self.design, stricter, observe);
    }

    /// Whether an actor's runs press on the room that they leave, with no noise to need it.
    fn is_held_back(&self, checked: &Checked) -> bool {
        let problem = self.design.problem();
        let is_quiet = problem.noise.is_none() && problem.measurements.is_empty();
        let is_bounded = !problem.all_limits().is_empty() || self.design.task().ending == Ending::Horizon;
        is_quiet && is_bounded && checked.method == Method::Gradients && checked.findings.slack() < 1.3
    }
}
