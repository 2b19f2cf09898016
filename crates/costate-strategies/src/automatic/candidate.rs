//! A checked attempt, and the ways to make one: a regulator, a pair of explorers, or more lessons for an earlier one.

use costate_autodiff::Tape;

use super::attempt::{Attempt, Lesson};
use super::check::Check;
use super::plan::{Plan, Style};
use super::records::Records;
use super::search::{CHECKED_EFFORT, Observer, Search};

/// Training ends early if less than this share of the cost is left to gain after the first few updates.
const GOOD_ENOUGH: f64 = 1e-4;
/// Updates that move no weight, and only measure what is left to gain.
const LOOK: usize = 8;
const PIONEERING_PAIRS: u64 = 2;
/// Beyond any round of retries.
const PIONEERING_ROUND: u64 = 100;

/// Where a law came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Trained(Style),
    /// It is the LQR, which left nothing to gain.
    Optimal,
    /// It is the LQR, because training did worse.
    Unbeaten,
}

#[derive(Clone, Debug)]
pub(super) struct Law {
    /// From the errors and the references to the commands asked for.
    pub tape: Tape,
    pub origin: Origin,
}

/// An attempt with its present law, checked.
pub(super) struct Candidate {
    attempt: Attempt,
    lessons: usize,
    pub law: Law,
    pub check: Check,
}

impl Candidate {
    /// The better of two.
    pub fn or(self, other: Self) -> Self {
        if other.check.is_better_than(&self.check) { other } else { self }
    }

    /// The share by which an explorer's runs cost more than the records, and those records.
    pub fn regret(&self) -> Option<(f64, &Records)> {
        let scout = self.attempt.scout()?;
        let gaps = scout.records.gaps(&scout.costs);
        Some((gaps.iter().sum::<f64>() / gaps.len() as f64, &scout.records))
    }
}

impl Search<'_> {
    /// One law, without a check.
    pub fn unchecked(&self, style: Style, observe: Observer<'_>) -> Law {
        self.train(self.plan(style, 0), number(style, 0, 0), None, observe).1
    }

    /// Improves on the LQR of `from`, which may be a retuned one. `round` counts the earlier tries.
    pub fn regulate(&self, from: &Search<'_>, round: u64, observe: Observer<'_>) -> Candidate {
        let (plan, number) = (from.plan(Style::Regulate, round), number(Style::Regulate, round, 0));
        let (attempt, law) = from.train(plan, number, None, observe);
        self.checked(attempt, law, 0)
    }

    /// The better of two explorers, with the records of both. Which ways to rest one finds is partly luck.
    ///
    /// If records are `known`, the first is their apprentice, and the second finds its own way before it heeds them.
    pub fn explore(&self, round: u64, known: Option<&Records>, observe: Observer<'_>) -> Candidate {
        let [mut one, mut other] = side_by_side([0, 1], observe, |twin, observe| {
            let plan = self.plan(Style::Explore, round);
            let plan = if known.is_some() && twin == 0 { plan.apprenticed() } else { plan };
            let (attempt, law) = self.train(plan, number(Style::Explore, round, twin), known, observe);
            self.checked(attempt, law, 0)
        });
        one.attempt.share_records(&mut other.attempt);
        one.or(other)
    }

    /// Adds to `records` those of a few pioneers, each of which may come upon another way to rest.
    pub fn pioneer(&self, records: &mut Records, observe: Observer<'_>) {
        for pair in 0..PIONEERING_PAIRS {
            let attempts = side_by_side([0, 1], observe, |twin, observe| {
                let number = number(Style::Explore, PIONEERING_ROUND + pair, twin);
                self.train(self.plan(Style::Explore, 0).pioneering(), number, None, observe).0
            });
            attempts.iter().filter_map(Attempt::scout).for_each(|scout| records.merge(&scout.records));
        }
    }

    /// Goes on training, more gently, and often from where the check failed.
    pub fn mend(&self, Candidate { mut attempt, lessons, check, .. }: Candidate, observe: Observer<'_>) -> Candidate {
        // A lost run gives no useful gradient, but one that strays from where the others stay still does.
        if check.strays && attempt.plan.style == Style::Regulate {
            attempt.plan.fence = check.envelope;
        }
        let (updates, heeding) = (attempt.plan.updates, attempt.plan.heeding_rare_runs());
        // Heeding the failures blurs the rest of the law, so a calmer lesson follows.
        for (plan, pace) in [(heeding, 0.4), (attempt.plan.clone(), 0.2)] {
            let lesson = Lesson {
                updates: updates.div_ceil(3),
                pace,
                number: lessons as i32 + 1,
                hard_starts: &check.hard_starts,
            };
            attempt.plan = plan;
            attempt.learn(self, lesson, |cost| observe(cost, updates));
        }
        let law = self.law_of(&attempt);
        self.checked(attempt, law, lessons + 1)
    }

    fn plan(&self, style: Style, round: u64) -> Plan {
        Plan::new(self.design, &self.pilot, style, self.options.effort, round)
    }

    /// Begins the attempt of this `number`, and gives it its first lesson.
    fn train(&self, plan: Plan, number: u64, known: Option<&Records>, observe: Observer<'_>) -> (Attempt, Law) {
        let (style, updates, effort) = (plan.style, plan.updates, self.options.effort);
        let mut attempt = Attempt::new(self, plan, number << 16, known);
        let mut is_done_after = |length: usize, pace: f64| {
            let lesson = Lesson { updates: length, pace, number: 0, hard_starts: &[] };
            attempt.learn(self, lesson, |cost| observe(cost, updates)) < GOOD_ENOUGH / effort
        };
        // Where the LQR is optimal, a look shows it; where it is all but optimal, a few updates do.
        let hopeful = style == Style::Regulate && self.pilot.lost == 0.0 && effort >= CHECKED_EFFORT;
        if hopeful && is_done_after(LOOK, 0.0) {
            return (attempt, Law { tape: self.design.linear_law(), origin: Origin::Optimal });
        }
        if !(hopeful && is_done_after(updates.div_ceil(16), 1.0)) {
            is_done_after(updates, 1.0);
        }
        let law = self.law_of(&attempt);
        (attempt, law)
    }

    fn law_of(&self, attempt: &Attempt) -> Law {
        Law { tape: attempt.agent.law(self.design), origin: Origin::Trained(attempt.plan.style) }
    }

    fn checked(&self, attempt: Attempt, law: Law, lessons: usize) -> Candidate {
        let check = Check::new(self, &law.tape, lessons + usize::from(attempt.plan.style == Style::Explore));
        Candidate { attempt, lessons, law, check }
    }
}

/// Tells the attempts at a problem apart, for their random streams. `twin` is zero or one.
fn number(style: Style, round: u64, twin: u64) -> u64 {
    1 + twin + 2 * style as u64 + 4 * round
}

/// Makes two things at once, of which the first is observed.
pub(super) fn side_by_side<T: Send, U: Send>(
    [one, other]: [T; 2],
    observe: Observer<'_>,
    make: impl Fn(T, Observer<'_>) -> U + Sync,
) -> [U; 2] {
    let mut second = None;
    let first = rayon::in_place_scope(|scope| {
        scope.spawn(|_| second = Some(make(other, &mut |_, _| {})));
        make(one, observe)
    });
    [first, second.expect("a scope waits for its tasks")]
}
