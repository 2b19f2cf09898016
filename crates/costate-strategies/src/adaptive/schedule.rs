//! A law trained over the changes that matter most, which takes the estimate as further references.

use costate_autodiff::{Number, Var};
use costate_controllers::design::Design;
use costate_plants::{Reference, Shape, Signals};
use nalgebra::DMatrix;

use super::drift::Drift;

/// The law is trained along this many directions at most, each with at least this relative effect per unit of change.
const MOST_DIRECTIONS: usize = 3;
const LEAST_EFFECT: f64 = 0.06;
/// Along each, it is trained up to this much change, or up to this relative effect.
const EXTENT: f64 = 2.0;
const LARGEST_EFFECT: f64 = 0.7;
/// The shares of that extent that are tried until every plant within it can be controlled.
const SHARES: [f64; 3] = [1.0, 0.65, 0.4];
/// Between these distances from the nominal plant, in extents, the scheduled law takes over from the frozen one.
const TAKE_OVER: (f64, f64) = (0.05, 0.15);

/// The family of plants that the law is trained on.
#[derive(Clone, Debug)]
pub(super) struct Schedule {
    /// The problem with one more reference per direction, from −1 to 1.
    pub design: Design,
    /// Orthogonal columns: the change at one of each of those references.
    directions: DMatrix<f64>,
}

impl Schedule {
    /// Nothing, if changes only move the rest point, or soon make the plant one that cannot be controlled.
    pub fn new(nominal: &Design, drift: &Drift) -> Option<Self> {
        let eigen = drift.overlaps.clone().symmetric_eigen();
        let effect = |index: usize| eigen.eigenvalues[index].max(0.0).sqrt();
        let mut chosen: Vec<usize> = (0..drift.drifting.len()).filter(|&index| effect(index) > LEAST_EFFECT).collect();
        chosen.sort_by(|&a, &b| effect(b).total_cmp(&effect(a)));
        chosen.truncate(MOST_DIRECTIONS);
        let full = DMatrix::from_fn(drift.drifting.len(), chosen.len(), |row, column| {
            eigen.eigenvectors[(row, chosen[column])] * EXTENT.min(LARGEST_EFFECT / effect(chosen[column]))
        });
        SHARES.into_iter().filter(|_| !chosen.is_empty()).find_map(|share| {
            let directions = &full * share;
            let design = design_over(drift, &directions).filter(|design| design.rests() || !nominal.rests())?;
            Some(Self { design, directions })
        })
    }

    /// The added references of the trained plant nearest to a change, and the share that its law should have.
    pub fn place<'g>(&self, change: &[Var<'g>]) -> (Vec<Var<'g>>, Var<'g>) {
        let (graph, one) = (change[0].graph(), change[0].constant(1.0));
        let along = self.directions.column_iter().map(|direction| {
            graph.sum(change.iter().zip(&direction).map(|(&change, entry)| change * (entry / direction.norm_squared())))
        });
        let place: Vec<_> = along.collect();
        let distance = place.iter().fold(graph.constant(0.0), |farthest, entry| farthest.max(entry.abs()));
        let share = ((distance - TAKE_OVER.0) / (TAKE_OVER.1 - TAKE_OVER.0)).clamp(graph.constant(0.0), one);
        (place.into_iter().map(|entry| entry / distance.max(one)).collect(), share)
    }
}

fn design_over(drift: &Drift, directions: &DMatrix<f64>) -> Option<Design> {
    let (given, added) = (drift.problem.shape(), directions.ncols());
    let shape = Shape { references: given.references + added, parameters: 0, ..given };
    let mut problem = drift.problem.rewritten(shape, |graph, at| {
        let (reference, place) = at.reference.split_at(given.references);
        let along = |row| graph.sum(place.iter().enumerate().map(|(column, &place)| place * directions[(row, column)]));
        let parameter = drift.parameters(&(0..directions.nrows()).map(along).collect::<Vec<_>>());
        Signals { reference, parameter: &parameter, ..at }.groups().concat()
    });
    problem.dynamics.equations = shape.trace(|graph, at| {
        [graph.call(&problem.dynamics.equations, &at.groups()), graph.constants(&vec![0.0; added])].concat()
    });
    problem.parameters.clear();
    problem.references.extend((0..added).map(|index| Reference::new(format!("change {index}"), -1.0, 1.0)));
    Design::new(&problem).ok()
}
