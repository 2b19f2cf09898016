//! A verdict as people read it.

use std::fmt;

use costate_judge::numerals::{assignments, factors, mean_cost, percent, range, short};
use costate_judge::{Fragility, Named};

use crate::verdict::{Failure, Optimum, Price, Starts, Verdict};
use crate::{Margins, MarginsAtRest};

/// What a verdict that passes does, and does not, show.
pub const CAVEAT: &str =
    "This is evidence from simulating the model, not a proof, and it is only as good as the model.";
/// The most failing starts named in the causes, the most values in them unless there is only one, and the most
/// entries in a list.
const MOST_NAMED: usize = 3;
const MOST_VALUES: usize = 18;
const MOST_LISTED: usize = 6;

pub(crate) fn listed(entries: impl ExactSizeIterator<Item = String>) -> String {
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
            0 if self.stability.fragility.is_some() && self.stability.stable => {
                "Failed: the loop lacks its margins at rest.".to_owned()
            }
            0 if self.stability.stable => "Failed: the controller costs many times what can be reached.".to_owned(),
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
        causes.extend(self.stability.fragility.as_ref().map(describe_fragility));
        let room = MOST_VALUES / self.failures.first().map_or(1, |failure| failure.start.len());
        let named = self.failures.iter().take(room.clamp(1, MOST_NAMED));
        let mut named = named.map(|failure| format!("From {}: {}.", failure.describe(), failure.fault));
        causes.extend(named.next().into_iter().chain(self.prospect.map(|it| it.to_string())).chain(named));
        if let Optimum::FarAbove(gap) = &self.optimum {
            causes.extend(gap.causes());
        }
        if !self.recoverable.is_empty() {
            let ranges = self.recoverable.iter().map(|Named { name, value }| format!("`{name}` in {}", range(*value)));
            let alike = if ranges.len() > MOST_LISTED { " narrowed alike" } else { "" };
            causes.push(format!("The controller does pass from starts with {}{alike}.", listed(ranges)));
        }
        causes.extend(self.evidence.remedies.iter().cloned());
        causes
    }

    /// The findings, each with its subject.
    pub fn facts(&self) -> Vec<[String; 2]> {
        let mut facts = Vec::new();
        let mut add = |subject: &str, finding: String| facts.push([subject.to_owned(), finding]);
        add("Starts", self.starts.describe("settle"));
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
            Optimum::Skipped { .. } | Optimum::FarAbove(_) => {}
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
        if !self.states.is_empty() {
            add("States", listed(self.states.iter().map(|it| format!("`{}` spans {}", it.name, range(it.value)))));
        }
        if !self.limits.is_empty() {
            let reached =
                self.limits.iter().map(|it| format!("{} spans {} of {}", it.name, range(it.reached), range(it.limits)));
            add("Limits", listed(reached));
        }
        if let Some(Price { with, without }) = self.price {
            let more = percent((with - without) / without.abs());
            let costs = format!("{} where {} can be had without", short(with), short(without));
            add("Price of margins", format!("{more} more cost with exact actuators: {costs}"));
        }
        if let Some(margins) = &self.margins {
            margins.at_rest.iter().for_each(|at_rest| add("Margins at rest", at_rest.to_string()));
            add("Margins in runs", margins.to_string());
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
        if !self.unmodelled.is_empty() {
            let ratios = self.unmodelled.iter().map(|it| format!("{:.2} with {}", 1.0 + it.harm(), it.addition()));
            add("Wrong model", format!("adapted over frozen cost is {}", listed(ratios)));
        }
        facts
    }
}

impl Starts {
    /// `succeed` is the verb for what a good run does.
    pub(crate) fn describe(&self, succeed: &str) -> String {
        let (starts, nudged) = (self, self.nudged);
        let nudged = if nudged > 0 { format!(" ({nudged} only when nudged)") } else { String::new() };
        let (fresh, searched) = (starts.fresh, starts.searched);
        match starts.failing_share_below.map(percent) {
            Some(share) => format!(
                "{fresh} fresh and {searched} hard ones {succeed}{nudged}; with 95 % confidence, under {share} of all would fail"
            ),
            None => format!(
                "{} of {fresh} fresh and {} of {searched} hard ones fail",
                starts.fresh_failed, starts.searched_failed
            ),
        }
    }
}

impl Failure {
    /// Its start, and the changes of reference that followed.
    pub fn describe(&self) -> String {
        let changes =
            self.changes.iter().map(|it| format!("; then {} at time {}", assignments(&it.references), short(it.time)));
        assignments(&self.start) + &changes.collect::<String>()
    }
}

fn describe_fragility(Fragility { gains, delay, growth, at }: &Fragility) -> String {
    let gains = gains.iter().filter(|gain| gain.value != 1.0).map(|it| format!("`{}` ×{}", it.name, short(it.value)));
    let late = (*delay > 0.0).then(|| format!("{delay} samples more delay"));
    let at = if at.is_empty() { String::new() } else { format!(" at {}", assignments(at)) };
    format!(
        "With {}, the loop is unstable at rest{at}: each step multiplies a small push by {}.",
        gains.chain(late).collect::<Vec<_>>().join(" and "),
        *growth as f32
    )
}

fn describe_delay(time: f64, is_longest: bool) -> String {
    format!("delay {}{}", if is_longest { "above " } else { "" }, short(time))
}

impl fmt::Display for MarginsAtRest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let delay = describe_delay(self.delay, self.delay_is_longest);
        write!(formatter, "gain {}, further {delay} in units of time", factors(self.gain))
    }
}

impl fmt::Display for Margins {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (gain, delay) = (factors(self.gain), describe_delay(self.delay, self.delay_is_longest));
        let (steps, noise) = (self.delay_steps, percent(self.sensor_noise));
        let unit = if steps == 1 { "step" } else { "steps" };
        write!(formatter, "gain {gain}, further {delay} ({steps} {unit}), sensor noise of {noise} of scale")
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        summarise(formatter, (self.passed, &self.headline()), &self.cautions, self.facts())
    }
}

/// The headline, the cautions, and the facts in two columns.
pub(crate) fn summarise(
    formatter: &mut fmt::Formatter<'_>,
    (passed, headline): (bool, &str),
    cautions: &[String],
    facts: Vec<[String; 2]>,
) -> fmt::Result {
    writeln!(formatter, "{headline}")?;
    cautions.iter().try_for_each(|caution| writeln!(formatter, "Caution: {caution}"))?;
    let width = facts.iter().map(|[subject, _]| subject.len()).max().unwrap_or(0);
    for [subject, finding] in facts {
        writeln!(formatter, "  {subject:width$}  {}", finding.replace('`', ""))?;
    }
    if passed { writeln!(formatter, "{CAVEAT}") } else { Ok(()) }
}
