//! A task's candidates: ever narrower networks, each trained from nothing.

use costate_controllers::Controller;
use costate_controllers::task::TaskDesign;
use costate_device::{Precision, Unfixable};
use costate_judge::task::{Cases, Trial};
use costate_strategies::automatic::{self, task::Course};
use costate_verify::task::Verdict;
use costate_verify::{Settings, short};

use super::experience;
use super::meter::{Excess, OTHER_STARTS, SAMPLES};
use super::request::{NONE_SMALLER, RISK, allowed};
use crate::{Error, Options, Stage};

/// The widths of the hidden layers that are tried.
const WIDTHS: [usize; 7] = [3, 4, 6, 8, 12, 16, 24];
/// Those that a bisection meets and the full law, each in two precisions.
const MOST_VERDICTS: usize = 2 * (WIDTHS.len().ilog2() as usize + 2);

/// What the options ask for in place of the `full` controller, which has passed; if there is such a one. And a note.
pub fn smallest(
    design: &TaskDesign,
    full: &Controller,
    options: &Options,
    observe: &mut dyn FnMut(Stage),
) -> Result<(Option<(Controller, Verdict)>, String), Error> {
    let (seed, allowed) = (options.seed, allowed(options));
    let cases = Cases::new(design, seed ^ OTHER_STARTS).draw(SAMPLES[1], 0.0);
    let costs = |controller: &Controller| {
        let mut trial = Trial::new(design, controller, seed ^ OTHER_STARTS)?;
        trial.steps = design.problem().horizon;
        let outcomes = trial.run(&cases, 0).into_iter();
        Ok::<Vec<_>, Error>(outcomes.map(|it| if it.miss.is_none() { it.cost } else { f64::NAN }).collect())
    };
    let full_costs = costs(full)?;

    // From the cheapest on.
    let mut candidates = Vec::new();
    if options.within.is_some() {
        observe(Stage::Shrinking);
        let course = Course::new(design, automatic::Options { seed, effort: options.effort }, &mut |_, _| {});
        let (mut rung, mut above) = (0, WIDTHS.len());
        while rung < above {
            let (middle, width) = ((rung + above) / 2, WIDTHS[(rung + above) / 2]);
            match course.narrow(width).map(simplified) {
                Some(narrow) if Excess::of(&costs(&narrow)?, &full_costs).is_within(allowed) => {
                    candidates.insert(0, (narrow, format!("a network of {width} units in each hidden layer"), false));
                    above = middle;
                }
                _ => rung = middle + 1,
            }
        }
    }
    candidates.extend(options.fixed.then(|| (full.clone(), "the full law".to_owned(), true)));

    for (plain, law, last) in candidates {
        let mut forms = vec![None];
        if options.fixed {
            let experience = experience::of_task(design, &plain, seed)?;
            let in_integers = |precision| costate_device::fixed(&plain, &experience, precision).map(Some);
            forms =
                [Precision::Coarse, Precision::Fine].map(in_integers).into_iter().collect::<Result<_, Unfixable>>()?;
        }
        let finest = forms.len() - 1;
        for (at, fixed) in forms.into_iter().enumerate() {
            let (controller, regardless) = (Controller { fixed, ..plain.clone() }, last && at == finest);
            let excess = Excess::of(&costs(&controller)?, &full_costs);
            if regardless || excess.is_within(allowed) {
                observe(Stage::Checking);
                let settings = Settings { seed, risk: RISK / MOST_VERDICTS as f64, ..Settings::default() };
                let verdict = costate_verify::task::check(design, &controller, &settings)?;
                if verdict.passed() && options.within.is_some() && excess.mean > allowed {
                    return Err(Error::Dearer(short(100.0 * excess.mean)));
                } else if regardless || verdict.passed() {
                    let note = excess.note(&format!("{law}{}", if options.fixed { ", in integers" } else { "" }), full);
                    return Ok((Some((controller, verdict)), note));
                }
            }
        }
    }
    Ok((None, NONE_SMALLER.to_owned()))
}

/// The same controller with a shorter step.
pub fn simplified(controller: Controller) -> Controller {
    Controller { step: costate_device::simplified(&controller.step), ..controller }
}
