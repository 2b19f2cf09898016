//! `[states]`, `[controls]` and `[references]`.

use costate_autodiff::Tape;
use costate_plants::{
    Control, DeadBand, Interval, MAX_HORIZON, MAX_PREVIEW, MAX_VARIABLES, Reference, State, StateKind,
};

use super::Reader;
use crate::error::{ErrorKind, Result};
use crate::item::{Item, Section};

impl<'a> Reader<'a, '_> {
    pub fn states(&self) -> Result<Vec<State>> {
        let states = self.states.iter().map(|entry| {
            let fields = entry.fields(&["start", "angle", "limits", "free", "tolerance"], "{ start = [-1, 1] }")?;
            let tolerance = fields.get("tolerance").map(|item| self.scope.number_that(item, "positive", |it| it > 0.0));
            Ok(State {
                name: entry.key.to_owned(),
                start: self.range_in(fields, "start")?,
                angle: fields.flag("angle")?,
                limits: self.limits_in(fields)?,
                free: fields.flag("free")?,
                tolerance: tolerance.transpose()?,
                kind: StateKind::Named,
            })
        });
        states.collect()
    }

    pub fn controls(&self) -> Result<Vec<Control>> {
        if self.controls.is_empty() && self.is_strict() {
            return Err(ErrorKind::Missing.at(None, "there are no `[controls]`").help("the plant needs at least one"));
        }
        let controls = self.controls.iter().zip(&self.shared_delays).map(|(entry, shared)| {
            let fields =
                entry.fields(&["limits", "rate", "delay", "dead_band", "values", "dwell"], "{ limits = [-1, 1] }")?;
            let delay = fields.get("delay").map(|item| {
                // A first guess at a dead time need not be a whole number of the log's steps.
                let steps = match self.is_strict() {
                    true => self.scope.count(item, 0, MAX_VARIABLES),
                    false => self.scope.number_that(item, "zero or more", |it| it >= 0.0).map(|it| it.round() as usize),
                };
                steps.map_err(|fault| fault.help("a delay is counted in steps"))
            });
            let (limits, dead_band) = (self.limits_in(fields)?, self.dead_band_in(fields)?);
            let passing = |band: DeadBand| Interval::new(band.effect(limits.low), band.effect(limits.high));
            let plain = Control { limits: dead_band.map_or(limits, passing), ..Control::new(entry.key, 0.0, 0.0) };
            Ok(Control {
                dead_band,
                rate: self.rate_in(fields)?,
                delay: delay.unwrap_or(Ok(0))? + shared,
                ..self.switch_in(entry.key, fields)?.unwrap_or(plain)
            })
        });
        controls.collect()
    }

    /// From a problem's signals to each control's delay in steps.
    pub fn delays(&self) -> Result<Tape> {
        let delay = |entry: &Item<'a>| {
            let given = entry.as_section().and_then(|fields| fields.get("delay"));
            Ok(given.map_or(Ok(self.scope.literal(0.0)), |item| self.scope.value(item))?.var)
        };
        Ok(self.scope.graph.finish(&self.controls.iter().map(delay).collect::<Result<Vec<_>>>()?))
    }

    pub fn references(&self, moves: &[bool]) -> Result<Vec<Reference>> {
        let references = self.references.iter().zip(moves).map(|(entry, &moves)| {
            let fields = entry.fields(&["range", "rate", "preview"], "{ range = [-1, 1] }")?;
            if let Some(rate) = fields.get("rate").filter(|_| moves) {
                let message = format!("`{}` moves by its equation, so it takes no `rate`", entry.key);
                return Err(rate.key_fault(ErrorKind::Conflict, message));
            }
            let (range, rate) = (self.range_in(fields, "range")?, self.rate_in(fields)?);
            let preview = fields.get("preview").map_or(Ok(0), |item| self.scope.count(item, 0, MAX_PREVIEW));
            let preview = preview.map_err(|fault| fault.help("it is counted in steps"))?;
            Ok(Reference { name: entry.key.to_owned(), range, moves, rate, preview })
        });
        references.collect()
    }

    /// The control, if it has `values`.
    fn switch_in(&self, name: &str, fields: Section<'a>) -> Result<Option<Control>> {
        let Some(item) = fields.get("values") else {
            let needless = |dwell: Item<'a>| dwell.key_fault(ErrorKind::Conflict, "`dwell` needs `values`");
            return fields.get("dwell").map_or(Ok(None), |dwell| Err(needless(dwell)));
        };
        ["limits", "rate", "dead_band"].iter().try_for_each(|other| fields.exclude("values", other))?;
        let values = item.list()?.into_iter().map(|value| self.scope.number(value)).collect::<Result<Vec<_>>>()?;
        if values.len() < 2 {
            return Err(item.must_be("two or more numbers, like `[0, 1]`"));
        }
        let dwell = fields.get("dwell").map_or(Ok(1), |dwell| self.scope.count(dwell, 0, MAX_HORIZON));
        let dwell = dwell.map_err(|fault| fault.help("it is counted in steps"))?.max(1);
        Ok(Some(Control { dwell, ..Control::switched(name, &values) }))
    }

    fn dead_band_in(&self, fields: Section<'a>) -> Result<Option<DeadBand>> {
        let (Some(item), commands) = (fields.get("dead_band"), self.limits_in(fields)?) else { return Ok(None) };
        let fits = |width: f64| width >= 0.0 && width < commands.high.max(-commands.low);
        let width = self.scope.number_that(item, "zero or more, and less than the largest command", fits)?;
        let crosses = commands.low < width && commands.high > -width;
        if width > 0.0 && crosses && self.rate_in(fields)?.is_some() {
            let fault = item.key_fault(ErrorKind::Conflict, "a command with a `rate` cannot leap across a `dead_band`");
            return Err(
                fault.help("charge for `change` in `cost` in place of the `rate`, or keep `limits` outside the band")
            );
        }
        Ok((width > 0.0).then_some(DeadBand { width, commands }))
    }

    fn rate_in(&self, fields: Section<'a>) -> Result<Option<f64>> {
        let rate = fields.get("rate").map(|item| match self.scope.bound(item)? {
            rate if rate > 0.0 => Ok(rate),
            _ => Err(item.must_be("positive")),
        });
        Ok(rate.transpose()?.filter(|rate| rate.is_finite()))
    }

    fn range_in(&self, fields: Section<'a>, key: &str) -> Result<Interval> {
        self.needed(fields, key)?.map_or(Ok(Interval::ALL), |range| self.scope.range(range))
    }

    fn limits_in(&self, fields: Section<'a>) -> Result<Interval> {
        fields.get("limits").map_or(Ok(Interval::ALL), |limits| self.scope.limits(limits))
    }
}
