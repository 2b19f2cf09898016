//! Rest points solved across the ranges of the references.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Activation, Graph, Layer, Number, Tape, Var};
use costate_plants::Problem;
use costate_plants::rest::{RestPoint, RestSolver};

use crate::design::Refusal;

/// Errors, in scales of the states and controls: one that ends the search for a better fit, one that is not worth a
/// costlier kind of fit, and the largest that leaves a run well within the 1 % that settling allows.
pub(super) const GOAL: f64 = 1e-4;
/// The longest step from one solved place to the next, in half-ranges.
const STRIDE: f64 = 0.4;
/// A set-point is out of reach if a limit keeps a state this many scales from where it would rest.
const MISSED: f64 = 0.1;
/// Above this many terms, a sum runs faster as a layer.
const DENSE_TERMS: usize = 12;

/// A solved rest point, at references scaled to [−1, 1].
pub(super) struct Sample {
    pub place: Vec<f64>,
    pub rest: RestPoint,
}

pub(super) struct Survey<'a> {
    pub problem: &'a Problem,
    pub solver: &'a mut RestSolver,
    /// The scales of the states, then of the controls.
    pub scales: &'a [f64],
    /// The first is at the middle.
    pub samples: Vec<Sample>,
    pub rng: Stream,
}

/// The states, then the controls.
pub(super) fn joined(rest: &RestPoint) -> Vec<f64> {
    [&rest.state[..], &rest.control].concat()
}

impl<'a> Survey<'a> {
    pub fn new(problem: &'a Problem, solver: &'a mut RestSolver, scales: &'a [f64], middle: &RestPoint) -> Self {
        let samples = vec![Sample { place: vec![0.0; problem.references.len()], rest: middle.clone() }];
        Self { problem, solver, scales, samples, rng: random::stream(0, 2) }
    }

    /// Visits random places until there are `count` samples. They lie denser toward the ends, where fits stray.
    pub fn fill(&mut self, count: usize) -> Result<(), Refusal> {
        while self.samples.len() < count {
            let place =
                self.problem.references.iter().map(|_| random::uniform(&mut self.rng, -FRAC_PI_2, FRAC_PI_2).sin());
            let place = place.collect();
            self.visit(place)?;
        }
        Ok(())
    }

    /// A map with its largest error at the samples.
    pub fn judged(&self, tape: Tape) -> Fit {
        (self.samples.iter().map(|sample| self.error(&tape, sample)).fold(0.0, f64::max), tape)
    }

