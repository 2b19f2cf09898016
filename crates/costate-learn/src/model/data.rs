//! The transitions that a model is fitted to, and how much each counts.

use costate_autodiff::Number;
use costate_plants::Interval;

use crate::experience::{Experience, Transition};
use crate::layout::{Layout, Reading};
use crate::regression::Axis;
use crate::statistics::{mean, median, quantile, span};

/// The most rows in a fit, whose work grows with them.
const MOST_ROWS: usize = 1000;
/// In usual distances from the centre of the data: within this all rows count alike.
const NEAR: f64 = 0.7;

pub struct Row<'a> {
    pub transition: &'a Transition,
    /// The formulas' arguments before the step, and with the state after it.
    pub before: Vec<f64>,
    pub after: Vec<f64>,
    pub weight: f64,
    /// Whether a state was on one of its `stops`, so that the step does not show how the plant moves freely.
    pub stopped: bool,
}

pub struct Data<'a> {
    pub rows: Vec<Row<'a>>,
    /// Per argument.
    pub axes: Vec<Axis>,
    /// Per state, the values at which it has been seen to be clipped.
    pub stops: Vec<Interval>,
}

impl<'a> Data<'a> {
    pub fn new(experience: &'a Experience, layout: &Layout) -> Self {
        let Experience { transitions, starts, spaces, .. } = experience;
        let seen = |reading: Reading| transitions.iter().map(|it| &it.to).chain(starts).map(move |it| reading.of(it));
        let axis = |&reading: &Reading| reading.axis(seen(reading));
        let actions = spaces.actions.iter().map(|&range| Axis { range, angle: false });
        let axes =
            layout.states.iter().map(axis).chain(actions).chain(layout.goal_readings().iter().map(axis)).collect();
        let stops: Vec<_> = layout.states.iter().map(|&reading| stops(experience, reading)).collect();

        let row = |transition: &'a Transition| {
            let [before, after] = [&transition.from, &transition.to].map(|it| layout.arguments(it, &transition.action));
            let stopped = stops.iter().zip(&after).any(|(stops, &value)| value <= stops.low || value >= stops.high)
                || layout.idle.iter().any(|&(place, usual)| transition.to[place] != usual);
            Row { transition, before, after, weight: 1.0, stopped }
        };
        // A run at rest repeats itself, so the rows that are kept are spread by the way travelled.
        let mut rows: Vec<Row<'a>> = transitions.iter().map(row).collect();
        let units = weigh(&mut rows, layout);
        if rows.len() > MOST_ROWS {
            let way = |row: &Row<'_>| distance(layout, &units, &row.after, &row.before);
            let usual = quantile(rows.iter().map(way), 0.8).max(f64::MIN_POSITIVE);
            let share = |row: &Row<'_>| (way(row) / usual).clamp(0.1, 1.0);
            let (rate, mut due) = (MOST_ROWS as f64 / rows.iter().map(share).sum::<f64>(), 0.0);
            rows.retain(|row| {
                due += (rate * share(row)).min(1.0);
                let kept = due >= 1.0;
                due -= f64::from(kept);
                kept
            });
        }
        Self { rows, axes, stops }
    }
}

/// Lets rows count less the further out they lie, since a controller needs its model best where it stays. Returns the
/// states' usual distances from there.
fn weigh(rows: &mut [Row<'_>], layout: &Layout) -> Vec<f64> {
    let good = quantile(rows.iter().map(|it| it.transition.reward), 0.8);
    let best = || rows.iter().filter(|it| it.transition.reward >= good);
    let centre = |(index, reading): (usize, &Reading)| match reading.is_angle() {
        true => mean(best().map(|it| it.before[index].sin())).atan2(mean(best().map(|it| it.before[index].cos()))),
        false => median(best().map(|it| it.before[index])),
    };
    let centre: Vec<f64> = layout.states.iter().enumerate().map(centre).collect();
    let unit = |(index, reading): (usize, &Reading)| {
        let errors = rows.iter().map(|it| reading.difference(it.before[index], centre[index]).abs());
        quantile(errors, 0.85).max(f64::MIN_POSITIVE.sqrt())
    };
    let units: Vec<f64> = layout.states.iter().enumerate().map(unit).collect();
    for row in rows {
        row.weight = 1.0 / (1.0 + (distance(layout, &units, &row.before, &centre) / NEAR).square());
    }
    units
}

fn distance(layout: &Layout, units: &[f64], one: &[f64], other: &[f64]) -> f64 {
    let gap =
        |(index, reading): (usize, &Reading)| (reading.difference(one[index], other[index]) / units[index]).square();
    mean(layout.states.iter().enumerate().map(gap)).sqrt()
}

/// An end of the data is a stop if it is the space's bound, or if moving states have come to exactly it again and again.
fn stops(experience: &Experience, reading: Reading) -> Interval {
    let Reading::Plain(place) = reading else { return Interval::ALL };
    let (seen, bounds) =
        (span(experience.transitions.iter().map(|it| it.to[place])), experience.spaces.observations[place]);
    let hits = |end: f64| experience.transitions.iter().filter(|it| it.to[place] == end && it.from != it.to).count();
    let stop = |end: f64, bound: f64, none: f64| if end == bound || hits(end) > 2 { end } else { none };
    Interval::new(stop(seen.low, bounds.low, f64::NEG_INFINITY), stop(seen.high, bounds.high, f64::INFINITY))
}
