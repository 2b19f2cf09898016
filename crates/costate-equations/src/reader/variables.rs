//! `[states]`, `[controls]` and `[references]`.

use costate_plants::{Control, Interval, MAX_VARIABLES, Reference, State};

use super::Reader;
use crate::error::{ErrorKind, Result};
use crate::item::Section;

impl<'a> Reader<'a, '_> {
    pub fn states(&self) -> Result<Vec<State>> {
        let states = self.states.iter().map(|entry| {
            let fields = entry.fields(&["start", "angle", "limits", "free"], "{ start = [-1, 1] }")?;
            Ok(State {
                name: entry.key.to_owned(),
                start: self.range_in(fields, "start")?,
                angle: fields.flag("angle")?,
                limits: self.limits_in(fields)?,
                free: fields.flag("free")?,
            })
        });
        states.collect()
    }

    pub fn controls(&self) -> Result<Vec<Control>> {
        if self.controls.is_empty() && self.is_strict() {
            return Err(ErrorKind::Missing.at(None, "there are no `[controls]`").help("the plant needs at least one"));
        }
        let controls = self.controls.iter().map(|entry| {
            let fields = entry.fields(&["limits", "rate", "delay"], "{ limits = [-1, 1] }")?;
            let rate = fields.get("rate").map(|item| match self.scope.bound(item)? {
                rate if rate > 0.0 => Ok(rate),
                _ => Err(item.must_be("positive")),
            });
            let delay = fields.get("delay").map(|item| {
                self.scope.count(item, 0, MAX_VARIABLES).map_err(|fault| fault.help("a delay is counted in steps"))
            });
            Ok(Control {
                name: entry.key.to_owned(),
                limits: self.limits_in(fields)?,
                rate: rate.transpose()?.filter(|rate| rate.is_finite()),
                delay: delay.unwrap_or(Ok(0))?,
            })
        });
        controls.collect()
    }

    pub fn references(&self, moves: &[bool]) -> Result<Vec<Reference>> {
        let references = self.references.iter().zip(moves).map(|(entry, &moves)| {
            let fields = entry.fields(&["range"], "{ range = [-1, 1] }")?;
            Ok(Reference { name: entry.key.to_owned(), range: self.range_in(fields, "range")?, moves })
        });
        references.collect()
    }

    fn range_in(&self, fields: Section<'a>, key: &str) -> Result<Interval> {
        self.needed(fields, key)?.map_or(Ok(Interval::ALL), |range| self.scope.range(range))
    }

    fn limits_in(&self, fields: Section<'a>) -> Result<Interval> {
        fields.get("limits").map_or(Ok(Interval::ALL), |limits| self.scope.limits(limits))
    }
}
