//! The hunt for the changes of reference that break a limit.
//!
//! Those are rare among random ones, since they must be timed to the plant's own motion. So the runs that came nearest
//! each found a lineage, whose changes are altered for as long as that brings it nearer.

use costate_autodiff::{LANES, Number, Pack, random};
use costate_plants::Interval;
use rayon::prelude::*;

use crate::cases::{Case, Purpose, Ranges, starts_of};
use crate::changes;
use crate::schedule::Schedule;
use crate::trial::{Outcome, Trial};

/// Shares of a limit's size: a run that comes this near may found a lineage; one that leaves less room than this all
/// but touches; and one that is this far past has done its job.
const NEAR: f64 = 0.2;
const TOUCHING: f64 = 0.005;
const PAST: f64 = 0.01;
/// The most lineages, and toward any one end; and the fewest variations of each in a round.
const LINEAGES: usize = 32;
const TOWARD_ONE_END: usize = 16;
const VARIATIONS: usize = 4;
const MOST_ROUNDS: usize = 60;
/// The hunt ends when this many lineages have broken their limit.
const PLENTY: usize = 4;
/// The share of its room that a lineage must gain in a round, or count as idle.
const NOTABLE: f64 = 0.05;
/// The idle rounds that a lineage is allowed at least; and the more for each time that its room has been gained, up to a most.
const LEAST_PATIENCE: f64 = 2.0;
const MORE_PATIENCE: (f64, f64) = (8.0, 20.0);

/// One end of a limit.
#[derive(Clone, Copy, Debug, PartialEq)]
struct End {
    limit: usize,
    upper: bool,
    bound: f64,
    size: f64,
}

impl End {
    /// What is left to it, in sizes. A value that is not a number is past it.
    fn room(self, reached: Interval) -> f64 {
        let room = if self.upper { self.bound - reached.high } else { reached.low - self.bound };
        (room / self.size).finite_or(f64::NEG_INFINITY)
    }
}

/// A run's closest approach to an end, after its first change.
#[derive(Clone, Debug)]
struct Approach {
    /// Its rest point is still that of its founder.
    case: Case,
    end: End,
    room: f64,
    /// When that was; or, until it has been run, the latest that it is expected.
    step: usize,
}

impl Approach {
    /// A variation that has yet to be run.
    fn varied(&self, ranges: &Ranges<'_>, index: usize) -> Self {
        let (problem, mut child) = (ranges.design.problem(), self.clone());
        let mut rng = random::stream(ranges.seed, Purpose::Nudge.stream(index) ^ 1 << 61);
        changes::vary(problem, &self.case.start.reference, &mut child.case.changes, self.step, &mut rng);
        // Its peak is expected about as long after its last change, and a brief run is enough to find that.
        let lag = (self.step - last_change(&self.case)).min(problem.horizon);
        child.step = last_change(&child.case) + 3 * lag / 2 + problem.horizon / 10 + 2;
        child
    }
}

fn last_change(case: &Case) -> usize {
    case.changes.last().map_or(0, |change| change.step)
}

/// The nearest approach among a run's variations so far.
struct Lineage {
    best: Approach,
    /// The room that its founder left.
    first_room: f64,
    /// Rounds since it last came notably nearer.
    idle: usize,
}

impl Lineage {
    /// Whether to go on with it. The more that lineages toward its end have gained, beside the room that it has left,
    /// the likelier it is to get there. So one that a filter holds just off its limit is soon given up.
    fn is_promising(&self, all: &[Self]) -> bool {
        let alike = all.iter().filter(|other| other.best.end == self.best.end);
        let gained = alike.map(|it| it.first_room - it.best.room).fold(0.0, f64::max);
        let patience = LEAST_PATIENCE + (MORE_PATIENCE.0 * gained / self.best.room.max(TOUCHING)).min(MORE_PATIENCE.1);
        self.best.room > -PAST && (self.idle as f64) < patience
    }

    fn adopt_nearest(&mut self, young: &[Approach]) {
        let nearest = young.iter().fold(&self.best, |a, b| if b.room < a.room { b } else { a }).clone();
        let notable = self.best.room - nearest.room > NOTABLE * self.best.room.max(TOUCHING);
        (self.best, self.idle) = (nearest, if notable { 0 } else { self.idle + 1 });
    }
}

