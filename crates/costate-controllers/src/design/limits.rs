//! Limits on states and expressions: what acts on each, and how far to keep from it.

use costate_autodiff::{Lanes, Machine, Number, Pack, Var, random};
use costate_plants::rest::RestSolver;
use costate_plants::{Excursion, Interval, Limit, Problem, Sampled, Signals};

/// The margins kept, as shares of a limit's size: by the filter, by laws behind it, and by laws with no filter.
pub(super) const FILTER_MARGIN: f64 = 5e-4;
const GUARDED_MARGIN: f64 = 2e-3;
const BARE_MARGIN: f64 = 2e-2;
/// The filter's margin on commands alone, which covers nothing but rounding and its own last step.
pub(super) const COMMAND_MARGIN: f64 = 1e-4;
/// The longest delay that laws are trained through, and that the filter looks past by itself.
pub(super) const LONGEST_FORESIGHT: usize = 4;
/// Points at which a limited value is surveyed, and packs of points from which a step is.
const SAMPLES: usize = 32;
const STEP_PACKS: usize = 32;
/// The share of a law's margin that a trainer's check holds it to.
const CHECKED: f64 = 0.3;
/// The most of the room at rest that a margin may take.
const OF_ROOM_AT_REST: f64 = 0.7;

/// How soon a command acts on a limited value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Influence {
    /// The value is made of commands alone, so keeping it takes no model.
    Whole,
    /// At once.
    Direct,
    /// Through the motion of the states that it reads, within a sample.
    Driven,
    /// Only later, which is beyond the filter.
    Late,
}

/// A limit, ready for design.
#[derive(Clone, Debug)]
pub(super) struct Guard {
    pub limit: Limit,
    /// How much the limited value varies.
    pub size: f64,
    pub influence: Influence,
    /// Whether it may peak between two samples by more than its margin covers.
    pub peaks: bool,
    /// Whether the model and the state that the filter works from may be off.
    pub uncertain: bool,
    /// Whether the filter alone keeps it.
    pub enforced: bool,
    /// Whether a shield keeps it.
    pub shielded: bool,
    /// Per end, whether a set-point lies on it, which leaves no room for a margin.
    touched: [bool; 2],
    /// The least room that a start leaves, in sizes.
    clearance: f64,
}

impl Guard {
    pub fn all(problem: &Problem, sampled: &Sampled) -> Vec<Self> {
        let mut guards: Vec<_> = problem.all_limits().into_iter().map(|it| Self::new(problem, sampled, it)).collect();
        if guards.iter().any(|guard| guard.enforced) {
            let rests = unlimited_rests(problem).unwrap_or_default();
            guards.iter_mut().filter(|guard| guard.enforced).for_each(|guard| guard.touched = guard.touches(&rests));
        }
        guards
    }

    fn new(problem: &Problem, sampled: &Sampled, limit: Limit) -> Self {
        let ((size, clearance), influence) = (size_and_clearance(problem, &limit), influence(problem, &limit));
        let uncertain = influence != Influence::Whole
            && (problem.noise.is_some()
                || problem.offset_free
                || !problem.measurements.is_empty()
                || problem.parameters.iter().any(|parameter| parameter.range.is_some()));
        let slow = problem.controls.iter().any(|control| control.rate.is_some());
        let enforced = influence == Influence::Whole || (influence != Influence::Late && !slow && !uncertain);
        let margin = if enforced { FILTER_MARGIN } else { CHECKED * BARE_MARGIN };
        let peaks = overshoot(problem, sampled, &limit) > 0.5 * margin * size;
        Self { limit, size, influence, peaks, uncertain, enforced, shielded: false, touched: [false; 2], clearance }
    }

    /// Per end, whether rest points that know nothing of the limit come within its margin, and never pass it.
    fn touches(&self, rests: &[Vec<f64>]) -> [bool; 2] {
        [(self.limit.bounds.low, 1.0), (self.limit.bounds.high, -1.0)].map(|(end, inward)| {
            let rooms = rests.iter().map(|point| (self.limit.value.evaluate(point)[0] - end) * inward / self.size);
            (-1e-7..GUARDED_MARGIN).contains(&rooms.fold(f64::INFINITY, f64::min))
        })
    }

