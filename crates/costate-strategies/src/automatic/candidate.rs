//! A checked attempt, and the ways to make one: a regulator, a pair of explorers, or more training for an earlier one.

use std::sync::Arc;

use costate_autodiff::Tape;
use costate_judge::Case;

use super::attempt::Attempt;
use super::check::{Check, Rigour};
use super::prior::profile;
use super::setup::{CHECKED_EFFORT, Observer, Setup};
use super::trajectories::BestTrajectories;
use crate::trainer::{Agent, Phase, Settings, Style};

/// Training ends early if less than this share of the cost is left to gain after the first few updates.
const GOOD_ENOUGH: f64 = 1e-4;
/// Updates that move no weight, and only measure what is left to gain.
const LOOK: usize = 8;
/// The factors by which a mend raises the price of limits, after a near miss and after a deep breach.
const STRICTER: f64 = 3.0;
const MUCH_STRICTER: f64 = 7.0;
/// Beyond this, the few runs that come near a limit drown out all the others.
const STRICTEST: f64 = 50.0;
/// The share of starts that are hard ones, once a law has broken a limit. Ordinary runs seldom come that near to it.
const REPLAYED_AT_LIMITS: f64 = 0.5;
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
    /// It is the command at rest, because training did worse.
    Constant,
    /// It is a law that failed, or the LQR, behind a reference governor.
    Governed,
}

#[derive(Clone, Debug)]
pub(super) struct Law {
    /// From the errors and the references to the commands asked for.
    pub tape: Tape,
    pub origin: Origin,
    /// The actor that it is, with its critic.
    pub agent: Option<Arc<Agent>>,
}

impl Law {
    pub fn untrained(tape: Tape, origin: Origin) -> Self {
        Self { tape, origin, agent: None }
    }
}

/// An attempt with its present law, checked.
pub(super) struct Candidate {
    attempt: Attempt,
    phases: usize,
    /// The factor on the price of limits in its last phase.
    strictness: f64,
    pub law: Law,
    pub check: Check,
}

impl Candidate {
    /// The better of two.
    pub fn or(self, other: Self) -> Self {
        if other.check.is_better_than(&self.check) { other } else { self }
    }

    /// The share by which an explorer's runs cost more than the best trajectories, and those.
    pub fn regret(&self) -> Option<(f64, &BestTrajectories)> {
        let shooting = self.attempt.shooting.as_ref()?;
        let gaps = shooting.trajectories.gaps(&shooting.costs);
        Some((gaps.iter().sum::<f64>() / gaps.len() as f64, &shooting.trajectories))
    }
}

