//! A look far enough ahead to keep a limit that cannot be kept from one step to the next.
//!
//! A command is let through only if, after it, full braking would still keep the limit, whatever the references do.
//! That braking is the *backup* of a backup control barrier function (Gurriet and others, 2018).

use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Tape, Var, random};
use costate_plants::rest::RestPoint;
use costate_plants::{Control, Interval, Limit, Local, Parameter, Problem, Reference, Sampled, Signals};

use super::limits::{FILTER_MARGIN, Influence};
use super::limits::{Guard, foresight};
use costate_plants::rest::RestSolver;

/// The most operations in one look ahead, and the most steps.
const MOST_OPERATIONS: usize = 6_000;
const MOST_STEPS: usize = 48;
/// The steps after which the controls' and the references' effects on the value are compared, to find their signs.
const PROBE: usize = 3;
/// The share of the braking that is not counted on. It makes up for what the look ahead does not reach.
const RESERVE: f64 = 0.1;
/// Packs of points from which the time to turn back is surveyed.
const PACKS: usize = 16;

/// One end of a limit, with the braking that keeps it.
#[derive(Clone, Debug)]
pub(super) struct Shield {
    /// The limit, with its other end gone.
    pub guard: Guard,
    /// The commands that brake hardest.
    pub backup: Vec<f64>,
    /// From the signals and a drift per state to the value nearest the limit, in this step and the braking after it.
    pub nearest: Tape,
    /// The parameters that it expects: each uncertain one where it weakens the braking most.
    pub weakest: Vec<f64>,
}

/// Full braking under the worst references and parameters.
struct Braking<'a> {
    problem: &'a Problem,
    sampled: &'a Sampled,
    limit: &'a Limit,
    /// One toward an upper end, and minus one toward a lower.
    outward: f64,
    backup: Vec<f64>,
    /// The backup, less its reserve.
    counted: Vec<f64>,
    /// Per reference, where it does most harm, if it can change and does any.
    worst: Vec<Option<f64>>,
    /// See [`Shield::weakest`].
    weakest: Vec<f64>,
}

impl Shield {
    /// For the `upper` or the lower end of a guard. Nothing, if the actuators have unequal delays, or braking takes
    /// too long to work out at every step.
    pub fn new(problem: &Problem, sampled: &Sampled, guard: &Guard, upper: bool, rest: &RestPoint) -> Option<Self> {
        let prompt = |control: &Control| control.delay == foresight(problem);
        let braking = problem
            .controls
            .iter()
            .all(prompt)
            .then(|| Braking::new(problem, sampled, &guard.limit, upper, rest))??;
        let (shape, steps) = (problem.shape(), braking.steps(rest)?);
        let nearest = Tape::trace(shape.inputs() + shape.states, |graph, inputs| {
            let (at, drift) = (shape.split(&inputs[..shape.inputs()]), &inputs[shape.inputs()..]);
            let course = braking.course(at, drift, steps);
            let onward = onward([course[steps - 2][1], course[steps - 1][1]], steps);
            let peak = course.iter().fold(onward, |peak, &[farthest, _]| peak.max(farthest));
            vec![
                (peak + graph.sum(course.iter().map(|&[_, last]| last)) * 0.0).finite_or(graph.constant(1e30))
                    * braking.outward,
            ]
        });
        let mut guard = guard.clone();
        *if upper { &mut guard.limit.bounds.low } else { &mut guard.limit.bounds.high } =
            -braking.outward * f64::INFINITY;
        Some(Self { guard, backup: braking.backup, nearest, weakest: braking.weakest })
    }

    /// What it asks of a rest point.
    pub fn at_rest(&self, problem: &Problem) -> Limit {
        let value = problem.shape().trace(|graph, at| {
            graph.call(&self.nearest, &[&at.groups().concat(), &graph.constants(&vec![0.0; at.state.len()])])
        });
        Limit { value, ..self.guard.narrowed() }
    }
}

