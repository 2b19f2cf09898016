//! From the keys of a file to a problem. All expressions go into one graph, from which each tape is then cut.

mod dynamics;
mod goals;
mod hardware;
mod mass;
mod model;
mod names;
mod probe;
mod task;
mod transfer;
mod unnamed;
mod variables;

use costate_autodiff::Graph;
use costate_plants::learned::FittedPlant;
use costate_plants::{MAX_HORIZON, Margins, Problem, ProblemError};

use crate::error::{ErrorKind, Fault, Result};
use crate::expression::Scope;
use crate::item::{Item, Section};
use crate::{Equations, ProblemFile};

/// The keys that stand above the first section.
const SETTINGS: [&str; 10] =
    ["dt", "cost", "final_cost", "rests", "horizon", "discount", "substeps", "offset_free", "components", "model"];
const SECTIONS: [&str; 19] = [
    "parameters",
    "states",
    "controls",
    "references",
    "define",
    "derivatives",
    "next",
    "linear",
    "tables",
    "limits",
    "measurements",
    "noise",
    "ideal",
    "margins",
    "mass",
    "transfer",
    "starts",
    "goal",
    "final",
];
/// The Newton steps that are tried for implicit definitions. They get the next number after the first that will do.
const ITERATIONS: [usize; 8] = [2, 4, 6, 10, 16, 28, 48, 64];

/// What a file is read for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose<'a> {
    Design,
    DesignOn(&'a FittedPlant),
    Estimate { default_dt: f64 },
}

struct Reader<'a, 'g> {
    file: &'a ProblemFile,
    top: Section<'a>,
    purpose: Purpose<'a>,
    scope: Scope<'a, 'g>,
    states: Vec<Item<'a>>,
    controls: Vec<Item<'a>>,
    references: Vec<Item<'a>>,
    /// The entries of `[transfer]`, and per control the steps of dead time that all its paths share.
    outputs: Vec<Item<'a>>,
    shared_delays: Vec<usize>,
}

/// What one reading of a file takes as given, and what it finds out for the next.
#[derive(Clone, Copy, Default)]
struct Pass {
    unnamed_states: usize,
    /// A place in [`ITERATIONS`].
    rung: usize,
    implicit: bool,
}

pub(crate) fn read<'a>(file: &'a ProblemFile, top: Section<'a>, purpose: Purpose<'a>) -> Result<Equations> {
    top.allow(&[&SETTINGS[..], &SECTIONS].concat())?;
    refuse_misplaced_settings(top)?;
    let mut pass = Pass::default();
    let mut attempt = |rung: usize| {
        pass.rung = rung;
        let first = read_once(file, top, purpose, &mut pass).transpose();
        let outcome = first.or_else(|| read_once(file, top, purpose, &mut pass).transpose());
        (outcome.expect("the second reading finds as many states as the first"), pass.implicit)
    };
    let last = ITERATIONS.len() - 1;
    // A file that is read for a fit has no ranges to try the iteration on.
    for rung in if matches!(purpose, Purpose::Estimate { .. }) { last / 2 } else { 0 }..last {
        match attempt(rung) {
            (outcome, false) => return outcome,
            (Ok(_), true) => return attempt(rung + 1).0,
            (Err(_), true) => {}
        }
    }
    attempt(last).0
}