    /// `origin + Σ coefficient(output, term) terms[term]`, without the coefficients that are only rounding noise.
    pub fn combined<'g>(
        &self,
        graph: &'g Graph,
        terms: &[Var<'g>],
        origin: &[f64],
        coefficient: impl Fn(usize, usize) -> f64,
    ) -> Vec<Var<'g>> {
        let kept =
            |output: usize, term| Some(coefficient(output, term)).filter(|c| c.abs() > 1e-8 * self.scales[output]);
        let kept = |output, term| kept(output, term).unwrap_or(0.0);
        if terms.len() > DENSE_TERMS {
            let layer = Layer::from_fn((origin.len(), terms.len()), Activation::Linear, kept, |output| origin[output]);
            return Var::dense(&Arc::new(layer), terms);
        }
        let sum = |output| graph.sum(terms.iter().enumerate().map(|(term, &value)| value * kept(output, term)));
        (0..origin.len()).map(|output| sum(output) + origin[output]).collect()
    }

    pub fn placed<'g>(&self, references: &[Var<'g>]) -> Vec<Var<'g>> {
        let ranges = self.problem.references.iter().map(|reference| reference.range);
        references.iter().zip(ranges).map(|(&value, range)| range.scaled(value)).collect()
    }

    pub fn references(&self, place: &[f64]) -> Vec<f64> {
        let ranges = self.problem.references.iter().map(|reference| reference.range);
        place.iter().zip(ranges).map(|(place, range)| range.middle() + place * range.scale()).collect()
    }

    fn error(&self, tape: &Tape, sample: &Sample) -> f64 {
        let fitted = tape.evaluate(&self.references(&sample.place));
        let gaps = fitted.into_iter().zip(joined(&sample.rest)).zip(self.scales);
        gaps.map(|((fitted, exact), scale)| (fitted - exact).abs() / scale).fold(0.0, f64::max)
    }

    /// Solves at a new place, in short steps from the nearest known one, so as to stay on the same branch.
    pub fn visit(&mut self, mut place: Vec<f64>) -> Result<&Sample, Refusal> {
        // A range of one point has a scale but no width. A sliver of width keeps the fit well posed.
        let points = self.problem.references.iter().map(|reference| reference.range.radius() == 0.0);
        place.iter_mut().zip(points).filter(|(_, point)| *point).for_each(|(place, _)| *place *= 1e-2);
        let distance =
            |sample: &Sample| sample.place.iter().zip(&place).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        let nearest =
            self.samples.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(&self.samples[0]);
        let (steps, from, mut rest) =
            ((distance(nearest) / STRIDE).ceil(), nearest.place.clone(), nearest.rest.clone());
        for step in 1..=steps as usize {
            let between: Vec<f64> = from.iter().zip(&place).map(|(a, b)| a + (b - a) * step as f64 / steps).collect();
            let references = self.references(&between);
            let found = self.solver.follow(&references, &rest);
            rest = match found.or_else(|_| self.solver.search(&references).map(|(rest, _)| rest)) {
                Ok(rest) => rest,
                // References on the move need not be able to rest anywhere.
                Err(_) if self.problem.has_moving_references() => rest,
                Err(cause) => return Err(Refusal::NoRestAt { references: self.describe(&references, false), cause }),
            };
        }
        self.refuse_if_out_of_reach(&self.references(&place), &rest)?;
        self.samples.push(Sample { place, rest });
        Ok(&self.samples[self.samples.len() - 1])
    }

    /// Refuses a set-point where a control's limit keeps the states that the cost reads far from their best.
    fn refuse_if_out_of_reach(&self, references: &[f64], rest: &RestPoint) -> Result<(), Refusal> {
        let (problem, states) = (self.problem, self.problem.states.len());
        let pressed = |&control: &usize| {
            let (limits, value) = (problem.controls[control].limits, rest.control[control]);
            (value - limits.low).min(limits.high - value) < 1e-6 * self.scales[states + control]
        };
        if problem.has_moving_references() || !(0..rest.control.len()).any(|control| pressed(&control)) {
            return Ok(());
        }
        let (described, cost) = (self.describe(references, true), problem.cost());
        let Ok(wished) = self.solver.loosened(true).follow(references, rest) else { return Ok(()) };
        let missed = |state: usize| (wished.state[state] - rest.state[state]).abs() > MISSED * self.scales[state];
        let short =
            (0..rest.control.len()).filter(pressed).find(|&j| !problem.controls[j].limits.contains(wished.control[j]));
        let matters = !described.is_empty() && (0..states).any(|state| missed(state) && cost.depends_on([0], state));
        match short {
            Some(j) if matters => {
                let control = problem.controls[j].name.clone();
                Err(Refusal::OutOfReach { references: described, control, needed: wished.control[j] })
            }
            _ => Ok(()),
        }
    }

    /// The references with their values, or only those that the cost reads.
    fn describe(&self, values: &[f64], set_points_only: bool) -> String {
        let (cost, first) = (self.problem.cost(), self.problem.states.len() + self.problem.controls.len());
        let listed = (0..values.len()).filter(|index| !set_points_only || cost.depends_on([0], first + index));
        let entries =
            listed.map(|index| format!("`{}` = {}", self.problem.references[index].name, values[index] as f32));
        entries.collect::<Vec<_>>().join(", ")
    }
}

/// A candidate map, and its largest error.
pub(super) type Fit = (f64, Tape);
