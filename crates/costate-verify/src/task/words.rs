//! A task's verdict as people read it.

use std::fmt;

use costate_judge::numerals::{assignments, percent, range, short};
use costate_judge::task::Miss;
use costate_judge::{Approach, Named};
use costate_plants::Ending;

use super::{Failure, Optimum, Verdict};
use crate::words::{listed, summarise};

/// The most failing runs that the causes name.
const MOST_NAMED: usize = 3;

impl Verdict {
    /// The verdict in one sentence.
    pub fn headline(&self) -> String {
        let (tried, failed) =
            (self.starts.fresh + self.starts.searched, self.starts.fresh_failed + self.starts.searched_failed);
        let done = match self.ending {
            Ending::Goal => "reach the goal in time, within their limits",
            Ending::Horizon if self.ends.is_empty() => "keep their limits to the end",
            Ending::Horizon => "keep their limits, and end within their bounds",
            Ending::Never => "keep going within their limits",
            Ending::AtRest => "settle within their limits",
        };
        match failed {
            _ if self.passed => format!("Passed: all {tried} runs tried {done}."),
            0 => "Failed: the controller costs far more than what can be reached.".to_owned(),
            _ if self.possible == Some(false) => {
                format!("Failed from {failed} of the {tried} starts tried, and the task seems impossible from some.")
            }
            _ => format!("Failed from {failed} of the {tried} starts tried."),
        }
    }

    /// Why it failed and what may help, a sentence each. Empty if it passed.
    pub fn causes(&self) -> Vec<String> {
        let describe = |Failure { start, references_change, late, fault }: &Failure| {
            format!(
                "From {}{}{}: {fault}.",
                assignments(start),
                if *references_change { ", with changing references" } else { "" },
                late.map(|time| format!(", by time {}", short(time))).unwrap_or_default()
            )
        };
        let prospect = match self.possible {
            Some(true) => Some(
                "Commands were found that do the task from that start, knowing the plant and meeting no noise. Train with a \
                 higher `--effort` or another `--seed`, or leave more room for what the controller cannot know.",
            ),
            Some(false) => Some(
                "No commands were found that do the task from that start, so it seems impossible there: narrow the start \
                 ranges, widen a limit or a bound, or lengthen `horizon`.",
            ),
            None if self.failures.first().is_some_and(|it| matches!(it.fault, Miss::Unsure { .. })) => Some(
                "The controller sets `done` only when its estimate lies well inside the goal: widen the bounds, or \
                 measure what they bound more finely.",
            ),
            None if self.failures.first().is_some_and(|it| it.references_change) => Some(
                "No run failed while its references were held: narrow their ranges, or give them a `rate` or a `preview`.",
            ),
            None => None,
        };
        let mut named = self.failures.iter().take(MOST_NAMED).map(describe);
        let mut causes: Vec<String> =
            named.next().into_iter().chain(prospect.map(str::to_owned)).chain(named).collect();
        if let Some(Optimum { starts, cost, reachable, .. }) = self.optimum.filter(|it| it.far_above) {
            let (cost, reachable) = (short(cost), short(reachable));
            causes.push(format!(
                "From {starts} starts it costs {cost} on average, where other commands cost {reachable}."
            ));
            causes.push("Train with a higher `--effort`, or another `--seed`.".to_owned());
        }
        causes
    }

    /// The findings, each with its subject.
    pub fn facts(&self) -> Vec<[String; 2]> {
        let mut facts = vec![["Starts".to_owned(), self.starts.describe("pass")]];
        let mut add =
            |subject: &str, finding: String| facts.extend((!finding.is_empty()).then(|| [subject.to_owned(), finding]));
        if self.cost.is_finite() {
            let span =
                if matches!(self.ending, Ending::Goal | Ending::Horizon) { "for a run" } else { "over the horizon" };
            let lasting = self.lasting_cost.map(|cost| format!("; {} per step in the fourth", short(cost)));
            add("Cost", format!("{} {span}, on average{}", short(self.cost), lasting.unwrap_or_default()));
        }
        if let Some([mean, most]) = self.time.filter(|[mean, _]| mean.is_finite()) {
            add("Time", format!("{} on average, and {} at most", short(mean), short(most)));
        }
        add(
            "Optimum",
            match self.optimum {
                Some(Optimum { starts, cost, reachable, excess, .. }) if excess > 1.0 => {
                    format!(
                        "costs {} where trajectory optimisation costs {}, from {starts} starts",
                        short(cost),
                        short(reachable)
                    )
                }
                Some(Optimum { starts, excess, .. }) if excess < 1e-7 => {
                    format!("a local search from {starts} of its runs finds nothing cheaper")
                }
                Some(Optimum { starts, excess, .. }) => {
                    format!("{} above trajectory optimisation, from {starts} starts", percent(excess))
                }
                None => "not compared".to_owned(),
            },
        );
        let approach = |it: &Approach| format!("{} in {} of {}", it.name, range(it.reached), range(it.limits));
        add("Limits", listed(self.limits.iter().map(approach)));
        add("Ends", listed(self.ends.iter().map(approach)));
        let failing = |Named { name, value }: &Named<f64>| format!("{} of runs fail with {name}", percent(*value));
        add("Actuators", listed(self.fragility.iter().map(failing)));
        facts
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        summarise(formatter, (self.passed, &self.headline()), &self.cautions, self.facts())
    }
}
