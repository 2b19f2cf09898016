//! A verdict as people read it.

use std::fmt;

use crate::numerals::{assignments, factors, mean_cost, percent, range, short};
use crate::verdict::{Fault, Named, Optimum, Verdict};

/// What a verdict that passes does, and does not, show.
pub const CAVEAT: &str =
    "This is evidence from simulating the model, not a proof, and it is only as good as the model.";
/// The most failing starts named in the causes, the most values in them unless there is only one, and the most
/// entries in a list.
const MOST_NAMED: usize = 3;
const MOST_VALUES: usize = 18;
const MOST_LISTED: usize = 6;

fn listed(entries: impl ExactSizeIterator<Item = String>) -> String {
    let more = entries.len().saturating_sub(MOST_LISTED);
    let last = (more > 0).then(|| format!("and {more} more"));
    entries.take(MOST_LISTED).chain(last).collect::<Vec<_>>().join(", ")
}

impl Verdict {
    /// The verdict in one sentence.
    pub fn headline(&self) -> String {
        let tried = self.starts.fresh + self.starts.searched;
        match self.starts.fresh_failed + self.starts.searched_failed {
            _ if self.passed => {
                format!("Passed: stable at rest, and all {tried} starts tried settle within their limits.")
            }
            0 => "Failed: the loop is unstable at rest.".to_owned(),
            failed if self.stability.stable => format!("Failed from {failed} of the {tried} starts tried."),
            failed => format!("Failed: the loop is unstable at rest, and {failed} of the {tried} starts tried fail."),
        }
    }

    /// Why it failed and what may help, a sentence each. Empty if it passed.
    pub fn causes(&self) -> Vec<String> {
        let mut causes = Vec::new();
        if !self.stability.stable {
            let (radius, at) = (self.stability.spectral_radius, &self.stability.at);
            let at = if at.is_empty() { String::new() } else { format!(" with {}", assignments(at)) };
            let why = match self.stability.by_simulation {
                true => "small pushes do not die away".to_owned(),
                false => format!("each step multiplies a small push by {}", radius as f32),
            };
            causes.push(format!("The loop is unstable at rest{at}: {why}."));
        }
        let room = MOST_VALUES / self.failures.first().map_or(1, |failure| failure.start.len());
        let named = self.failures.iter().take(room.clamp(1, MOST_NAMED));
        causes.extend(named.map(|failure| format!("From {}: {}.", assignments(&failure.start), failure.fault)));
        if !self.recoverable.is_empty() {
            let ranges = self.recoverable.iter().map(|Named { name, value }| format!("`{name}` in {}", range(*value)));
            let alike = if ranges.len() > MOST_LISTED { " narrowed alike" } else { "" };
            causes.push(format!("The controller does pass from starts with {}{alike}.", listed(ranges)));
        }
        let all =
            |kind: fn(&Fault) -> bool| !self.failures.is_empty() && self.failures.iter().all(|it| kind(&it.fault));
        if all(|fault| matches!(fault, Fault::Slow { .. })) {
            causes
                .push("If so slow a return is acceptable, raise `horizon`; if not, weigh that state more.".to_owned());
        } else if all(|fault| matches!(fault, Fault::Stuck { .. })) && self.evidence.plant_differs {
            causes.push("To reach the set-points on a plant that differs, train with `offset_free = true`.".to_owned());
        }
        causes
    }