/// Nothing, if the file implies more states than the `pass` had set inputs aside for.
fn read_once<'a>(
    file: &'a ProblemFile,
    top: Section<'a>,
    purpose: Purpose<'a>,
    pass: &mut Pass,
) -> Result<Option<Equations>> {
    let graph = Graph::new();
    let (states, controls, references) = (top.entries("states")?, top.entries("controls")?, top.entries("references")?);
    let (scope, outputs) = (Scope::new(&graph, ITERATIONS[pass.rung]), top.entries("transfer")?);
    let mut reader =
        Reader { file, top, purpose, scope, states, controls, references, outputs, shared_delays: Vec::new() };
    let mut model = reader.model()?;
    let constants = reader.define_names(model.as_mut(), pass.unnamed_states)?;
    pass.implicit = reader.scope.implicit;

    let (dynamics, moves) = reader.dynamics(model.as_ref())?;
    let in_range = |discount: f64| discount > 0.0 && discount <= 1.0;
    let discount = top.get("discount").map(|item| reader.scope.number_that(item, "above 0 and at most 1", in_range));
    let horizon = reader.needed(top, "horizon")?.map(|item| reader.scope.count(item, 1, MAX_HORIZON));
    let mut problem = Problem {
        dt: constants.dt,
        horizon: horizon.unwrap_or(Ok(1))?,
        discount: discount.unwrap_or(Ok(1.0))?,
        offset_free: top.flag("offset_free")?,
        margins: Margins::LEAST,
        states: reader.states()?,
        controls: reader.controls()?,
        references: reader.references(&moves)?,
        parameters: constants.parameters,
        dynamics,
        objective: reader.objective()?,
        task: reader.task()?,
        limits: reader.limits("limits")?,
        starts: reader.limits("starts")?,
        measurements: reader.measurements()?,
        noise: reader.noise(model.as_ref())?,
        domains: reader.scope.domains(),
        novelty: None,
    };
    let ((gain, delay), found) = (reader.margins(problem.dt)?, reader.scope.unnamed.borrow().len());
    if found > pass.unnamed_states {
        pass.unnamed_states = found;
        return Ok(None);
    }
    if let Some(model) = &model {
        model.complete(&mut problem);
    }
    reader.add_unnamed_states(&mut problem);
    if reader.is_strict() {
        probe::require_finite(&problem, &reader.scope)?;
        file.rest.iter().try_for_each(|point| probe::require_finite_at_rest(&problem, &reader.scope, point))?;
        problem.validate().map_err(|error| reader.locate(&error))?;
        if gain.is_some() || delay.is_some() {
            problem = problem.with_margins(gain, delay);
        }
    } else {
        problem = problem.behind_dead_bands();
    }
    Ok(Some(Equations { problem, spans: constants.spans, delays: reader.delays()? }))
}

/// TOML gives a key to the section above it, where a setting would be ignored or misread.
fn refuse_misplaced_settings(top: Section<'_>) -> Result<()> {
    for section in top.items().filter(|item| item.key != "measurements") {
        let Some(fields) = section.as_section() else { continue };
        let is_variable = |entry: &Item<'_>| match section.key {
            "parameters" | "define" => entry.key != "dt" && top.items().any(|item| item.mentions(entry.key)),
            "states" | "controls" | "references" | "tables" | "ideal" | "transfer" => entry.as_section().is_some(),
            _ => ["states", "references", "define"].iter().any(|key| entry_of(top, key, entry.key).is_some()),
        };
        if let Some(entry) = fields.items().find(|entry| SETTINGS.contains(&entry.key) && !is_variable(entry)) {
            let message = format!("`{}` stands inside `[{}]`", entry.key, section.key);
            return Err(entry.key_fault(ErrorKind::Invalid, message).help("move it above the first section"));
        }
    }
    Ok(())
}

fn entry_of<'a>(top: Section<'a>, section: &str, name: &str) -> Option<Item<'a>> {
    top.get(section)?.as_section()?.get(name)
}

impl<'a> Reader<'a, '_> {
    fn is_strict(&self) -> bool {
        !matches!(self.purpose, Purpose::Estimate { .. })
    }

    /// A key that a design needs and an estimate does not.
    fn needed(&self, section: Section<'a>, key: &str) -> Result<Option<Item<'a>>> {
        if self.is_strict() { section.require(key).map(Some) } else { Ok(section.get(key)) }
    }

    /// For each of `names`, its entry in a section that may hold no others. `what` says what the names are.
    fn entries_for(&self, section: &str, names: &[Item<'a>], what: &str) -> Result<Vec<Option<Item<'a>>>> {
        let is_known = |entry: &Item<'_>| names.iter().any(|name| name.key == entry.key);
        if let Some(entry) = self.top.entries(section)?.into_iter().find(|entry| !is_known(entry)) {
            let fault = entry.key_fault(ErrorKind::Unknown, format!("`{}` is not {what}", entry.key));
            return Err(fault.suggest(entry.key, names.iter().map(|name| name.key)));
        }
        Ok(names.iter().map(|name| entry_of(self.top, section, name.key)).collect())
    }

    /// Points at the entry that a fault of the finished problem is about.
    fn locate(&self, error: &ProblemError) -> Fault {
        let entry = match error {
            ProblemError::ReferenceReadsPlant(name) => {
                entry_of(self.top, "derivatives", name).or(entry_of(self.top, "next", name))
            }
            _ => None,
        };
        ErrorKind::Invalid.at(entry.map(Item::span), error.to_string())
    }
}
