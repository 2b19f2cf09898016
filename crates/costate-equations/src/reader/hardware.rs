//! `[margins]` and `[measurements]`.

use costate_autodiff::Var;
use costate_plants::{Interval, MAX_VARIABLES, Measurement};

use super::Reader;
use crate::error::{ErrorKind, Result};
use crate::item::Item;

impl<'a, 'g> Reader<'a, 'g> {
    /// The gains and the delay, where they are stated.
    pub fn margins(&self, dt: f64) -> Result<(Option<Interval>, Option<f64>)> {
        let Some(section) = self.top.get("margins") else { return Ok((None, None)) };
        let fields = section.fields(&["gain", "delay"], "{ gain = [0.8, 1.2], delay = 0.01 }")?;
        let gain = fields.get("gain").map(|item| match self.scope.range(item)? {
            gain if gain.low > 0.0 && gain.contains(1.0) => Ok(gain),
            _ => Err(item.must_be("a range of positive factors that holds 1, like `[0.8, 1.2]`")),
        });
        let (longest, wanted) = (MAX_VARIABLES as f64 * dt, format!("a time from 0 to {MAX_VARIABLES} samples"));
        let delay =
            fields.get("delay").map(|it| self.scope.number_that(it, &wanted, |it| (0.0..=longest).contains(&it)));
        Ok((gain.transpose()?, delay.transpose()?))
    }

    pub fn measurements(&self) -> Result<Vec<Measurement>> {
        self.separate_entries("measurements")?.into_iter().map(|entry| self.measurement(entry)).collect()
    }

    fn measurement(&self, entry: Item<'a>) -> Result<Measurement> {
        let keys = ["value", "noise", "step", "delay", "every", "bias", "wraps"];
        let fields = entry.fields(&keys, "{ value = \"x\", noise = 0.01 }")?;
        let size =
            |key| fields.get(key).map_or(Ok(0.0), |it| self.scope.number_that(it, "zero or more", |it| it >= 0.0));
        let steps = |key, least: usize| {
            let most = MAX_VARIABLES.saturating_sub(self.scope.unnamed.borrow().len());
            let steps = fields.get(key).map_or(Ok(least), |item| self.scope.count(item, least, most));
            steps.map_err(|fault| fault.help("it is counted in steps"))
        };
        let wraps = fields.get("wraps").map(|item| match self.is_strict() {
            true => self.scope.number_that(item, "positive", |it| it > 0.0),
            false => Err(item.key_fault(ErrorKind::Conflict, "a fit takes no `wraps`").help("unwrap the log's column")),
        });
        let (noise, delay) = (size("noise")?, steps("delay", 0)?);
        let mut value = self.read_late(entry.key, self.scope.signal(fields.require("value")?)?, delay);
        if let Some(bias) = fields.get("bias") {
            value = value + self.scope.bias(entry.key, self.scope.range(bias)?);
        }
        Ok(Measurement {
            step: size("step")?,
            delay,
            every: steps("every", 1)?,
            wraps: wraps.transpose()?,
            ..Measurement::new(entry.key, self.scope.graph.finish(&[value]), noise)
        })
    }

    /// What a sensor read `steps` steps ago. Its controls are those that had acted by then.
    fn read_late(&self, name: &str, value: Var<'g>, steps: usize) -> Var<'g> {
        if steps == 0 {
            return value;
        }
        let (tape, mut inputs) = (self.scope.graph.finish(&[value]), self.scope.inputs.borrow().clone());
        for (_, input) in inputs.iter_mut().enumerate().filter(|&(place, _)| tape.depends_on([0], place)) {
            let is_it = |control: &&Item<'_>| self.scope.get(control.key).is_some_and(|it| it.var == *input);
            if let Some(control) = self.controls.iter().find(is_it) {
                *input = self.scope.delayed(control.key, *input, 1, true);
            }
        }
        self.scope.delayed(name, self.scope.graph.call(&tape, &[&inputs])[0], steps, true)
    }
}
