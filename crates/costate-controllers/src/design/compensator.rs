//! Friction compensation: the command that cancels dry friction, so that a law meets a plant that does not stick.
//!
//! The rest point and the LQR are those of the plant without friction. A controller adds what balances the friction of
//! the motion that its law intends. Within a dead zone around rest it lets go instead, and friction holds the plant:
//! otherwise a little too much compensation would make the loop hunt.

use costate_autodiff::{Lanes, Machine, Number, Pack, Tape, Var, random};
use costate_plants::rest::RestSolver;
use costate_plants::symbolic::{dot, without_slope};
use costate_plants::{Friction, Limit, Local, Problem, Sampled};
use nalgebra::{DMatrix, DVector};

use super::enlarged::{Enlarged, offset};
use super::{Linearised, Refusal, Source};

type Matrix = DMatrix<f64>;

/// The tolerance of a state that names none, in its scale.
const TOLERANCE: f64 = 1e-2;
/// The widest dead zone, in tolerances, and how often it is halved in the search for one in which friction holds.
const DEAD_ZONE: f64 = 0.5;
const HALVINGS: i32 = 6;
/// Beside a command, a state may shift by this share of itself at the same price.
const RELUCTANCE: f64 = 1e-4;
/// The most by which compensation exceeds that at rest, where the actuator loses its hold on the slip.
const MOST_STRENGTH: f64 = 3.0;
/// The binary places kept of a value without a slope, which half precision can hold.
const PLACES: u32 = 14;

/// The terms of friction whose slip is zero at some rest point, or changes its sign between two.
///
/// The others are plain forces at rest, which the rest point accounts for.
pub(super) fn sticking(problem: &Problem, limits: &[Limit]) -> Option<Friction> {
    let friction = Friction::of(problem)?;
    let mut solver = RestSolver::new(&friction.removed_from(problem), limits);
    let slips_at = |reference: &Vec<f64>| {
        let (rest, _) = solver.search(reference).ok()?;
        Some(friction.slips.evaluate(&problem.point(&rest.state, &rest.control, reference)))
    };
    let slips: Vec<_> = problem.outer_references().iter().filter_map(slips_at).collect();
    let scales: Vec<f64> = problem.states.iter().map(|state| state.start.scale()).collect();
    let middle: Vec<f64> = problem.ranges().iter().map(|range| range.middle()).collect();
    let tolerances = slip_tolerances(&friction, &middle, &tolerances(problem, &scales));
    let slides = |term: usize, way: f64| slips.iter().all(|slips| slips[term] * way > tolerances[term]);
    friction.retained(problem, |term| slips.is_empty() || !(slides(term, 1.0) || slides(term, -1.0)))
}

fn tolerances(problem: &Problem, scales: &[f64]) -> DVector<f64> {
    DVector::from_fn(scales.len(), |index, _| problem.states[index].tolerance.unwrap_or(TOLERANCE * scales[index]))
}

fn slip_tolerances(friction: &Friction, point: &[f64], of_states: &DVector<f64>) -> DVector<f64> {
    Local::new(&friction.slips, of_states.len()).jacobian(point).abs() * of_states
}

