//! The rest point as a function of the references, in a form that a controller can carry.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use costate_autodiff::{Activation, Graph, Layer, Number, Tape, Var, random};
use costate_plants::Problem;
use costate_plants::rest::{RestPoint, RestSolver};
use nalgebra::DMatrix;

use super::Refusal;

/// Errors, in scales of the states and controls, that end the search for a better fit, and that still count as exact.
const GOAL: f64 = 1e-4;
const ACCURATE: f64 = 2e-3;
const MOST_TERMS: usize = 130;
const MOST_KNOTS: usize = 160;

/// From the references to the states and controls at rest.
#[derive(Clone, Debug)]
pub(super) struct RestMap {
    pub tape: Tape,
    /// Whether it is close enough to the true rest points to hold a controller to.
    pub accurate: bool,
}

/// A solved rest point, at references scaled to [−1, 1].
struct Sample {
    place: Vec<f64>,
    rest: RestPoint,
}

struct Survey<'a> {
    problem: &'a Problem,
    solver: &'a mut RestSolver,
    /// The scales of the states, then of the controls.
    scales: &'a [f64],
    samples: Vec<Sample>,
}

impl RestMap {
    /// Solves for rest points over the references' ranges, starting from that at their middle, and fits them.
    pub fn fit(
        problem: &Problem,
        solver: &mut RestSolver,
        middle: &RestPoint,
        scales: &[f64],
    ) -> Result<Self, Refusal> {
        let count = problem.references.len();
        if count == 0 {
            return Ok(Self { tape: Tape::trace(0, |graph, _| graph.constants(&joined(middle))), accurate: true });
        }
        let samples = vec![Sample { place: vec![0.0; count], rest: middle.clone() }];
        let mut survey = Survey { problem, solver, scales, samples };
        let (mut error, mut tape) = survey.polynomial()?;
        if error > GOAL && count == 1 {
            (error, tape) = survey.broken_line()?;
        }
        Ok(Self { tape, accurate: error <= ACCURATE })
    }
}

fn joined(rest: &RestPoint) -> Vec<f64> {
    [&rest.state[..], &rest.control].concat()
}