    /// The findings, each with its subject.
    pub fn facts(&self) -> Vec<[String; 2]> {
        let mut facts = Vec::new();
        let mut add = |subject: &str, finding: String| facts.push([subject.to_owned(), finding]);
        add("Starts", self.describe_starts());
        let stable = if self.stability.stable { "stable" } else { "unstable" };
        let radius = match self.stability.by_simulation {
            true => format!("{stable} in runs from nearby, as the linearised loop cannot tell"),
            false => format!("{stable}, spectral radius {:.6}", self.stability.spectral_radius),
        };
        let largest = self.evidence.largest_offset.map(|index| &self.offsets[index]);
        let offset = largest.map(|Named { name, value }| format!("; largest offset {} in `{name}`", short(*value)));
        add("At rest", radius + &offset.unwrap_or_default());
        if self.cost.is_finite() && self.kl_rate.is_none() {
            add("Cost", format!("{} over the horizon, on average", short(self.cost)));
        }
        if let Some(lqr) = &self.lqr {
            let costs = format!("costs {} where the controller costs {}", short(lqr.cost), short(lqr.controller_cost));
            let fails = format!("fails from {} of {} starts", lqr.failed, lqr.starts);
            let finding = match lqr.failed {
                _ if !lqr.cost.is_finite() => fails,
                0 => format!("{costs}, over {} starts", lqr.starts),
                _ => format!("{fails}; from the others it {costs}"),
            };
            add("Clipped LQR", finding);
        }
        match self.optimum {
            Optimum::Compared { starts, excess } => {
                add("Optimality", format!("{} above trajectory optimisation, over {starts} starts", percent(excess)));
            }
            Optimum::Skipped { reason } if self.passed => add("Optimality", format!("not measured: {reason}")),
            Optimum::Skipped { .. } => {}
        }
        if let Some(rate) = &self.kl_rate {
            let theirs =
                self.lqr_kl_rate.as_ref().map(|rate| format!("; the linearised design has {}", mean_cost(rate.value)));
            let ours = format!("{:.4} per step, standard error {:.4}", rate.value, rate.standard_error);
            add("KL rate", ours + &theirs.unwrap_or_default());
        }
        if !self.tracking.is_empty() {
            let errors = self.tracking.iter().map(|Named { name, value }| format!("`{name}` {}", short(value.error)));
            add("Tracking error", format!("{} (late RMS, worst run)", listed(errors)));
        }
        if let Some(outside) = &self.outside_data {
            let (share, farthest) = (percent(outside.share), percent(outside.farthest));
            add("Outside the data", format!("{share} of the steps, by up to {farthest} of the data's range"));
        }
        if !self.limits.is_empty() {
            let reached =
                self.limits.iter().map(|it| format!("{} spans {} of {}", it.name, range(it.reached), range(it.limits)));
            add("Limits", listed(reached));
        }
        if let Some(margins) = &self.margins {
            let (gain, steps, noise) = (factors(margins.gain), margins.delay_steps, percent(margins.sensor_noise));
            let unit = if steps == 1 { "step" } else { "steps" };
            add("Margins", format!("gain {gain}, {steps} more {unit} of delay, sensor noise of {noise} of scale"));
            if !margins.parameters.is_empty() {
                add(
                    "Parameters",
                    listed(margins.parameters.iter().map(|it| format!("`{}` {}", it.name, factors(it.value)))),
                );
            }
        }
        for trial in &self.adaptation {
            let [frozen, adapted, retrained] = trial.costs().map(mean_cost);
            add(
                "Adaptation",
                format!("with {}: frozen {frozen}, adapted {adapted}, retrained {retrained}", trial.change()),
            );
        }
        facts
    }

    fn describe_starts(&self) -> String {
        let (starts, nudged) = (&self.starts, self.starts.nudged);
        let nudged = if nudged > 0 { format!(" ({nudged} only when nudged)") } else { String::new() };
        let (fresh, searched) = (starts.fresh, starts.searched);
        match starts.failing_share_below.map(percent) {
            Some(share) => format!(
                "{fresh} fresh and {searched} hard ones settle{nudged}; with 95 % confidence, under {share} of all would fail"
            ),
            None => format!(
                "{} of {fresh} fresh and {} of {searched} hard ones fail",
                starts.fresh_failed, starts.searched_failed
            ),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}", self.headline())?;
        let facts = self.facts();
        let width = facts.iter().map(|[subject, _]| subject.len()).max().unwrap_or(0);
        for [subject, finding] in facts {
            writeln!(formatter, "  {subject:width$}  {}", finding.replace('`', ""))?;
        }
        if self.passed { writeln!(formatter, "{CAVEAT}") } else { Ok(()) }
    }
}
