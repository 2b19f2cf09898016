//! The law's retuning as a function of the change: solved at a few values of each parameter, and interpolated.

use std::sync::Arc;

use costate_autodiff::{Layer, Number, Var};
use costate_controllers::design::Design;
use costate_plants::Interval;
use rayon::prelude::*;

use super::law::{Retuning, ScheduledLaw};
use super::model::ParametricModel;
use super::selection;

/// The changes, either way, at which a retuning is solved. It is held beyond the last that can be controlled.
const KNOTS: [f64; 4] = [0.5, 1.0, 2.0, 3.3];

/// A sum of broken lines, one for each parameter.
#[derive(Clone, Debug)]
pub(super) struct GainSchedule {
    pieces: Vec<Piece>,
    neutral: Retuning<f64>,
}

/// As one parameter's change goes `from` one knot `to` the next, the retuning's entries `rise` by so much.
#[derive(Clone, Debug)]
struct Piece {
    parameter: usize,
    from: f64,
    to: f64,
    rise: Vec<f64>,
}

impl GainSchedule {
    pub fn new(law: &ScheduledLaw<'_>, model: &ParametricModel, seed: u64) -> Self {
        let ray = |ray: usize| {
            let (parameter, side) = (ray / 2, [-1.0, 1.0][ray % 2]);
            let (mut from, mut before) = (0.0, law.neutral().entries());
            KNOTS.into_iter().map_while(move |knot| {
                let changed = changed_design(law.design, model, parameter, knot * side)?;
                let entries = selection::best_retuning(law, &changed, law.matching(&changed)?, seed).entries();
                let rise = entries.iter().zip(&before).map(|(after, before)| after - before).collect();
                let piece = Piece { parameter, from, to: knot * side, rise };
                (from, before) = (piece.to, entries);
                Some(piece)
            })
        };
        let pieces = (0..2 * model.estimated.len()).into_par_iter().flat_map_iter(ray);
        let pieces = pieces.filter(|piece| piece.rise.iter().any(|rise| rise.abs() > 1e-6)).collect();
        Self { pieces, neutral: law.neutral() }
    }

    pub fn retuning<'g>(&self, change: &[Var<'g>]) -> Retuning<Var<'g>> {
        let graph = change[0].graph();
        let ramp = |&Piece { parameter, from, to, .. }: &Piece| {
            ((change[parameter] - from) / (to - from)).clamp(graph.constant(0.0), graph.constant(1.0))
        };
        let mut entries = graph.constants(&self.neutral.entries());
        let moving = |&entry: &usize| self.pieces.iter().any(|piece| piece.rise[entry].abs() > 1e-6);
        let moving: Vec<usize> = (0..entries.len()).filter(moving).collect();
        if !moving.is_empty() {
            let layer =
                Layer::linear((moving.len(), self.pieces.len()), |row, piece| self.pieces[piece].rise[moving[row]]);
            let sums = Var::dense(&Arc::new(layer), &self.pieces.iter().map(ramp).collect::<Vec<_>>());
            moving.iter().zip(sums).for_each(|(&entry, sum)| entries[entry] = sum);
        }
        Retuning::from_entries(&entries, self.neutral.scalings.len())
    }
}

/// The design for one parameter's change, with every state seen and the references that stand still at their middles.
/// It has the margins of the nominal design, and is detuned for them as that is.
fn changed_design(nominal: &Design, model: &ParametricModel, parameter: usize, amount: f64) -> Option<Design> {
    let (mut problem, mut change) = (model.problem.clone(), vec![0.0; model.estimated.len()]);
    change[parameter] = amount;
    for (parameter, value) in problem.parameters.iter_mut().zip(model.parameters(&change)) {
        let factor = if value == parameter.value { 1.0 } else { value / parameter.value };
        let margin = parameter.error.and(parameter.range);
        (parameter.value, parameter.range) = (value, margin.map(|it| Interval::new(it.low * factor, it.high * factor)));
    }
    for reference in problem.references.iter_mut().filter(|reference| !reference.moves) {
        reference.range = Interval::new(reference.range.middle(), reference.range.middle());
    }
    problem.measurements.clear();
    problem.offset_free = false;
    Design::new(&problem.folded(|parameter| parameter.error.is_some())).ok()?.detuned(nominal.detuning())
}
