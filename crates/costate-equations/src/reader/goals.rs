//! `cost`, `[ideal]`, `[limits]` and `[starts]`.

use costate_plants::{Ideal, Limit, MAX_COMPONENTS, MAX_VARIABLES, Objective};

use super::Reader;
use crate::error::{ErrorKind, Result};
use crate::item::Item;

/// The most limits, or measurements, times the operations of the whole problem.
const MAX_COPIED_OPERATIONS: usize = 10_000_000;

impl<'a> Reader<'a, '_> {
    pub fn objective(&self) -> Result<Objective> {
        self.top.exclude("cost", "ideal")?;
        if let Some(section) = self.top.get("ideal") {
            return self.ideal(section).map(Objective::Ideal);
        } else if let Some(components) = self.top.get("components") {
            return Err(components.key_fault(ErrorKind::Conflict, "`components` needs `[ideal]` in place of `cost`"));
        }
        let given =
            if self.top.get("final_cost").is_some() { self.top.get("cost") } else { self.needed(self.top, "cost")? };
        let cost = given.map_or(Ok(self.scope.literal(0.0)), |cost| self.scope.value(cost))?;
        Ok(Objective::Cost(self.scope.graph.finish(&[cost.var])))
    }

    fn ideal(&self, section: Item<'a>) -> Result<Ideal> {
        let names = [&self.states[..], &self.controls].concat();
        let (mut means, mut deviations) = (Vec::new(), Vec::new());
        for (name, entry) in names.iter().zip(self.entries_for("ideal", &names, "a state or a control")?) {
            let missing =
                || section.key_fault(ErrorKind::Missing, format!("`[ideal]` has no entry for `{}`", name.key));
            let fields = entry.ok_or_else(missing)?.fields(&["mean", "std"], "{ mean = 0, std = 1 }")?;
            let std = fields.require("std")?;
            let deviation = self.scope.value(std)?;
            if deviation.nominal.is_some_and(|deviation| deviation <= 0.0) {
                return Err(std.must_be("positive"));
            }
            means.push(self.scope.signal(fields.require("mean")?)?);
            deviations.push(deviation.outside_cost(std)?);
        }
        let components = self.top.get("components").map_or(Ok(1), |item| self.scope.count(item, 1, MAX_COMPONENTS))?;
        Ok(Ideal { mean: self.scope.graph.finish(&means), std: self.scope.graph.finish(&deviations), components })
    }

    /// The bounds on defined names that a section holds.
    pub fn limits(&self, section: &str) -> Result<Vec<Limit>> {
        let definitions = [self.top.entries("define")?, self.outputs.clone()].concat();
        let limits = self.separate_entries(section)?.into_iter().map(|entry| {
            let defined = definitions.iter().any(|definition| definition.key == entry.key);
            let fault = || entry.key_fault(ErrorKind::Unknown, format!("`{}` is not in `[define]`", entry.key));
            let value = match self.scope.get(entry.key) {
                Some(value) if defined => self.scope.graph.finish(&[value.outside_cost(entry)?]),
                Some(_) => return Err(fault().help("a state or a control takes its bounds in its own entry")),
                None => return Err(fault().suggest(entry.key, definitions.iter().map(|definition| definition.key))),
            };
            Ok(Limit { name: entry.key.to_owned(), value, bounds: self.scope.limits(entry)? })
        });
        limits.collect()
    }

    /// The entries of a section in which each gets a tape of its own, cut from the whole graph.
    pub fn separate_entries(&self, section: &str) -> Result<Vec<Item<'a>>> {
        let (entries, operations) = (self.top.entries(section)?, self.scope.graph.size());
        let most = (MAX_COPIED_OPERATIONS / operations).min(MAX_VARIABLES);
        match entries.get(most) {
            Some(extra) => {
                let message = format!("a problem of {operations} operations may have at most {most} {section}");
                Err(extra.key_fault(ErrorKind::TooLarge, message))
            }
            None => Ok(entries),
        }
    }
}
