//! What is true of the model and still alarming.

use costate_autodiff::{LANES, Lanes, Machine, Number, Pack};
use costate_controllers::closed_loop::Conditions;
use costate_judge::numerals::{percent, range, short};
use costate_judge::{Case, Findings, Named, Trial, starts_of};
use costate_plants::{Interval, Limit, Measurement, State, StateKind};

use crate::margins::chatter;

/// Shares that are worth a caution: of a table's width beyond its edge, of a span from rest, and of a command's range.
const BEYOND: f64 = 0.01;
const OFFSET: f64 = 0.1;
const CHATTER: f64 = 0.1;

/// A sentence for each caution. `offsets` are those at rest.
pub fn cautions(trial: &Trial<'_>, found: &Findings, offsets: &[Named<f64>]) -> Vec<String> {
    let (design, problem) = (trial.design, trial.design.problem());
    let mut cautions = beyond_tables(trial, found);
    cautions.extend(unwrapped_counters(trial));
    for Named { name, value } in offsets {
        let index = problem.states.iter().position(|state| state.name == *name).expect("offsets are those of states");
        let weighed = trial.rule.goal.weighs(index) && problem.states[index].tolerance.is_none();
        if weighed && value.abs() > OFFSET * design.spans()[index] && found.is_clean() {
            let cure = if problem.offset_free { "" } else { " `offset_free = true` takes such offsets away." };
            cautions.push(format!("`{name}` comes to rest up to {} from its goal.{cure}", short(value.abs())));
        }
    }
    if trial.system.is_noisy() && !trial.system.is_random() && found.is_clean() {
        let starts = starts_of(found.runs.iter().take(LANES).map(|(case, _)| case));
        let quiet: Conditions = trial.quiet().conditions;
        let (control, share) = chatter(trial, &starts, [trial.conditions, quiet]);
        if share > CHATTER {
            let (name, share) = (&problem.controls[control].name, percent(share));
            cautions.push(format!(
                "Sensor noise shakes `{name}` by {share} of its range (RMS). A cost on `change({name})` calms it."
            ));
        }
    }
    cautions
}

/// Sensors of a state that grows without end at some rest point, which do not wrap.
fn unwrapped_counters(trial: &Trial<'_>) -> Vec<String> {
    let (design, problem) = (trial.design, trial.design.problem());
    let moves = |reference: &Vec<f64>| {
        let (state, control) = design.mapped_rest(0.0, reference);
        design.sampled().change.evaluate(&problem.point(&state, &control, reference))
    };
    let moves: Vec<_> = problem.outer_references().iter().map(moves).collect();
    let caution = |(index, state): (usize, &State)| {
        let pace = moves.iter().map(|it| it[index].abs()).fold(0.0, f64::max);
        let grows =
            state.free && !state.angle && state.kind == StateKind::Named && pace > 1e-6 * design.scales()[index];
        // A reading is in proportion to the state if it still changes far out, directly or through its delay line.
        let reading = |sensor: &Measurement, at: f64| {
            let (reference, (mut state, control)) =
                (problem.middle_references(), design.mapped_rest(0.0, &problem.middle_references()));
            state[index] = at * design.scales()[index];
            sensor.value.evaluate(&problem.point(
                &problem.with_history(&state, &control, &reference),
                &control,
                &reference,
            ))[0]
        };
        let counts = |it: &&Measurement| {
            it.wraps.is_none()
                && (reading(it, 1e6) - reading(it, 0.0)).abs() > 1e4 * (reading(it, 1.0) - reading(it, 0.0)).abs()
        };
        let sensor = problem.measurements.iter().filter(|_| grows).find(counts)?;
        Some(format!(
            "`{}` grows without end, and after a time of {} single precision rounds `{}` by a hundredth of its change in \
             a step. Give it modulo some period, and state that as `wraps`.",
            state.name,
            short(0.01 * problem.dt / f64::from(f32::EPSILON)),
            sensor.name
        ))
    };
    problem.states.iter().enumerate().filter_map(caution).collect()
}

/// Where the runs that go farthest in each state leave a table.
fn beyond_tables(trial: &Trial<'_>, found: &Findings) -> Vec<String> {
    let problem = trial.design.problem();
    let settled = || found.runs.iter().filter(|(_, outcome)| outcome.unsettled.is_none());
    let mut cases: Vec<Case> = settled().take(LANES).map(|(case, _)| case.clone()).collect();
    if problem.domains.is_empty() || cases.is_empty() {
        return Vec::new();
    }
    for state in 0..problem.states.len() {
        let lowest = settled().min_by(|a, b| a.1.visited[state].low.total_cmp(&b.1.visited[state].low));
        let highest = settled().max_by(|a, b| a.1.visited[state].high.total_cmp(&b.1.visited[state].high));
        cases.extend(lowest.into_iter().chain(highest).map(|(case, _)| case.clone()));
    }
    let arguments = problem
        .shape()
        .trace(|graph, at| problem.domains.iter().map(|it| graph.call(&it.value, &at.groups())[0]).collect());
    let mut machine = Machine::<Lanes<f64>>::new(&arguments);
    let mut reached = vec![[f64::INFINITY, f64::NEG_INFINITY].map(Lanes::<f64>::splat); problem.domains.len()];
    for cases in cases.chunks(LANES) {
        trial.replay(cases, |block| {
            for ([low, high], &value) in reached.iter_mut().zip(machine.run(&block.signals().groups())) {
                (*low, *high) = (low.min(value), high.max(value));
            }
        });
    }
    let caution = |(Limit { name, bounds, .. }, [low, high]): (&Limit, [Lanes<f64>; 2])| {
        let reached =
            Interval::new(low.0.into_iter().fold(f64::MAX, f64::min), high.0.into_iter().fold(f64::MIN, f64::max));
        let beyond = (bounds.low - reached.low).max(reached.high - bounds.high) > 2.0 * BEYOND * bounds.radius();
        beyond.then(|| {
            format!(
                "{name} spans {}, but the table ends at {}. Beyond that the model is only a straight line: extend \
                 the table, or limit its argument.",
                range(reached),
                range(*bounds)
            )
        })
    };
    problem.domains.iter().zip(reached).filter_map(caution).collect()
}