impl<'a> Braking<'a> {
    fn new(
        problem: &'a Problem,
        sampled: &'a Sampled,
        limit: &'a Limit,
        upper: bool,
        rest: &RestPoint,
    ) -> Option<Self> {
        let (shape, outward) = (problem.shape(), if upper { 1.0 } else { -1.0 });
        let later = shape.trace(|graph, at| {
            let step = |state: Vec<_>, _| {
                graph.call(&sampled.step, &Signals { state: &state, ..at }.groups())[..shape.states].to_vec()
            };
            let state = (0..PROBE).fold(at.state.to_vec(), step);
            vec![graph.call(&limit.value, &Signals { state: &state, ..at }.groups())[0] * outward]
        });
        let point = problem.point(&rest.state, &rest.control, &problem.middle_references());
        let mut later = Local::new(&later, shape.inputs());
        let slopes = later.jacobian(&point);
        let toward = |slope: f64, range: Interval| {
            (slope.abs() > 0.0).then_some(if slope > 0.0 { range.high } else { range.low })
        };
        let brake = |(index, control): (usize, &Control)| {
            toward(-slopes[shape.states + index], control.limits.in_single_precision()).unwrap_or(rest.control[index])
        };
        let harm = |(index, reference): (usize, &Reference)| {
            toward(slopes[shape.states + shape.controls + index], reference.range).filter(|_| reference.may_change())
        };
        let backup: Vec<f64> = problem.controls.iter().enumerate().map(brake).collect();
        let counted = backup.iter().zip(&rest.control).map(|(full, rest)| full - RESERVE * (full - rest)).collect();
        let worst = problem.references.iter().enumerate().map(harm).collect();
        let braked = later.jacobian(&problem.point(&rest.state, &backup, &problem.middle_references()));
        let weaken = |(parameter, &slope): (&Parameter, &f64)| {
            parameter.range.and_then(|range| toward(slope, range)).unwrap_or(parameter.value)
        };
        let weakest = problem.parameters.iter().zip(shape.split(braked.as_slice()).parameter).map(weaken).collect();
        (backup.iter().all(|it| it.is_finite()) && backup != rest.control).then_some(Self {
            problem,
            sampled,
            limit,
            outward,
            backup,
            counted,
            worst,
            weakest,
        })
    }

    /// For the step from `at` and for those of the braking: how far out the value goes in each, and where it ends.
    fn course<'g>(&self, at: Signals<'_, Var<'g>>, drift: &[Var<'g>], steps: usize) -> Vec<[Var<'g>; 2]> {
        let (graph, problem) = (at.state[0].graph(), self.problem);
        let (mut state, mut control, mut reference) = (at.state.to_vec(), at.control.to_vec(), at.reference.to_vec());
        let parameter = graph.constants(&self.weakest);
        let step = |_| {
            let now = Signals { state: &state, control: &control, reference: &reference, parameter: &parameter, ..at };
            let (excursion, mut next) =
                (self.sampled.excursion(self.limit, now, drift), graph.call(&self.sampled.step, &now.groups()));
            reference = next.split_off(drift.len());
            state = next.into_iter().zip(drift).map(|(next, &drift)| next + drift).collect();
            for ((value, &counted), own) in control.iter_mut().zip(&self.counted).zip(&problem.controls) {
                *value = slewed(*value, counted, own.rate.map(|rate| (1.0 - RESERVE) * rate * problem.dt));
            }
            for ((value, worst), own) in reference.iter_mut().zip(&self.worst).zip(&problem.references) {
                *value = worst.map_or(*value, |worst| slewed(*value, worst, own.rate.map(|rate| rate * problem.dt)));
            }
            [excursion.extremes[usize::from(self.outward > 0.0)], excursion.last].map(|value| value * self.outward)
        };
        (0..steps).map(step).collect()
    }

    /// The steps within which nearly all runs have turned back or crossed the limit, from between the starts and rest.
    fn steps(&self, rest: &RestPoint) -> Option<usize> {
        let (problem, mut rng) = (self.problem, random::stream(0, 3));
        let most =
            Some((MOST_OPERATIONS / self.sampled.path_operations()).min(MOST_STEPS)).filter(|&most| most > PROBE)?;
        let course = problem.shape().trace(|graph, at| {
            self.course(at, &graph.constants(&vec![0.0; at.state.len()]), most).iter().map(|step| step[0]).collect()
        });
        let (mut ranges, mut machine) = (problem.ranges(), Machine::<Lanes<f64>>::new(&course));
        for ((range, state), &rest) in ranges.iter_mut().zip(&problem.states).zip(&rest.state) {
            let (low, high) = (range.low.min(rest), range.high.max(rest));
            *range = Interval::new(state.limits.low.finite_or(low), state.limits.high.finite_or(high));
        }
        let (end, mut turns) = (
            self.outward * [self.limit.bounds.low, self.limit.bounds.high][usize::from(self.outward > 0.0)],
            Vec::new(),
        );
        for _ in 0..PACKS {
            let point: Vec<_> = ranges.iter().map(|range| Lanes::from_fn(|_| range.draw(&mut rng))).collect();
            let course = machine.run(&[&point]);
            let decided = |lane: usize| {
                let values: Vec<f64> = course.iter().map(|it| it.lane(lane)).collect();
                let peak = (0..most).max_by(|&a, &b| values[a].total_cmp(&values[b]))?;
                // One that creeps on to the end, far from the limit, says nothing.
                let harmless = peak + 1 == most && onward([values[most - 2], values[peak]], most) <= end;
                values.iter().position(|&value| value > end).or((!harmless).then_some(peak))
            };
            turns.extend((0..LANES).filter_map(decided));
        }
        turns.sort_unstable();
        (turns.get(turns.len() * 9 / 10)? + 3 <= most).then(|| (turns[turns.len() - 1] + 3).min(most))
    }
}

