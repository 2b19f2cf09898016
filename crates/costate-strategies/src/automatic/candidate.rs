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
        self.train(self.attempt(style, 0, 0, None), observe).1
    }

    /// Improves on the LQR of `from`, which may be a retuned one. `round` counts the earlier tries.
    pub fn regulate(&self, from: &Search<'_>, round: u64, observe: Observer<'_>) -> Candidate {
        let (attempt, law) = from.train(from.attempt(Style::Regulate, round, 0, None), observe);
        self.checked(attempt, law, 0)
    }

    /// The better of two explorers, with the records of both. Which ways to rest one finds is partly luck.
    pub fn explore(&self, round: u64, known: Option<&Records>, observe: Observer<'_>) -> Candidate {
        let [mut one, mut other] = side_by_side([0, 1], observe, |twin, observe| {
            let (attempt, law) = self.train(self.attempt(Style::Explore, round, twin, known), observe);
            self.checked(attempt, law, 0)
        });
        one.attempt.share_records(&mut other.attempt);
        one.or(other)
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

    /// New weights. `round` counts the earlier tries of this style, and `twin` tells apart those of a round.
    fn attempt(&self, style: Style, round: u64, twin: u64, known: Option<&Records>) -> Attempt {
        let plan = Plan::new(self.design, &self.pilot, style, self.options.effort, round);
        Attempt::new(self, plan, (1 + twin + 2 * style as u64 + 4 * round) << 16, known)
    }

    /// Gives an attempt its first lesson.
    fn train(&self, mut attempt: Attempt, observe: Observer<'_>) -> (Attempt, Law) {
        let (Plan { style, updates, .. }, effort) = (attempt.plan.clone(), self.options.effort);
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

/// Makes two candidates at once, of which the first is observed.
pub(super) fn side_by_side<T: Send>(
    [one, other]: [T; 2],
    observe: Observer<'_>,
    make: impl Fn(T, Observer<'_>) -> Candidate + Sync,
) -> [Candidate; 2] {
    let mut second = None;
    let first = rayon::in_place_scope(|scope| {
        scope.spawn(|_| second = Some(make(other, &mut |_, _| {})));
        make(one, observe)
    });
    [first, second.expect("a scope waits for its tasks")]
}
