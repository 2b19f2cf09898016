//! `[goal]`, `[final]`, `final_cost` and `rests`.

use std::f64::consts::PI;

use costate_autodiff::Number;
use costate_plants::{Ending, Interval, Limit, Task};

use super::Reader;
use crate::error::{ErrorKind, Result};
use crate::item::Item;

impl<'a> Reader<'a, '_> {
    /// Whether the file's runs end, so that its expressions may read the time.
    pub fn ends(&self) -> bool {
        ["goal", "final", "final_cost"].iter().any(|key| self.top.get(key).is_some())
    }

    /// The task, if the file asks for more than regulation.
    pub fn task(&self) -> Result<Option<Task>> {
        let one_end = "a run ends either on reaching its goal, or after exactly `horizon` steps";
        self.top.exclude("goal", "final").map_err(|fault| fault.help(one_end))?;
        let any_has = |entries: &[Item<'a>], key| {
            entries.iter().any(|it| it.as_section().is_some_and(|it| it.get(key).is_some()))
        };
        let (switches, rests) = (any_has(&self.controls, "values"), self.top.get("rests"));
        let must_rest = rests.map(Item::flag).transpose()?;
        if let Some(item) = rests.filter(|_| must_rest == Some(true) && (self.ends() || switches)) {
            let why = if self.ends() { "a run that ends" } else { "a plant with a switched control" };
            return Err(item
                .key_fault(ErrorKind::Conflict, format!("{why} does not come to rest"))
                .help("leave it out"));
        }
        let mut previews = self.references.iter().filter_map(|it| it.as_section()?.get("preview"));
        let (ending, section) = if self.top.get("goal").is_some() {
            (Ending::Goal, "goal")
        } else if self.ends() {
            (Ending::Horizon, "final")
        } else if switches || must_rest == Some(false) {
            return Ok(Some(Task::new(Ending::Never)));
        } else {
            return Ok(previews.any(|it| self.scope.number(it).ok() != Some(0.0)).then(|| Task::new(Ending::AtRest)));
        };
        let bounds =
            self.separate_entries(section)?.into_iter().map(|entry| self.bound(entry)).collect::<Result<_>>()?;
        let final_cost = self.top.get("final_cost").map(|item| self.scope.signal(item)).transpose()?;
        Ok(Some(Task { ending, bounds, final_cost: final_cost.map(|cost| self.scope.graph.finish(&[cost])) }))
    }

    fn bound(&self, entry: Item<'a>) -> Result<Limit> {
        let names = [&self.states[..], &self.top.entries("define")?, &self.outputs].concat();
        let Some(value) = self.scope.get(entry.key).filter(|_| names.iter().any(|name| name.key == entry.key)) else {
            let fault =
                entry.key_fault(ErrorKind::Unknown, format!("`{}` is no state, and not in `[define]`", entry.key));
            return Err(fault.suggest(entry.key, names.iter().map(|name| name.key)));
        };
        let (mut value, mut bounds) = (value.outside_cost(entry)?, self.scope.limits(entry)?);
        if bounds == Interval::ALL {
            return Err(entry.must_be("finite at one end at least"));
        }
        let state = self.states.iter().find(|state| state.key == entry.key).and_then(|state| state.as_section());
        if state.map_or(Ok(false), |fields| fields.flag("angle"))? {
            (value, bounds) = (value.wrap(), Interval::new(bounds.low.max(-PI), bounds.high.min(PI)));
            if bounds.low >= bounds.high {
                let remedy = "to aim at half a turn, bound a name that is defined as `wrap(angle - pi)`";
                return Err(entry.must_be("between -π and π, since an angle is wrapped first").help(remedy));
            }
        }
        Ok(Limit { name: entry.key.to_owned(), value: self.scope.graph.finish(&[value]), bounds })
    }
}