/// From the errors, the commands that a law asks for and the references, to those commands with friction cancelled.
pub(super) fn compensator(
    plant: &Enlarged,
    friction: &Friction,
    linearised: &Linearised,
    scales: &[f64],
) -> Result<Tape, Refusal> {
    let (problem, frame, layout) = (&plant.problem, &plant.frame, plant.layout());
    let (states, terms, frictionless) = (problem.states.len(), friction.terms(), friction.removed_from(problem));
    let step = Sampled::new(&frictionless)?.step;
    let (state, control) = frame.mapped_rest(0.0, &problem.middle_references());
    let point = problem.point(&state, &control, &problem.middle_references());
    let tolerances = tolerances(problem, scales);
    let slip_tolerances = slip_tolerances(friction, &point, &tolerances);

    // Friction may be balanced through a state, as by a motor's current. The law must not take that for an error.
    let balance = balance(plant, friction, linearised, &point);
    refuse_jammed(problem, &control, &balance)?;
    let shift = Matrix::from_fn(layout.errors, terms, |index, term| {
        let coordinate = &frame.coordinates[index];
        match coordinate.source {
            Source::State(state) => balance[(state, term)] / coordinate.unit,
            Source::Command { control, .. } => balance[(states + control, term)] / coordinate.unit,
        }
    });
    let reaction = linearised.law.columns(0, layout.errors) * &shift;
    let push =
        Matrix::from_fn(layout.controls, terms, |j, term| balance[(states + j, term)] / frame.reach[j]) - &reaction;
    let strengths = strengths(problem, friction, &balance);
    // Friction itself ends a slip, and the force that balanced it dies away. The other states must be in the zone.
    let is_placed = |&state: &usize| {
        !problem.states[state].free && balance.row(state).amax() == 0.0 && !friction.slips.depends_on(0..terms, state)
    };
    let placed: Vec<usize> = (0..states).filter(is_placed).collect();
    let dead_zone = dead_zone(plant, &point, &placed, &tolerances);

    Ok(Tape::trace(layout.errors + layout.controls + layout.references, |graph, inputs| {
        let (errors, (asked, reference)) =
            (&inputs[..layout.errors], inputs[layout.errors..].split_at(layout.controls));
        let plus = |base: &[_], matrix: &Matrix, shares: &[_]| -> Vec<_> {
            let row = |index: usize| graph.constants(matrix.row(index).transpose().as_slice());
            (0..base.len()).map(|index| base[index] + dot(&row(index), shares)).collect()
        };
        let (rest, holding) = frame.at_rest(errors[0], reference);
        let now = frame.situation(errors, &rest);
        let last: Vec<_> = now.past.iter().zip(&holding).map(|(past, held)| *past.first().unwrap_or(held)).collect();
        let at = problem.point(&now.state, &last, reference);
        let (slips, strengths) = (graph.call(&friction.slips, &[&at]), graph.call(&strengths, &[&at]));

        // Where the slips would be a step later, without friction and without what now balances it.
        let present = friction.shares(&at, graph.constant(problem.dt));
        let undone: Vec<_> = present.iter().zip(&strengths).map(|(&share, &strength)| -share * strength).collect();
        let state = frame.situation(&plus(errors, &shift, &undone), &rest).state;
        let command = offset(&holding, &plus(asked, &reaction, &undone), &frame.reach);
        let command: Vec<_> = command.iter().zip(&problem.controls).map(|(&u, own)| own.limits.clip(u)).collect();
        let mut next = graph.call(&step, &[&problem.point(&state, &command, reference)]);
        let next_reference = next.split_off(states);
        let intended = graph.call(&friction.slips, &[&problem.point(&next, &command, &next_reference)]);

        let share = |k: usize| without_slope(mean_sign(slips[k], intended[k]) * strengths[k], PLACES);
        let compensated = plus(asked, &push, &(0..terms).map(share).collect::<Vec<_>>());
        let Some(dead_zone) = dead_zone else { return compensated };

        let resting_slips = graph.call(&friction.slips, &[&problem.point(&rest.state, &holding, reference)]);
        let offsets = placed.iter().map(|&state| (now.state[state] - rest.state[state]) / tolerances[state]);
        let [resting_slips, slips] = [resting_slips, slips]
            .map(|slips| slips.into_iter().zip(&slip_tolerances).map(|(slip, &unit)| slip / unit));
        let distance = offsets.chain(resting_slips).map(Var::abs).fold(graph.constant(0.0), Var::max);
        let speed = slips.map(Var::abs).fold(graph.constant(0.0), Var::max);
        // Letting go leaves the law's slope, so the loop is linearised as it moves and not as it sticks.
        let within = |asked| speed.if_less(graph.constant(1.0), asked - without_slope(asked, PLACES), asked);
        let choose = |(&asked, outside)| distance.if_less(graph.constant(dead_zone), within(asked), outside);
        asked.iter().zip(compensated).map(choose).collect()
    }))
}

/// Refuses friction that the controls act on directly, and that none of them can overcome at rest in either direction.
fn refuse_jammed(problem: &Problem, holding: &[f64], balance: &Matrix) -> Result<(), Refusal> {
    let states = problem.states.len();
    for needs in balance.column_iter().filter(|needs| needs.rows(0, states).amax() == 0.0) {
        let mut used = (0..holding.len()).map(|j| (j, needs[states + j].abs())).filter(|&(_, needed)| needed > 0.0);
        let falls_short = |(j, needed): (usize, f64)| {
            let limits = problem.controls[j].limits;
            holding[j] + needed >= limits.high && holding[j] - needed <= limits.low
        };
        if used.clone().all(falls_short)
            && let Some((j, needed)) = used.next()
        {
            return Err(Refusal::Jammed { control: problem.controls[j].name.clone(), needed });
        }
    }
    Ok(())
}

