//! Which attempts to make, when to go on with one, and which to keep.

use costate_controllers::design::Design;

use super::candidate::{Candidate, Law, Origin, side_by_side};
use super::check::{Check, Rigour};
use super::log::{Entry, Stage};
use super::setup::{CHECKED_EFFORT, Observer, Setup};
use crate::trainer::Style;

/// Retries at an effort of one, and at most.
const RETRIES: (f64, f64) = (4.0, 12.0);
const RETRIES_FOR_COST: usize = 2;
/// If the LQR loses more than this share of its runs, improving on it may miss the best way to rest.
const DOUBTFUL: f64 = 0.15;
/// If it loses more than this share, improving on it is unlikely to do at all.
const HOPELESS: f64 = 0.6;
/// The prices on errors and on commands of the other LQRs that are then tried: three gentler, and two bolder.
const RETUNINGS: [(f64, f64); 5] = [(0.0, 0.1), (0.0, 1.0), (0.0, 10.0), (10.0, 0.0), (300.0, 0.0)];
/// An attempt that loses more than this share of the check's runs is begun anew, not mended.
const BROKEN: f64 = 0.1;
/// A regulator that passes a limit by far in more than this share of them is not enough.
const OVERRUNS: f64 = 0.04;
/// From this effort on, larger explorers follow if the first cost more than this share above their best trajectories.
const THOROUGH_EFFORT: f64 = 0.75;
const REGRET: f64 = 0.02;

/// The best law of a search, with its check. At a low effort that is an empty one.
pub(super) type Found = (Law, Check);

/// A search under way.
struct Course<'a> {
    setup: &'a Setup<'a>,
    /// The same problem from a gentler or bolder LQR, if that loses far fewer runs.
    retuned: Option<&'a Setup<'a>>,
    observe: Observer<'a>,
    log: &'a mut Vec<Entry>,
    /// Rounds of explorers so far.
    explored: u64,
}

/// Goes through the stages that a problem calls for, and notes each in `log`.
pub(super) fn search(setup: &Setup<'_>, observe: Observer<'_>, log: &mut Vec<Entry>) -> Found {
    // A held command would hide that the LQR leaves nothing to gain.
    let coarse = setup.coarsened().filter(|_| !setup.is_linear_quadratic());
    let setup = coarse.as_ref().unwrap_or(setup);
    let prices = RETUNINGS.into_iter().filter(|_| setup.calibration.lost > DOUBTFUL && !setup.design.swings_up());
    let designs: Vec<Design> = prices.filter_map(|(errors, commands)| setup.design.retuned(errors, commands)).collect();
    let retuned = designs
        .iter()
        .map(|design| Setup::new(design, setup.options))
        .map(|fine| fine.coarsened().unwrap_or(fine))
        .min_by(|a, b| a.calibration.lost.total_cmp(&b.calibration.lost));
    let retuned = retuned.filter(|it| it.calibration.lost < 0.5 * setup.calibration.lost);
    let mut course = Course { setup, retuned: retuned.as_ref(), observe, log, explored: 0 };
    if setup.options.effort < CHECKED_EFFORT {
        return (course.unchecked(), Check::default());
    }
    let first = course.begin();
    let best = course.deepen(first);
    if best.check.failures == 0.0 && !best.check.fragile {
        return (best.law, best.check);
    }
    let linear = course.linear();
    let best = course.retry(best, &linear.1);
    if linear.1.is_better_than(&best.1) { linear } else { best }
}

impl<'a> Course<'a> {
    /// Where regulators set out from.
    fn regulating(&self) -> &'a Setup<'a> {
        self.retuned.unwrap_or(self.setup)
    }

    fn is_hopeless(&self) -> bool {
        self.regulating().calibration.lost > if self.setup.design.swings_up() { 0.5 * HOPELESS } else { HOPELESS }
    }

    fn noted(&mut self, stage: Stage, candidate: Candidate) -> Candidate {
        self.log.push(Entry::new(stage, &candidate.check));
        candidate
    }

    fn unchecked(&mut self) -> Law {
        let (setup, style) =
            if self.is_hopeless() { (self.setup, Style::Explore) } else { (self.regulating(), Style::Regulate) };
        setup.unchecked(style, self.observe)
    }

    fn explore(&mut self) -> Candidate {
        let explorer = self.setup.explore(self.explored, None, self.observe);
        self.explored += 1;
        self.noted(Stage::Explore, explorer)
    }

