//! Which attempts to make, when to go on with one, and which to keep.

use costate_autodiff::{Machine, Tape};
use costate_controllers::design::Design;

use super::attempt::{Attempt, Lesson};
use super::check::Check;
use super::pilot::Pilot;
use super::plan::{Plan, Style};
use super::starts::Starts;
use super::{Batch, Options};

/// Below this effort there is one attempt, and no check.
const CHECKED_EFFORT: f64 = 0.25;
/// Retries at an effort of one, and at most.
const RETRIES: (f64, f64) = (4.0, 12.0);
/// If the LQR loses more than this share of its runs, improving on it may miss the best way to rest.
const DOUBTFUL: f64 = 0.15;
/// If it loses more than this share, improving on it is unlikely to do at all.
const HOPELESS: f64 = 0.6;
/// The prices on errors and on commands of the other LQRs that are then tried: three gentler, and two bolder.
const RETUNINGS: [(f64, f64); 5] = [(0.0, 0.1), (0.0, 1.0), (0.0, 10.0), (10.0, 0.0), (300.0, 0.0)];
/// An attempt that loses more than this share of the check's runs is begun anew, not mended.
const BROKEN: f64 = 0.1;
/// Training ends early if less than this share of the cost is left to gain after the first few updates.
const GOOD_ENOUGH: f64 = 1e-4;

/// Told the mean cost of a step after each update, with the number of updates that make a first attempt.
pub(super) type Observer<'a> = &'a mut dyn FnMut(f64, usize);

/// What all attempts at a problem share.
pub(super) struct Search<'a> {
    pub design: &'a Design,
    pub options: Options,
    pub step: Machine<Batch>,
    pub pullback: Machine<Batch>,
    pub starts: Starts,
    pub pilot: Pilot,
}

/// An attempt with its present law, checked.
struct Candidate {
    attempt: Attempt,
    lessons: usize,
    law: Tape,
    check: Check,
}

impl<'a> Search<'a> {
    pub fn new(design: &'a Design, options: Options) -> Self {
        let (forward, backward) = design.step_halves();
        let (step, mut starts) = (Machine::new(forward), Starts::new(design));
        let pilot = Pilot::new(design, &step, &mut starts, options.seed);
        Self { design, options, step, pullback: Machine::new(backward), starts, pilot }
    }

