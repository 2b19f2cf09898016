//! Which attempts to make, when to go on with one, and which to keep.

use costate_autodiff::Machine;
use costate_controllers::design::Design;

use super::candidate::{Candidate, Law, Origin, side_by_side};
use super::check::Check;
use super::pilot::Pilot;
use super::plan::Style;
use super::starts::Starts;
use super::{Batch, Options};

/// Below this effort there is one attempt, and no check.
pub(super) const CHECKED_EFFORT: f64 = 0.25;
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
/// From this effort on, larger explorers follow if the first cost more than this share above their records.
const THOROUGH_EFFORT: f64 = 0.75;
const REGRET: f64 = 0.02;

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

/// The best law so far, and the candidate that the next retry goes on from.
struct Standing {
    law: Law,
    check: Check,
    latest: Candidate,
    /// Rounds of explorers so far.
    explored: u64,
}

impl Standing {
    fn new(first: Candidate, explored: u64) -> Self {
        Self { law: first.law.clone(), check: first.check.clone(), latest: first, explored }
    }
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

    /// The best law found.
    pub fn run(&self, observe: Observer<'_>) -> Law {
        let prices = RETUNINGS.into_iter().filter(|_| self.pilot.lost > DOUBTFUL && !self.turns());
        let designs: Vec<Design> =
            prices.filter_map(|(errors, commands)| self.design.retuned(errors, commands)).collect();
        let retuned = self.retuned(&designs);
        let regulator = retuned.as_ref().unwrap_or(self);
        let hopeless = regulator.pilot.lost > if self.turns() { 0.5 * HOPELESS } else { HOPELESS };
        if self.options.effort < CHECKED_EFFORT {
            let (search, style) = if hopeless { (self, Style::Explore) } else { (regulator, Style::Regulate) };
            return search.unchecked(style, observe);
        }

        let first = if hopeless {
            Standing::new(self.explore(0, None, observe), 1)
        } else {
            self.begin_with_regulators(retuned.as_ref(), observe)
        };
        let Standing { law, check, .. } = self.retry(self.deepen(first, observe), regulator, observe);
        // Where the law is not tied to the LQR at rest, nothing else ensures that it is no worse.
        if check.failures > 0.0 || !self.design.rests() || self.design.layout().uncertain > 0 {
            let linear = self.design.linear_law();
            if Check::new(self, &linear, 0).is_better_than(&check) {
                return Law { tape: linear, origin: Origin::Unbeaten };
            }
        }
        law
    }

    /// Improves on the true LQR and on a retuned one, and explores too unless the LQR is a sure guide.
    fn begin_with_regulators(&self, retuned: Option<&Search<'_>>, observe: Observer<'_>) -> Standing {
        let regulator = match retuned {
            Some(retuned) => {
                let [one, other] =
                    side_by_side([retuned, self], observe, |from, observe| self.regulate(from, 0, observe));
                one.or(other)
            }
            None => self.regulate(self, 0, observe),
        };
        if retuned.unwrap_or(self).pilot.lost > DOUBTFUL || (self.turns() && self.pilot.lost > 0.0) {
            Standing::new(regulator.or(self.explore(0, None, observe)), 1)
        } else {
            Standing::new(regulator, 0)
        }
    }

    /// If an explorer leads, but cheaper ways are known than those it takes, there may be cheaper ones still.
    /// Pioneers look for them, and larger explorers learn from all the records.
    fn deepen(&self, standing: Standing, observe: Observer<'_>) -> Standing {
        // Regret says little while many starts fail, or where records are partly the luck of the noise.
        let telling = standing.check.failures <= BROKEN && self.design.layout().noises == 0;
        match standing.latest.regret().filter(|_| telling) {
            Some((regret, records)) if regret > REGRET && self.options.effort >= THOROUGH_EFFORT => {
                let mut records = records.clone();
                self.pioneer(&mut records, observe);
                let larger = self.explore(1, Some(&records), observe);
                Standing::new(standing.latest.or(larger), 2)
            }
            _ => standing,
        }
    }

    /// While starts fail: mends the latest attempt if they are few, and otherwise begins again.
    fn retry(&self, mut standing: Standing, regulator: &Search<'_>, observe: Observer<'_>) -> Standing {
        let mut calmed = false;
        for _ in 0..(RETRIES.0 * self.options.effort).min(RETRIES.1) as usize {
            let (failures, rounds) = (standing.check.failures, standing.explored);
            if failures == 0.0 {
                break;
            }
            standing.latest = if standing.latest.check.lost <= BROKEN {
                self.mend(standing.latest, observe)
            } else if !std::mem::replace(&mut calmed, true) {
                self.regulate(regulator, 1, observe)
            } else {
                standing.explored += 1;
                self.explore(rounds, None, observe)
            };
            if standing.latest.check.is_better_than(&standing.check) {
                standing = Standing::new(standing.latest, standing.explored);
            }
            // If a larger explorer loses as many starts, they are most likely beyond any controller.
            if rounds > 0 && standing.explored > rounds && standing.check.failures > 0.8 * failures {
                break;
            }
        }
        standing
    }
}
