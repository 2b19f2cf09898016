//! References that the controller's caller changes during a run.

use costate_autodiff::random::{self, Stream};
use costate_plants::{Problem, Reference};
use rand::RngExt;

const MOST_CHANGES: usize = 4;
/// One block in so many has a burst of up to so many changes instead, and no run is given more than twice that.
const BURSTS: u32 = 4;
const LONGEST_BURST: usize = 12;
/// No ramp takes longer than this many horizons.
const LONGEST_RAMP: f64 = 2.0;

/// New references. Those with a rate set out toward theirs, as fast as they may.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The step at which they are given.
    pub step: usize,
    /// All the references. Those that move by an equation are ignored.
    pub reference: Vec<f64>,
}

/// One to four changes, at gaps from a step to half a horizon, of which half go to the ends of the ranges; or a burst at
/// a steady pace, which may pump a resonance. The first comes `from_rest`, after a horizon, or else in mid-motion.
/// `clock` draws what the runs of a block have in common.
pub fn draw(problem: &Problem, first: &[f64], from_rest: bool, [clock, rng]: [&mut Stream; 2]) -> Vec<Change> {
    let (horizon, mut changes) = (problem.horizon as f64, Vec::<Change>::new());
    let burst = clock.random_ratio(1, BURSTS);
    let count = if burst { LONGEST_BURST } else { clock.random_range(1..=MOST_CHANGES) };
    let pace = (horizon / 6.0).max(2.0).powf(random::uniform(rng, 0.0, 1.0).sqrt());
    for _ in 0..count {
        let gap = match burst {
            true => (pace * random::uniform(rng, 0.8, 1.2)).round().max(1.0),
            false => (0.5 * horizon).max(1.0).powf(random::uniform(rng, 0.0, 1.0).sqrt()),
        } as usize;
        let (step, last) = match changes.last() {
            Some(last) => (last.step + gap, &last.reference[..]),
            None => (if from_rest { problem.horizon } else { gap }, first),
        };
        let reference = next(problem, last, burst || rng.random_bool(0.5), rng);
        changes.push(Change { step, reference });
    }
    changes
}

/// The same changes with one gap stretched or shrunk, one of them sent to an end, or one more.
pub fn vary(problem: &Problem, first: &[f64], changes: &[Change], rng: &mut Stream) -> Vec<Change> {
    let (mut changes, at) = (changes.to_vec(), rng.random_range(0..changes.len()));
    let (since, before) =
        at.checked_sub(1).map_or((0, first.to_vec()), |it| (changes[it].step, changes[it].reference.clone()));
    let gap = changes[at].step - since;
    let other_gap = (gap as f64 * random::uniform(rng, 0.6, 1.5) + random::uniform(rng, -1.0, 2.0)).max(1.0) as usize;
    match rng.random_range(0..4) {
        0 => changes[at].reference = next(problem, &before, true, rng),
        1 if changes.len() < 2 * LONGEST_BURST => {
            let step = changes[at].step + other_gap.min(problem.horizon / 2);
            let reference = next(problem, &changes[at].reference, true, rng);
            changes.truncate(at + 1);
            changes.push(Change { step, reference });
        }
        _ => {
            changes[at..].iter_mut().for_each(|change| change.step = change.step - gap + other_gap.min(problem.horizon))
        }
    }
    changes
}

/// References to follow the `last`: anywhere, or `to_ends`, and then mostly the farther ones.
fn next(problem: &Problem, last: &[f64], to_ends: bool, rng: &mut Stream) -> Vec<f64> {
    let next = |(own, &last): (&Reference, &f64)| {
        let (range, upward) = (own.range, (last < own.range.middle()) == rng.random_bool(0.85));
        let wanted = if to_ends { [range.low, range.high][usize::from(upward)] } else { range.draw(rng) };
        let farthest = own.rate.map_or(f64::INFINITY, |rate| rate * problem.dt * problem.horizon as f64 * LONGEST_RAMP);
        if own.may_change() { wanted.clamp(last - farthest, last + farthest) } else { last }
    };
    problem.references.iter().zip(last).map(next).collect()
}
