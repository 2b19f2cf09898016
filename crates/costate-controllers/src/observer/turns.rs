//! Keeping the estimate of a state small, although the state grows without end.
//!
//! Where only a counter that wraps sees a free state, whole turns of that counter are of no account. They are taken out
//! of the estimate, so that single precision resolves it as well after a year as at the start.

use costate_autodiff::{Number, random};
use costate_plants::{Local, StateKind};

use super::model::AugmentedModel;

/// Points at which a turn is tried.
const PROBES: usize = 8;
/// A difference of this share of a scale is rounding.
const ROUNDING: f64 = 1e-6;

/// A shift of some free states that neither the other states nor any sensor can tell.
#[derive(Clone, Debug)]
pub(super) struct Turn {
    /// The state that counts the turns.
    state: usize,
    /// The shift of each state: of that one, and of its readings that are on their way.
    shift: Vec<f64>,
}

impl Turn {
    /// One for each free state that has any.
    pub fn all(model: &AugmentedModel<'_>) -> Vec<Self> {
        let problem = model.problem();
        if problem.measurements.iter().all(|sensor| sensor.wraps.is_none()) {
            return Vec::new();
        }
        let (count, point) = (problem.states.len(), model.slopes(0.0).point);
        let [motion, sight] = [&model.step, &model.sense].map(|tape| Local::new(tape, count).jacobian(&point));
        let of_state = |state: usize| {
            let mut unit = nalgebra::DVector::zeros(count);
            unit[state] = 1.0;
            for delayed in (0..count).filter(|&index| problem.states[index].kind == StateKind::Delayed) {
                unit[delayed] = (motion.row(delayed) * &unit)[0];
            }
            let seen = &sight * &unit;
            let periods = model.sensors.iter().zip(&seen).filter_map(|(it, slope)| Some(it.period? / slope.abs()));
            let turns = periods.filter(|it| it.is_finite()).map(|it| Self { state, shift: (&unit * it).data.into() });
            turns.into_iter().find(|turn| turn.goes_unnoticed(model, &point))
        };
        let is_counted = |&index: &usize| problem.states[index].free && problem.states[index].kind == StateKind::Named;
        (0..count).filter(is_counted).filter_map(of_state).collect()
    }

    fn goes_unnoticed(&self, model: &AugmentedModel<'_>, rest: &[f64]) -> bool {
        let (problem, units, mut rng) = (model.problem(), model.units(), random::stream(0, 9));
        let judged: Vec<_> =
            problem.all_limits().into_iter().map(|limit| limit.value).chain([problem.cost()]).collect();
        (0..PROBES).all(|_| {
            let mut before = rest.to_vec();
            before
                .iter_mut()
                .zip(&units)
                .for_each(|(value, unit)| *value += unit * random::uniform(&mut rng, -1.0, 1.0));
            let mut after = before.clone();
            after.iter_mut().zip(&self.shift).for_each(|(value, shift)| *value += shift);
            let change = |tape: &costate_autodiff::Tape| {
                tape.evaluate(&after).into_iter().zip(tape.evaluate(&before)).map(|(a, b)| a - b).collect::<Vec<_>>()
            };
            let moves_alike = (change(&model.step).into_iter().zip(&self.shift).zip(&units))
                .all(|((change, shift), unit)| (change - shift).abs() < ROUNDING * unit);
            let reads_alike = change(&model.sense).into_iter().zip(&model.sensors).all(|(change, sensor)| {
                let left = sensor.period.map_or(change, |period| change - (change / period).round() * period);
                left.abs() < ROUNDING * sensor.range.scale()
            });
            let value = |tape: &costate_autodiff::Tape, at: &[f64]| {
                let (state, (control, reference)) = (&at[..self.shift.len()], at.split_at(units.len()));
                let (control, reference) = (&control[state.len()..], &reference[..problem.references.len()]);
                tape.evaluate(&problem.point(state, control, reference))[0]
            };
            let judged_alike =
                |tape| (value(tape, &after) - value(tape, &before)).abs() <= ROUNDING * value(tape, &before).abs();
            moves_alike && reads_alike && judged.iter().all(judged_alike)
        })
    }

    /// Takes whole turns out of the states.
    pub fn unwind<N: Number>(&self, state: &mut [N]) {
        let turns = (state[self.state] / self.shift[self.state] + 0.5).floor();
        state.iter_mut().zip(&self.shift).for_each(|(state, &shift)| *state = *state - turns * shift);
    }
}
