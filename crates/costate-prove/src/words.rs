//! A proof in words.

use std::fmt::{self, Display};

use costate_plants::{Interval, StateKind, significant};

use crate::{Ending, Failure, Proof};

/// A range, rounded inwards to three digits of its width.
fn inwards(Interval { low, high }: Interval) -> String {
    let unit = 10_f64.powf((high - low).log10().floor() - 2.0);
    let [low, high] = [(low / unit).ceil(), (high / unit).floor()].map(|count| significant(count * unit + 0.0, 12));
    format!("[{low}, {high}]")
}

impl Proof {
    /// The finding in one sentence.
    pub fn headline(&self) -> String {
        // Rounded down, so that a part never reads as the whole.
        let percent = (self.share * 1e4).floor() / 100.0;
        let about = if self.share_is_sampled { "about " } else { "" };
        match &self.obstacle {
            Some(obstacle) => format!("Nothing is proved: {obstacle}."),
            None if self.is_whole() => "Proved: the whole range.".into(),
            None if self.cells == 0 => "Nothing is proved in the time given.".into(),
            None if percent == 0.0 && self.smaller.is_some() => "Proved in part: a smaller range.".into(),
            None => format!("Proved in part: {about}{percent} % of the range."),
        }
    }

    /// What holds for the starts that are proved, if there are any.
    pub fn theorem(&self) -> Option<String> {
        let problem = &self.problem;
        let uncertain = problem.parameters.iter().any(|it| it.range.is_some());
        let context = match (problem.has_changing_references(), uncertain) {
            (false, false) => "",
            (true, false) => ", with any constant references in their ranges",
            (false, true) => ", with any constant parameters in their ranges",
            (true, true) => ", with any constant references and parameters in their ranges",
        };
        let starts = match (self.is_whole(), context) {
            (true, _) => format!("every start in the range{context}"),
            (false, "") => "every start in the proved part".to_owned(),
            (false, _) => "every start in the proved part, with its references and parameters held constant".to_owned(),
        };
        let ending = |(state, ending): (&costate_plants::State, &Ending)| {
            let turns = if state.angle { ", up to whole turns" } else { "" };
            // The printed rest value is rounded, and the printed distance allows for that and for its own rounding.
            let unit = 10_f64.powf(ending.within.log10().floor() - 1.0);
            let (rest, within) =
                ((ending.rest / unit).round() * unit + 0.0, ((ending.within / unit).ceil() + 1.0) * unit);
            let rest = if context.is_empty() { significant(rest, 12).to_string() } else { "its rest value".into() };
            format!("`{}` within {} of {rest}{turns}", state.name, significant(within, 3))
        };
        let endings: Vec<String> = problem.states.iter().zip(&self.endings).map(ending).collect();
        let bounds =
            || if problem.task.as_ref().is_some_and(|it| it.bounds.is_empty()) { "" } else { " within its bounds" };
        let outcome = match (problem.task.as_ref().map(|task| task.ending), self.steps.unwrap_or(0)) {
            (None, _) => format!("comes to stay with {}", endings.join(", ")),
            (Some(costate_plants::Ending::Goal), steps) => format!("reaches its goal within {steps} steps"),
            (Some(_), steps) => format!("ends{} after {steps} steps", bounds()),
        };
        let limits = if problem.all_limits().is_empty() { "" } else { "keeps every limit at every sample, and " };
        let mut theorem =
            format!("From {starts}, the model under the exported single-precision controller {limits}{outcome}.");
        if let Some(smaller) = &self.smaller {
            let ranges: Vec<_> =
                smaller.ranges.iter().map(|(name, it)| format!("`{name}` in {}", inwards(*it))).collect();
            let percent = (smaller.scale * 1e3).floor() / 10.0;
            theorem += &format!(" That part holds a range of {percent} % of each width: {}.", ranges.join(", "));
        }
        if !context.is_empty() && !self.endings.is_empty() {
            let offsets = problem.states.iter().zip(&self.endings);
            let offsets: Vec<_> =
                offsets.map(|(it, end)| format!("{} in `{}`", significant(end.offset, 2), it.name)).collect();
            theorem +=
                &format!(" Where they were sampled, the rest values miss the goal by up to {}.", offsets.join(", "));
        }
        (self.cells > 0).then_some(theorem)
    }

    /// The start that fails and what goes wrong, in one sentence.
    pub fn counterexample(&self) -> Option<String> {
        let (Failure { start, fault }, problem) = (self.failure.as_ref()?, &self.problem);
        let states = problem.states.iter().zip(&start.state).filter(|(it, _)| it.kind != StateKind::Clock);
        let states = states.map(|(it, value)| (&it.name, value));
        let references = problem.references.iter().map(|it| &it.name).zip(&start.reference);
        let uncertain = problem.parameters.iter().zip(&start.parameter).filter(|(it, _)| it.range.is_some());
        let values = states.chain(references).chain(uncertain.map(|(it, value)| (&it.name, value)));
        let values: Vec<String> = values.map(|(name, value)| format!("{name} = {value}")).collect();
        Some(format!("A start fails in simulation: from {}, {fault}.", values.join(", ")))
    }
}

impl Display for Proof {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.headline())?;
        self.counterexample().iter().try_for_each(|sentence| write!(formatter, "\n{sentence}"))?;
        let Some(theorem) = self.theorem() else { return Ok(()) };
        write!(formatter, "\n{theorem}\nThis leaves out:")?;
        self.left_out.iter().try_for_each(|item| write!(formatter, "\n  - {item}"))
    }
}