/// The widest zone around `rest`, in tolerances, from whose corners the plant stays within those with no feedback.
///
/// There is none where something still has to be balanced, like a pole on a cart that sticks, or to be followed.
fn dead_zone(plant: &Enlarged, rest: &[f64], placed: &[usize], tolerances: &DVector<f64>) -> Option<f64> {
    let (problem, mut step, mut rng) = (&plant.problem, Machine::new(&plant.sampled.step), random::stream(0, 10));
    let holds = |&zone: &f64| {
        let mut signals: Vec<Lanes<f64>> = rest.iter().map(|&value| Lanes::splat(value)).collect();
        for &state in placed {
            let sides = Lanes::from_fn(|_| random::normal(&mut rng).sign());
            signals[state] = signals[state] + sides * (zone * tolerances[state]);
        }
        (0..problem.horizon).all(|_| {
            signals = [&step.run(&[&signals])[..tolerances.len()], &signals[tolerances.len()..]].concat();
            let is_near =
                |state: usize| signals[state].0.iter().all(|value| (value - rest[state]).abs() <= tolerances[state]);
            (0..tolerances.len()).all(|state| problem.states[state].free || is_near(state))
        })
    };
    let zones = (0..=HALVINGS).map(|halvings| DEAD_ZONE * 0.5_f64.powi(halvings));
    zones.filter(|_| !problem.has_moving_references()).find(holds)
}

/// The mean sign of a value that moves steadily from `first` to `last`.
fn mean_sign<'g>(first: Var<'g>, last: Var<'g>) -> Var<'g> {
    let (zero, way) = (first.constant(0.0), first.abs() + last.abs());
    zero.if_less(way, (first + last) / way, zero)
}

/// Per term, the steady change of the states and then of the controls that balances a share of one at rest.
///
/// Controls go first. Where they do not act on the slip, the states whose errors cost least carry the force.
fn balance(plant: &Enlarged, friction: &Friction, linearised: &Linearised, point: &[f64]) -> Matrix {
    let (problem, frame) = (&plant.problem, &plant.frame);
    let (states, unknowns) = (problem.states.len(), problem.states.len() + problem.controls.len());
    let (mut units, mut leeways) = ([vec![0.0; states], frame.reach.clone()].concat(), vec![1.0; unknowns]);
    let dearest = linearised.costate.columns(0, frame.coordinates.len()).diagonal().max();
    for (index, coordinate) in frame.coordinates.iter().enumerate().filter(|(_, coordinate)| !coordinate.free) {
        if let Source::State(state) = coordinate.source {
            let price = (linearised.costate[(index, index)] / dearest).max(RELUCTANCE);
            (units[state], leeways[state]) = (coordinate.unit, RELUCTANCE / price.sqrt());
        }
    }
    let point = [point, &vec![0.0; friction.terms()]].concat();
    let mut slopes = Local::new(&friction.equations, point.len()).jacobian(&point).rows(0, states).into_owned();
    for (mut row, &unit) in slopes.row_iter_mut().zip(&units) {
        row *= if unit > 0.0 { problem.dt / unit } else { 0.0 };
    }
    let forces = slopes.columns(point.len() - friction.terms(), friction.terms());
    let effects = Matrix::from_fn(states, unknowns, |row, at| slopes[(row, at)] * units[at] * leeways[at]);
    let negligible = 1e-12 * effects.amax();
    let solved = effects.try_svd(true, true, f64::EPSILON, 1_000).and_then(|svd| svd.solve(&-forces, negligible).ok());
    let mut balance = solved.unwrap_or(Matrix::zeros(unknowns, friction.terms()));
    for mut column in balance.column_iter_mut() {
        column.iter_mut().zip(&leeways).for_each(|(entry, leeway)| *entry *= leeway);
        let noise = RELUCTANCE * column.amax();
        column.iter_mut().zip(&units).for_each(|(entry, unit)| *entry *= if entry.abs() > noise { *unit } else { 0.0 });
    }
    balance
}

/// From the signals to how many times its `balance` each term needs there, as friction varies with load and speed.
fn strengths(problem: &Problem, friction: &Friction, balance: &Matrix) -> Tape {
    let terms = friction.terms();
    Tape::trace(problem.shape().inputs(), |graph, at| {
        let rates = graph.call(&friction.rates, &[at]);
        let strength = |term: usize| {
            let direction = graph.constants(balance.column(term).as_slice());
            let effect = dot(&graph.gradient(rates[term], &at[..direction.len()]), &direction);
            let needed = (-rates[terms + term * (terms + 1)] / effect).finite_or(graph.constant(0.0));
            needed.clamp(graph.constant(0.0), graph.constant(MOST_STRENGTH))
        };
        (0..terms).map(strength).collect()
    })
}