impl Survey<'_> {
    /// The polynomial of the lowest degree that fits, and its error.
    fn polynomial(&mut self) -> Result<(f64, Tape), Refusal> {
        let (count, mut rng) = (self.problem.references.len(), random::stream(0, 2));
        for corner in 0..1_usize << count.min(4) {
            self.visit((0..count).map(|axis| if corner >> (axis % 4) & 1 == 0 { -1.0 } else { 1.0 }).collect())?;
        }
        let mut best: Option<(f64, Tape)> = None;
        for degree in [1, 2, 3, 4, 6, 8, 11] {
            let powers = powers(count, degree);
            if degree > 1 && powers.len() > MOST_TERMS {
                break;
            }
            while self.samples.len() < 3 * powers.len() + 4 {
                // Denser toward the ends, where polynomials stray.
                self.visit((0..count).map(|_| random::uniform(&mut rng, -FRAC_PI_2, FRAC_PI_2).sin()).collect())?;
            }
            let Some(tape) = self.least_squares(&powers) else { break };
            let error = self.samples.iter().map(|sample| self.error(&tape, sample)).fold(0.0, f64::max);
            best = best.filter(|(least, _)| *least <= error).or(Some((error, tape)));
            if error <= GOAL {
                break;
            }
        }
        let constant = || Tape::trace(count, |graph, _| graph.constants(&joined(&self.samples[0].rest)));
        Ok(best.unwrap_or_else(|| (f64::INFINITY, constant())))
    }

    fn least_squares(&self, powers: &[Vec<usize>]) -> Option<Tape> {
        let (origin, rows) = (joined(&self.samples[0].rest), self.samples.len());
        let bases: Vec<Vec<f64>> = self.samples.iter().map(|sample| chebyshev(&sample.place, powers)).collect();
        let values: Vec<Vec<f64>> = self.samples.iter().map(|sample| joined(&sample.rest)).collect();
        let basis = DMatrix::from_fn(rows, powers.len(), |row, term| bases[row][term]);
        let wanted = DMatrix::from_fn(rows, origin.len(), |row, output| values[row][output] - origin[output]);
        let fitted = basis.tr_mul(&basis).cholesky()?.solve(&basis.tr_mul(&wanted));
        Some(Tape::trace(self.problem.references.len(), |graph, references| {
            let terms = chebyshev(&self.placed(references), powers);
            self.combined(graph, &terms, &origin, |output, term| fitted[(term, output)])
        }))
    }

    /// For one reference: straight pieces, halved until they fit, which follows the kinks where a limit takes hold.
    fn broken_line(&mut self) -> Result<(f64, Tape), Refusal> {
        let mut knots = Vec::new();
        for step in 0..=8 {
            knots.push(self.value_at(f64::from(step) / 4.0 - 1.0)?);
        }
        let mut pieces = Vec::new();
        for pair in knots.windows(2) {
            pieces.push(self.sag(&pair[0], &pair[1])?);
        }
        let error = loop {
            let worst = (0..pieces.len()).max_by(|&a, &b| pieces[a].0.total_cmp(&pieces[b].0)).unwrap_or(0);
            // A kink can hide up to twice the error that the middle of its piece shows.
            if pieces[worst].0 <= 3.0 * GOAL || knots.len() == MOST_KNOTS {
                break 2.0 * pieces[worst].0;
            }
            knots.insert(worst + 1, pieces[worst].1.clone());
            let halves = [self.sag(&knots[worst], &knots[worst + 1])?, self.sag(&knots[worst + 1], &knots[worst + 2])?];
            pieces.splice(worst..=worst, halves);
        };
        let tape = Tape::trace(1, |graph, references| {
            let place = self.placed(references)[0];
            let share = |pair: &[Knot]| (place - pair[0].0) / (pair[1].0 - pair[0].0);
            let ramps = knots.windows(2).map(|pair| share(pair).clamp(graph.constant(0.0), graph.constant(1.0)));
            let rise = |output: usize, piece: usize| knots[piece + 1].1[output] - knots[piece].1[output];
            self.combined(graph, &ramps.collect::<Vec<_>>(), &knots[0].1, rise)
        });
        Ok((error, tape))
    }

    fn value_at(&mut self, place: f64) -> Result<Knot, Refusal> {
        Ok((place, joined(&self.visit(vec![place])?.rest)))
    }

    /// How far the middle of a piece is from the true rest point, and that point. A jump is left once it is narrow.
    fn sag(&mut self, left: &Knot, right: &Knot) -> Result<(f64, Knot), Refusal> {
        let middle = self.value_at((left.0 + right.0) / 2.0)?;
        let gap = |output: usize| (middle.1[output] - (left.1[output] + right.1[output]) / 2.0) / self.scales[output];
        let sag = (0..middle.1.len()).map(|output| gap(output).abs()).fold(0.0, f64::max);
        Ok((if right.0 - left.0 < 1e-5 { 0.0 } else { sag }, middle))
    }

    /// `origin + Σ coefficient(output, term) terms[term]`, without the coefficients that are only rounding noise.
    fn combined<'g>(
        &self,
        graph: &'g Graph,
        terms: &[Var<'g>],
        origin: &[f64],
        coefficient: impl Fn(usize, usize) -> f64,
    ) -> Vec<Var<'g>> {
        let kept =
            |output: usize, term| Some(coefficient(output, term)).filter(|c| c.abs() > 1e-8 * self.scales[output]);
        let kept = |output, term| kept(output, term).unwrap_or(0.0);
        if terms.len() > 12 {
            let layer = Layer::from_fn((origin.len(), terms.len()), Activation::Linear, kept, |output| origin[output]);
            return Var::dense(&Arc::new(layer), terms);
        }
        let sum = |output| graph.sum(terms.iter().enumerate().map(|(term, &value)| value * kept(output, term)));
        (0..origin.len()).map(|output| sum(output) + origin[output]).collect()
    }

    fn placed<'g>(&self, references: &[Var<'g>]) -> Vec<Var<'g>> {
        let ranges = self.problem.references.iter().map(|reference| reference.range);
        references.iter().zip(ranges).map(|(&value, range)| (value - range.middle()) / range.scale()).collect()
    }

    fn references(&self, place: &[f64]) -> Vec<f64> {
        let ranges = self.problem.references.iter().map(|reference| reference.range);
        place.iter().zip(ranges).map(|(place, range)| range.middle() + place * range.scale()).collect()
    }

    fn error(&self, tape: &Tape, sample: &Sample) -> f64 {
        let fitted = tape.evaluate(&self.references(&sample.place));
        let gaps = fitted.into_iter().zip(joined(&sample.rest)).zip(self.scales);
        gaps.map(|((fitted, exact), scale)| (fitted - exact).abs() / scale).fold(0.0, f64::max)
    }

    /// Solves at a new place, in short steps from the nearest known one, so as to stay on the same branch.
    fn visit(&mut self, mut place: Vec<f64>) -> Result<&Sample, Refusal> {
        // A range of one point has a scale but no width. A sliver of width keeps the fit well posed.
        let points = self.problem.references.iter().map(|reference| reference.range.radius() == 0.0);
        place.iter_mut().zip(points).filter(|(_, point)| *point).for_each(|(place, _)| *place *= 1e-2);
        let distance =
            |sample: &Sample| sample.place.iter().zip(&place).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
        let nearest =
            self.samples.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(&self.samples[0]);
        let (steps, from, mut rest) = ((distance(nearest) / 0.4).ceil(), nearest.place.clone(), nearest.rest.clone());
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
        let Ok(wished) = self.solver.without_control_limits().follow(references, rest) else { return Ok(()) };
        let missed = |state: usize| (wished.state[state] - rest.state[state]).abs() > 0.1 * self.scales[state];
        let short =
            (0..rest.control.len()).filter(pressed).find(|&j| !problem.controls[j].limits.contains(wished.control[j]));
        match short {
            Some(j)
                if !described.is_empty() && (0..states).any(|state| missed(state) && cost.depends_on([0], state)) =>
            {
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

/// A scaled reference, and the states and controls at rest there.
type Knot = (f64, Vec<f64>);

/// Every list of `count` powers whose sum is at most `degree`.
fn powers(count: usize, degree: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |lists, _| {
        let longer = |list: Vec<usize>| {
            (0..=degree - list.iter().sum::<usize>()).map(move |power| [&list[..], &[power]].concat())
        };
        lists.into_iter().flat_map(longer).collect()
    })
}

/// Products of Chebyshev polynomials. Beyond [−1, 1] only the linear terms go on growing.
fn chebyshev<N: Number>(place: &[N], powers: &[Vec<usize>]) -> Vec<N> {
    let (one, degree) = (place[0].constant(1.0), powers.iter().flatten().copied().max().unwrap_or(0));
    let series = |x: &N| {
        let mut series = vec![one, x.clamp(-one, one)];
        (2..=degree).for_each(|k| series.push(series[1] * 2.0 * series[k - 1] - series[k - 2]));
        series
    };
    let series: Vec<Vec<N>> = place.iter().map(series).collect();
    let term = |powers: &Vec<usize>| match powers.iter().position(|&power| power == 1) {
        Some(axis) if powers.iter().sum::<usize>() == 1 => place[axis],
        _ => powers.iter().zip(&series).fold(one, |product, (&power, series)| product * series[power]),
    };
    powers.iter().map(term).collect()
}
