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

/// Alters changes that led to a peak at the step `peak`, and mostly the last few: one is moved, with or without those
/// after it, or given other references; or one more comes around that peak.
pub fn vary(problem: &Problem, first: &[f64], changes: &mut Vec<Change>, peak: usize, rng: &mut Stream) {
    let last = changes.len() - 1;
    let at = last - (random::uniform(rng, 0.0, 1.0).powi(2) * changes.len() as f64) as usize;
    let (since, before) = at.checked_sub(1).map_or((0, first), |it| (changes[it].step, &changes[it].reference));
    let (gap, own_lead) = (changes[at].step - since, changes.get(at + 1).map_or(peak, |it| it.step) - changes[at].step);
    let mut jittered = |steps: usize| {
        let spread = 0.5 * random::uniform(rng, 0.0, 1.0).powi(2) * steps as f64 + 1.5;
        ((steps as f64 + spread * random::normal(rng)).round().max(1.0) as usize).min(problem.horizon)
    };
    let (other_gap, other_lead) = (jittered(gap), jittered(own_lead));
    match rng.random_range(0..8) {
        0 => changes[at].reference = next(problem, before, rng.random_bool(0.7), rng),
        1 | 2 if changes.len() < 2 * LONGEST_BURST => {
            let lead = ((peak - changes[last].step + 1) as f64 * random::uniform(rng, 0.3, 1.7)) as usize;
            let reference = next(problem, &changes[last].reference, true, rng);
            changes.push(Change { step: changes[last].step + lead.clamp(1, problem.horizon), reference });
        }
        3 | 4 if at < last => changes[at].step = changes[at + 1].step.saturating_sub(other_lead).max(since + 1),
        _ => changes[at..].iter_mut().for_each(|change| change.step = change.step - gap + other_gap),
    }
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