/// Cases that come as near to the limits as altering the changes in `runs` can bring them. The hunt is without noise, so
/// that luck does not lead it astray, and the cases have theirs again.
pub(crate) fn provoked(trial: &Trial<'_>, ranges: &Ranges<'_>, runs: &[(Case, Outcome)]) -> Vec<Case> {
    let (quiet, mut made) = (trial.quiet(), 0);
    let founded = |best: Approach| Lineage { first_room: best.room, best, idle: 0 };
    let mut lineages: Vec<Lineage> = measured(&quiet, founders(trial, runs)).into_iter().map(founded).collect();
    for _ in 0..MOST_ROUNDS {
        let living: Vec<usize> = (0..lineages.len()).filter(|&it| lineages[it].is_promising(&lineages)).collect();
        // A founder that is past its limit began there, and is excused.
        let broken = lineages.iter().filter(|it| it.best.room < 0.0 && it.first_room > 0.0).count();
        if living.is_empty() || broken >= PLENTY {
            break;
        }
        // Two blocks keep two threads busy.
        let each = (living.len() * VARIATIONS).next_multiple_of(2 * LANES) / living.len();
        let parents = living.iter().flat_map(|&it| std::iter::repeat_n(&lineages[it].best, each));
        let young = measured(&quiet, parents.zip(made..).map(|(it, index)| it.varied(ranges, index)).collect());
        made += young.len();
        living.into_iter().zip(young.chunks(each)).for_each(|(it, young)| lineages[it].adopt_nearest(young));
    }
    lineages.into_iter().map(|it| ranges.followed_by(Case { quiet: false, ..it.best.case })).collect()
}

/// The ends take turns, so that one which the filter rides does not hide another.
fn founders(trial: &Trial<'_>, runs: &[(Case, Outcome)]) -> Vec<Approach> {
    let ends = trial.design.limit_sizes().into_iter().enumerate().flat_map(|(limit, size)| {
        let Interval { low, high } = trial.limits[limit].limits;
        [(false, low), (true, high)].map(|(upper, bound)| End { limit, upper, bound, size })
    });
    let founder = |end: End, room: f64, case: &Case| Approach {
        case: case.clone(),
        end,
        room,
        step: last_change(case) + trial.design.problem().horizon,
    };
    let mut ranked = Vec::new();
    for end in ends.filter(|end| end.bound.is_finite()) {
        let changing = runs.iter().filter(|(case, _)| !case.changes.is_empty());
        let mut near: Vec<_> = changing.map(|(case, outcome)| (end.room(outcome.reached[end.limit]), case)).collect();
        near.retain(|(room, _)| *room < NEAR);
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.extend(near.into_iter().take(TOWARD_ONE_END).map(|(room, case)| founder(end, room, case)).enumerate());
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().take(LINEAGES).map(|(_, founder)| founder).collect()
}

/// The same, each run up to its `step`. Changes after the closest approach are dropped, as they do not bear on it.
fn measured(trial: &Trial<'_>, mut approaches: Vec<Approach>) -> Vec<Approach> {
    let mut by_length: Vec<&mut Approach> = approaches.iter_mut().collect();
    by_length.sort_by_key(|approach| approach.step);
    by_length.par_chunks_mut(LANES).for_each(|approaches| {
        let cases: Vec<Case> = approaches.iter().map(|approach| approach.case.clone()).collect();
        let mut block = trial.system.block(&starts_of(&cases), &trial.conditions, 0);
        let (mut schedule, steps) =
            (Schedule::new(trial.design.problem(), &cases, &block), approaches[cases.len() - 1].step);
        approaches.iter_mut().for_each(|approach| approach.room = f64::INFINITY);
        for step in 0..=steps {
            schedule.play(&mut block);
            block.step();
            for (lane, approach) in approaches.iter_mut().enumerate() {
                let [low, high] = &block.limited()[approach.end.limit];
                let room = approach.end.room(Interval { low: low.lane(lane), high: high.lane(lane) });
                if room < approach.room && step >= approach.case.changes[0].step {
                    (approach.room, approach.step) = (room, step);
                }
            }
        }
        for Approach { case, step, .. } in approaches {
            case.changes.retain(|change| change.step <= *step);
        }
    });
    approaches
}