    /// The limit that rest points keep.
    pub fn narrowed(&self) -> Limit {
        Limit { bounds: self.inset(if self.uncertain { BARE_MARGIN } else { GUARDED_MARGIN }), ..self.limit.clone() }
    }

    /// What the filter holds the value to.
    pub fn aim(&self) -> Interval {
        self.inset(match self.influence {
            Influence::Whole => COMMAND_MARGIN,
            _ if self.uncertain => 0.9 * BARE_MARGIN,
            _ => FILTER_MARGIN,
        })
    }

    /// What a shield holds the value to by full braking: halfway from [`Guard::aim`] to the limit.
    pub fn last_resort(&self) -> Interval {
        let (aim, bounds) = (self.aim(), self.limit.bounds);
        Interval::new(aim.low.midpoint(bounds.low), aim.high.midpoint(bounds.high))
    }

    /// What a trainer's check holds the value to, so that fresh starts pass too. It leaves room for the rest points.
    pub fn checked(&self) -> Interval {
        let at_rest = if self.uncertain { BARE_MARGIN } else { GUARDED_MARGIN } * OF_ROOM_AT_REST;
        self.inset(if self.enforced || self.shielded { 0.0 } else { (CHECKED * at_rest).min(0.5 * self.clearance) })
    }

    /// The least and the greatest value in a step, as far as they bear on the limit.
    pub fn reached<'g>(&self, sampled: &Sampled, at: Signals<'_, Var<'g>>, drift: &[Var<'g>]) -> Excursion<'g> {
        let excursion @ Excursion { first, last, .. } = sampled.excursion(&self.limit, at, drift);
        match self.influence {
            _ if self.peaks => excursion,
            // The next command takes over just as the value is at its last.
            Influence::Direct if sampled.integrator.is_some() => {
                Excursion { extremes: [first.min(last), first.max(last)], ..excursion }
            }
            _ => Excursion { extremes: [first; 2], ..excursion },
        }
    }

    /// How far the least and the greatest value of a step are inside the margin that laws aim to keep, in sizes.
    ///
    /// The margin grows with `strictness`. Near rest, as `away` falls from one to zero, it yields to the value there.
    pub fn intrusion<'g>(&self, extremes: [Var<'g>; 2], at_rest: Var<'g>, [strictness, away]: [Var<'g>; 2]) -> Var<'g> {
        let (graph, Interval { low, high }) = (at_rest.graph(), self.limit.bounds);
        let (zero, growth) = (graph.constant(0.0), strictness.max(graph.constant(1.0)).sqrt() - 1.0);
        let margin = growth * BARE_MARGIN + if self.enforced { GUARDED_MARGIN } else { BARE_MARGIN };
        let sides = [(low, 1.0), (high, -1.0)].into_iter().zip(extremes).filter(|((end, _), _)| end.is_finite());
        graph.sum(sides.map(|((end, inward), value)| {
            let [room, resting] = [value, at_rest].map(|value| (value - end) * (inward / self.size));
            let near = margin.min(resting.max(zero) * OF_ROOM_AT_REST);
            zero.max(if self.enforced || self.shielded { near } else { near + (margin - near) * away } - room)
        }))
    }

    pub fn inset(&self, margin: f64) -> Interval {
        let [low, high] = self.touched.map(|touched| if touched { 0.0 } else { margin * self.size });
        Interval::new(self.limit.bounds.low + low, self.limit.bounds.high - high)
    }
}

/// The steps that the filter looks past before its commands act: the shortest delay.
pub(super) fn foresight(problem: &Problem) -> usize {
    problem.controls.iter().map(|control| control.delay).min().unwrap_or(0)
}

