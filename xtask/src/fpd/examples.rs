//! The noisy example problems: the trained controller beside the linearised closed form.

use anyhow::{Context, Result};
use costate::verify::{Settings, check};
use costate::{Example, Options};
use costate_controllers::design::Design;
use costate_plants::Interval;

use super::row::Row;

pub fn beats_closed_form(name: &'static str) -> Result<Row> {
    let mut problem = Example::named(name).context("no such example")?.file().problem()?;
    let checked = costate::train(&problem, &Options::default())?.check()?;
    let trained = checked.verdict.kl_rate.as_ref().context("no rate")?;

    // The closed form's runs begin almost at rest, so that only the noise can undo it, and not a hard start.
    let linear = costate_fpd::linearised(&checked.trained.design)?;
    for (state, rest) in problem.states.iter_mut().zip(checked.trained.design.rest(&[]).state) {
        state.start = Interval::new(rest - 0.01 * state.start.radius(), rest + 0.01 * state.start.radius());
    }
    let closed_form = check(&Design::new(&problem)?, &linear, &Settings::default())?;
    let (rate, starts) = (closed_form.kl_rate.context("no rate")?.value, closed_form.starts);
    Ok(Row {
        name: "",
        claim: name,
        found: format!(
            "rate {:.2} ± {:.2}; the closed form loses {} of {} runs from rest, and has the rate {rate:.0}",
            trained.value, trained.standard_error, starts.fresh_failed, starts.fresh
        ),
        criterion: "passes its verdict, and the linearised closed form's rate is at least 10 % higher",
        met: checked.verdict.passed() && rate > 1.1 * trained.value,
    })
}