    /// Improves on the true LQR and on a retuned one, and explores too unless the LQR is a sure guide.
    fn begin(&mut self) -> Candidate {
        let setup = self.setup;
        if self.is_hopeless() {
            return self.explore();
        }
        let regulator = match self.retuned {
            Some(retuned) => {
                let [one, other] =
                    side_by_side([retuned, setup], self.observe, |from, observe| setup.regulate(from, 0, observe));
                one.or(other)
            }
            None => setup.regulate(setup, 0, self.observe),
        };
        let mut regulator = self.noted(Stage::Regulate, regulator);
        let doubtful =
            self.regulating().calibration.lost > DOUBTFUL || (setup.design.swings_up() && setup.calibration.lost > 0.0);
        if !doubtful && regulator.check.overrun > OVERRUNS && regulator.check.lost <= BROKEN {
            let mended = setup.mend(regulator, self.observe);
            regulator = self.noted(Stage::Mend, mended);
        }
        // Beyond a point of no return a limit's price has no useful slope. A critic of values sees it coming all the same.
        let overruns = regulator.check.overrun > OVERRUNS;
        if overruns || doubtful { regulator.or(self.explore()) } else { regulator }
    }

    /// If an explorer leads, but cheaper ways are known than those it takes, there may be cheaper ones still.
    /// Brief explorers look for them, and larger ones learn from all the best trajectories.
    fn deepen(&mut self, best: Candidate) -> Candidate {
        // Regret says little while many starts fail, or where runs never arrive, and the best are partly luck.
        let design = self.setup.design;
        let telling = best.check.failures <= BROKEN && design.rests() && design.layout().noises == 0;
        match best.regret().filter(|_| telling) {
            Some((regret, trajectories)) if regret > REGRET && self.setup.options.effort >= THOROUGH_EFFORT => {
                let mut trajectories = trajectories.clone();
                self.setup.pioneer(&mut trajectories, self.observe);
                let larger = self.setup.explore(1, Some(&trajectories), self.observe);
                self.explored = 2;
                best.or(self.noted(Stage::Deepen, larger))
            }
            _ => best,
        }
    }

    fn linear(&mut self) -> Found {
        let law = Law::untrained(self.setup.design.linear_law(), Origin::Unbeaten);
        let check = Check::new(self.setup, &law.tape, Rigour::Round(0), self.setup.suspects);
        self.log.push(Entry::new(Stage::Linear, &check));
        (law, check)
    }

    /// While starts fail: mends the latest attempt if they are few, and otherwise begins again. So it does, once, after a
    /// mend that spoilt a regulator.
    fn retry(&mut self, mut latest: Candidate, linear: &Check) -> Found {
        let (mut best, mut calmed, mut spoilt) = ((latest.law.clone(), latest.check.clone()), false, false);
        let mut retries = (RETRIES.0 * self.setup.options.effort).min(RETRIES.1) as usize;
        // With an LQR that passes, a retry can gain no more than some cost, and is worth it only if that looks likely.
        if linear.failures == 0.0 {
            retries =
                retries.min(if best.1.cost < linear.cost || best.1.lost <= BROKEN { RETRIES_FOR_COST } else { 0 });
        }
        for _ in 0..retries {
            let (failures, rounds) = (best.1.failures, self.explored);
            if failures == 0.0 && !spoilt {
                break;
            }
            latest = if !std::mem::take(&mut spoilt) && latest.check.lost <= BROKEN {
                let before = latest.check.clone();
                let mended = self.setup.mend(latest, self.observe);
                spoilt =
                    !calmed && mended.law.origin == Origin::Trained(Style::Regulate) && mended.check.spoils(&before);
                self.noted(Stage::Mend, mended)
            } else if !std::mem::replace(&mut calmed, true) {
                let calmer = self.setup.regulate(self.regulating(), 1, self.observe);
                self.noted(Stage::Regulate, calmer)
            } else {
                self.explore()
            };
            if latest.check.is_better_than(&best.1) {
                best = (latest.law.clone(), latest.check.clone());
            }
            // If a larger explorer loses as many starts, they are most likely beyond any controller.
            if rounds > 0 && self.explored > rounds && best.1.failures > 0.8 * failures {
                break;
            }
        }
        best
    }
}