fn influence(problem: &Problem, limit: &Limit) -> Influence {
    let (shape, reads) = (problem.shape(), |input: usize| limit.value.depends_on([0], input));
    let states: Vec<usize> = (0..shape.states).filter(|&state| reads(state)).collect();
    let controls: Vec<usize> = (0..shape.controls).filter(|control| reads(shape.states + control)).collect();
    let mut parameters = (shape.states + shape.controls + shape.references..).zip(&problem.parameters);
    let uncertain = parameters.any(|(input, parameter)| parameter.range.is_some() && reads(input));
    let delay = |control: &usize| problem.controls[*control].delay;
    let together = controls.first().is_some_and(|first| controls.iter().all(|other| delay(other) == delay(first)));
    let mut prompt = (0..shape.controls).filter(|control| delay(control) == foresight(problem));
    if states.is_empty() && !uncertain && together {
        Influence::Whole
    } else if prompt.clone().any(|control| controls.contains(&control)) {
        Influence::Direct
    } else if prompt.any(|control| problem.dynamics.equations.depends_on(states.clone(), shape.states + control)) {
        Influence::Driven
    } else {
        Influence::Late
    }
}

/// The signals at the rest points of the outer references, were there no limits but those of the controls.
fn unlimited_rests(problem: &Problem) -> Option<Vec<Vec<f64>>> {
    let mut solver = RestSolver::new(problem, &[]);
    let (middle, _) = solver.search(&problem.middle_references()).ok()?;
    let at_rest = |reference: Vec<f64>| {
        let rest = solver.follow(&reference, &middle).ok()?;
        Some(problem.point(&rest.state, &rest.control, &reference))
    };
    problem.outer_references().into_iter().map(at_rest).collect()
}

/// A guard's `size` and `clearance`, from random points of which most lie at the ends of their ranges.
fn size_and_clearance(problem: &Problem, limit: &Limit) -> (f64, f64) {
    let (ranges, mut rng) = (problem.ranges(), random::stream(0, 3));
    let mut toward_ends = |range: &Interval| range.bounded().nearest(3.0 * range.draw(&mut rng) - 2.0 * range.middle());
    let mut sample = || ranges.iter().map(&mut toward_ends).collect::<Vec<_>>();
    let values: Vec<f64> = (0..SAMPLES).map(|_| limit.value.evaluate(&sample())[0]).collect();
    let room = |value: &f64| (value - limit.bounds.low).abs().min((limit.bounds.high - value).abs());
    let farthest = values.iter().map(room).fold(0.0, f64::max).min(limit.bounds.radius());
    let size = if farthest.is_normal() { farthest } else { limit.bounds.scale() };
    let inside = |value: &f64| if limit.bounds.contains(*value) { room(value) / size } else { 0.0 };
    (size, values.iter().map(inside).fold(1.0, f64::min))
}

/// The most by which a value passes both ends of a step, from random points that the limits of the states allow.
fn overshoot(problem: &Problem, sampled: &Sampled, limit: &Limit) -> f64 {
    let beyond = problem.shape().trace(|graph, at| {
        let no_drift = graph.constants(&vec![0.0; at.state.len()]);
        let Excursion { first, last, extremes: [low, high] } = sampled.excursion(limit, at, &no_drift);
        vec![(high - first.max(last)).max(first.min(last) - low)]
    });
    let (mut ranges, mut rng, mut machine) = (problem.ranges(), random::stream(0, 3), Machine::new(&beyond));
    for (range, state) in ranges.iter_mut().zip(&problem.states) {
        *range = Interval::new(state.limits.low.finite_or(range.low), state.limits.high.finite_or(range.high));
    }
    let pack = |_| {
        let point: Vec<Lanes<f64>> = ranges.iter().map(|range| Lanes::from_fn(|_| range.draw(&mut rng))).collect();
        machine.run(&[&point])[0].0
    };
    (0..STEP_PACKS).flat_map(pack).filter(|value| value.is_finite()).fold(0.0, f64::max)
}