    /// The search from the retuned LQR that loses the fewest runs, if that is far fewer than this one does.
    fn retuned<'b>(&self, designs: &'b [Design]) -> Option<Search<'b>> {
        let searches = designs.iter().map(|design| Search::new(design, self.options));
        searches.min_by(|a, b| a.pilot.lost.total_cmp(&b.pilot.lost)).filter(|it| it.pilot.lost < 0.5 * self.pilot.lost)
    }

    /// Whether some angle starts almost anywhere, so that there is more than one way round.
    fn turns(&self) -> bool {
        self.design.problem().states.iter().any(|state| state.angle && state.start.radius() > 2.0)
    }

    /// The best law found, and the style that found it, unless it is the LQR.
    pub fn run(&self, observe: Observer<'_>) -> (Tape, Option<Style>) {
        let (effort, lost) = (self.options.effort, self.pilot.lost);
        let prices = RETUNINGS.into_iter().filter(|_| lost > DOUBTFUL && !self.turns());
        let designs: Vec<Design> =
            prices.filter_map(|(errors, commands)| self.design.retuned(errors, commands)).collect();
        let retuned = self.retuned(&designs);
        let regulator = retuned.as_ref().unwrap_or(self);
        let hopeless = regulator.pilot.lost > if self.turns() { 0.5 * HOPELESS } else { HOPELESS };
        if effort < CHECKED_EFFORT {
            let (search, style) = if hopeless { (self, Style::Explore) } else { (regulator, Style::Regulate) };
            return (search.attempt(style, 0, 0, observe).agent.law(self.design), Some(style));
        }

        let regulate =
            |from: &Search<'_>, observe: Observer<'_>| self.checked(from.attempt(Style::Regulate, 0, 0, observe), 0);
        let mut latest = match &retuned {
            _ if hopeless => self.explore(0, observe),
            Some(retuned) => better_of([retuned, self], observe, regulate),
            None => regulate(self, observe),
        };
        let (mut best, mut explored, mut calmed) = (latest.result(), u64::from(hopeless), false);
        if !hopeless && (regulator.pilot.lost > DOUBTFUL || (self.turns() && lost > 0.0)) {
            let explorer = self.explore(0, observe);
            explored += 1;
            if explorer.check.is_better_than(&latest.check) {
                (best, latest) = (explorer.result(), explorer);
            }
        }
        for _ in 0..(RETRIES.0 * effort).min(RETRIES.1) as usize {
            let failures = best.check.failures;
            if failures == 0.0 {
                break;
            }
            let rounds = explored;
            latest = if latest.check.lost <= BROKEN {
                self.mend(latest, observe)
            } else if !std::mem::replace(&mut calmed, true) {
                self.checked(regulator.attempt(Style::Regulate, 1, 0, observe), 0)
            } else {
                explored += 1;
                self.explore(rounds, observe)
            };
            if latest.check.is_better_than(&best.check) {
                best = latest.result();
            }
            // If a larger explorer loses as many starts, they are most likely beyond any controller.
            if rounds > 0 && explored > rounds && best.check.failures > 0.8 * failures {
                break;
            }
        }
        // Where the law is not tied to the LQR at rest, nothing else ensures that it is no worse.
        if best.check.failures > 0.0 || !self.design.rests() || self.design.layout().uncertain > 0 {
            let linear = self.design.linear_law();
            if Check::new(self, &linear, 0).is_better_than(&best.check) {
                return (linear, None);
            }
        }
        (best.law, Some(best.style))
    }

    /// Trains from new weights. `round` counts the earlier tries of this style, and `twin` tells apart those of a round.
    fn attempt(&self, style: Style, round: u64, twin: u64, observe: Observer<'_>) -> Attempt {
        let plan = Plan::new(self.design, &self.pilot, style, self.options.effort, round);
        let (updates, streams) = (plan.updates, (1 + twin + 2 * style as u64 + 4 * round) << 16);
        let mut attempt = Attempt::new(self, plan, streams);
        let mut learn = |length: usize, pace: f64| {
            let lesson = Lesson { updates: length, pace, number: 0, hard_starts: &[] };
            attempt.learn(self, lesson, |cost| observe(cost, updates))
        };
        // Where the LQR is optimal, a look shows it; where it is all but optimal, a few updates do.
        let hopeful = style == Style::Regulate && self.pilot.lost == 0.0 && self.options.effort >= CHECKED_EFFORT;
        let mut is_done = |(length, pace)| learn(length, pace) < GOOD_ENOUGH / self.options.effort;
        if !(hopeful && [(8, 0.0), (updates.div_ceil(16), 1.0)].into_iter().any(&mut is_done)) {
            learn(updates, 1.0);
        }
        attempt
    }

    /// The better of two explorers. Which ways to rest one finds is partly luck.
    fn explore(&self, round: u64, observe: Observer<'_>) -> Candidate {
        better_of([0, 1], observe, |twin, observe| self.checked(self.attempt(Style::Explore, round, twin, observe), 0))
    }

    /// Goes on training, more gently, and often from where the check failed.
    fn mend(&self, Candidate { mut attempt, lessons, check, .. }: Candidate, observe: Observer<'_>) -> Candidate {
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
        self.checked(attempt, lessons + 1)
    }

    fn checked(&self, attempt: Attempt, lessons: usize) -> Candidate {
        let law = attempt.agent.law(self.design);
        let check = Check::new(self, &law, lessons + usize::from(attempt.plan.style == Style::Explore));
        Candidate { attempt, lessons, law, check }
    }
}

/// Makes two candidates side by side, of which the first is observed, and keeps the better.
fn better_of<T: Send>(
    [one, other]: [T; 2],
    observe: Observer<'_>,
    make: impl Fn(T, Observer<'_>) -> Candidate + Sync,
) -> Candidate {
    let mut second = None;
    let first = rayon::in_place_scope(|scope| {
        scope.spawn(|_| second = Some(make(other, &mut |_, _| {})));
        make(one, observe)
    });
    second.filter(|second| second.check.is_better_than(&first.check)).unwrap_or(first)
}

/// What is kept of the best candidate so far.
struct Kept {
    law: Tape,
    style: Style,
    check: Check,
}

impl Candidate {
    fn result(&self) -> Kept {
        Kept { law: self.law.clone(), style: self.attempt.plan.style, check: self.check.clone() }
    }
}