/// A value one step later, on its way to `target` by at most `stride` a step.
fn slewed(value: Var<'_>, target: f64, stride: Option<f64>) -> Var<'_> {
    let target = value.constant(target);
    stride.map_or(target, |stride| target.clamp(value - stride, value + stride))
}

/// Where a value is taken to go that has not turned back after so many steps, from its last two.
fn onward<N: Number>([before, last]: [N; 2], steps: usize) -> N {
    last + (last - before) * (4 * steps) as f64
}

/// Shields for the limits on which the plant would rest, although a change of reference pushes it across them sooner
/// than any command can answer. It has to rest far enough away for that answer to come in time.
pub(super) fn anticipating(
    problem: &Problem,
    sampled: &Sampled,
    guards: &mut [Guard],
    solver: &mut RestSolver,
    middle: &RestPoint,
) -> Vec<Shield> {
    let (shape, mut shields) = (problem.shape(), Vec::new());
    let mut disturbances = (shape.states + shape.controls..).zip(&problem.references).filter(|(_, it)| it.may_change());
    if !disturbances.any(|(input, _)| problem.dynamics.equations.depends_on(0..shape.states, input)) {
        return shields;
    }
    for guard in guards.iter_mut().filter(|guard| guard.influence == Influence::Late) {
        let at_rest = |reference: Vec<f64>| {
            let rest = solver.follow(&reference, middle).ok()?;
            Some(problem.point(&rest.state, &rest.control, &reference))
        };
        let (rests, kept) =
            (problem.outer_references().into_iter().filter_map(at_rest).collect::<Vec<_>>(), guard.narrowed().bounds);
        for (end, upper) in [(kept.low, false), (kept.high, true)] {
            let resting_on =
                |point: &Vec<f64>| (guard.limit.value.evaluate(point)[0] - end).abs() < FILTER_MARGIN * guard.size;
            let shield =
                rests.iter().any(resting_on).then(|| Shield::new(problem, sampled, guard, upper, middle)).flatten();
            let crosses = |shield: &Shield| {
                let value = shield.at_rest(problem).value;
                rests.iter().any(|point| !shield.guard.limit.bounds.contains(value.evaluate(point)[0]))
            };
            if let Some(shield) = shield.filter(crosses) {
                guard.shielded = true;
                shields.push(shield);
            }
        }
    }
    shields
}