impl Setup<'_> {
    /// One law, without a check.
    pub fn unchecked(&self, style: Style, observe: Observer<'_>) -> Law {
        self.train(self.settings(style, 0), number(style, 0, 0), None, observe).1
    }

    /// Whether a look at the LQR's runs finds nothing to gain.
    pub fn is_linear_quadratic(&self) -> bool {
        self.is_hopeful() && {
            let mut attempt =
                Attempt::new(self, self.settings(Style::Regulate, 0), number(Style::Regulate, 0, 0) << 16, None);
            self.is_done_after(&mut attempt, LOOK, 0.0, &mut |_, _| {})
        }
    }

    /// Improves on the LQR of `from`, which may be a retuned one. `round` counts the earlier tries.
    pub fn regulate(&self, from: &Setup<'_>, round: u64, observe: Observer<'_>) -> Candidate {
        let (settings, number) = (from.settings(Style::Regulate, round), number(Style::Regulate, round, 0));
        let (attempt, law) = from.train(settings, number, None, observe);
        self.checked(attempt, law, 0, 1.0, self.suspects)
    }

    /// The better of two explorers, with the best trajectories of both. Which ways to rest one finds is partly luck.
    ///
    /// If trajectories are `known`, the first is their apprentice, and the second finds its own way before it heeds them.
    pub fn explore(&self, round: u64, known: Option<&BestTrajectories>, observe: Observer<'_>) -> Candidate {
        let [mut one, mut other] = side_by_side([0, 1], observe, |side, observe| {
            let settings = self.settings(Style::Explore, round);
            let settings = if known.is_some() && side == 0 { settings.apprenticed() } else { settings };
            let (attempt, law) = self.train(settings, number(Style::Explore, round, side), known, observe);
            Candidate {
                check: Check::new(self, &law.tape, Rigour::Sample, self.suspects),
                attempt,
                phases: 0,
                strictness: 1.0,
                law,
            }
        });
        one.attempt.share_trajectories(&mut other.attempt);
        let [first, second] = if other.check.is_better_than(&one.check) { [other, one] } else { [one, other] };
        let confirmed = |Candidate { attempt, law, .. }| self.checked(attempt, law, 0, 1.0, self.suspects);
        let first = confirmed(first);
        if second.check.failures < first.check.failures { first.or(confirmed(second)) } else { first }
    }

    /// Adds to `trajectories` those of a few pioneers, each of which may come upon another way to rest.
    pub fn pioneer(&self, trajectories: &mut BestTrajectories, observe: Observer<'_>) {
        for pair in 0..PIONEERING_PAIRS {
            let attempts = side_by_side([0, 1], observe, |side, observe| {
                let number = number(Style::Explore, PIONEERING_ROUND + pair, side);
                self.train(self.settings(Style::Explore, 0).pioneering(), number, None, observe).0
            });
            attempts
                .iter()
                .filter_map(|it| it.shooting.as_ref())
                .for_each(|shooting| trajectories.merge(&shooting.trajectories));
        }
    }

    /// Goes on training, more gently, and often from where the check failed.
    pub fn mend(&self, candidate: Candidate, observe: Observer<'_>) -> Candidate {
        let Candidate { mut attempt, phases, strictness, check, .. } = candidate;
        let stricter = if check.overrun > 0.0 {
            MUCH_STRICTER
        } else if check.touches {
            STRICTER
        } else {
            1.0
        };
        let strictness = (strictness * stricter).min(STRICTEST);
        if check.touches {
            attempt.trainer.settings.replayed = REPLAYED_AT_LIMITS;
        }
        // A lost run gives no useful gradient, but one that strays from where the others stay still does.
        if check.strays && attempt.trainer.settings.style == Style::Regulate {
            attempt.trainer.settings.soft_bounds = check.envelope;
        }
        let (updates, heeding) = (attempt.trainer.settings.updates, attempt.trainer.settings.heeding_rare_runs());
        // Heeding the failures blurs the rest of the law, so a calmer phase follows.
        for (settings, pace) in [(heeding, 0.4), (attempt.trainer.settings.clone(), 0.2)] {
            let phase = Phase {
                updates: updates.div_ceil(3),
                pace,
                anneals: false,
                strictness,
                hard_starts: &check.hard_starts,
            };
            attempt.trainer.settings = settings;
            attempt.trainer.train(phase, None, |cost| observe(cost, updates));
        }
        let law = self.law_of(&attempt);
        self.checked(attempt, law, phases + 1, strictness, &check.suspects)
    }

    fn settings(&self, style: Style, round: u64) -> Settings {
        Settings::new(&profile(self), style, self.options.effort, round)
    }

    /// Begins the attempt of this `number`, and gives it its first phase.
    fn train(
        &self,
        settings: Settings,
        number: u64,
        known: Option<&BestTrajectories>,
        observe: Observer<'_>,
    ) -> (Attempt, Law) {
        let (style, updates) = (settings.style, settings.updates);
        let mut attempt = Attempt::new(self, settings, number << 16, known);
        // Where the LQR is optimal, a look shows it; where it is all but optimal, a few updates do.
        let hopeful = style == Style::Regulate && self.is_hopeful();
        if attempt.shooting.is_some() {
            attempt.explore(self, |cost| observe(cost, updates));
        } else if hopeful && self.is_done_after(&mut attempt, LOOK, 0.0, observe) {
            return (attempt, Law::untrained(self.design.linear_law(), Origin::Optimal));
        } else if !(hopeful && self.is_done_after(&mut attempt, updates.div_ceil(16), 1.0, observe)) {
            self.is_done_after(&mut attempt, updates, 1.0, observe);
        }
        let law = self.law_of(&attempt);
        (attempt, law)
    }

    fn is_hopeful(&self) -> bool {
        self.calibration.lost == 0.0 && self.options.effort >= CHECKED_EFFORT
    }

    /// Trains for so many updates, and says whether next to nothing is then left to gain.
    fn is_done_after(&self, attempt: &mut Attempt, updates: usize, pace: f64, observe: Observer<'_>) -> bool {
        let (planned, phase) = (attempt.trainer.settings.updates, Phase { pace, ..Phase::first(updates) });
        attempt.trainer.train(phase, None, |cost| observe(cost, planned)) < GOOD_ENOUGH / self.options.effort
    }

    pub fn law_of(&self, attempt: &Attempt) -> Law {
        let (settings, agent) = (&attempt.trainer.settings, attempt.trainer.agent());
        Law { tape: agent.law(), origin: Origin::Trained(settings.style), agent: Some(Arc::new(agent.clone())) }
    }

    pub fn checked(&self, attempt: Attempt, law: Law, phases: usize, strictness: f64, earlier: &[Case]) -> Candidate {
        let round = phases + usize::from(attempt.trainer.settings.style == Style::Explore);
        let check = Check::new(self, &law.tape, Rigour::Round(round), earlier);
        Candidate { attempt, phases, strictness, law, check }
    }
}

/// Tells the attempts at a problem apart, for their random streams. `side` is zero or one.
fn number(style: Style, round: u64, side: u64) -> u64 {
    1 + side + 2 * style as u64 + 4 * round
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
