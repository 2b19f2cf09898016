//! How well each of the competing models predicted one step.

use costate_autodiff::{Number, Var};
use costate_controllers::Cell;
use costate_controllers::observer::{Memory, below, select};

use super::estimator::Update;

/// A score is well beyond the noise at this many times the square of a dead zone.
const SIGNIFICANT: f64 = 10.0;
/// A push makes one outlier, and a wild reading two. More in a row are the model's errors.
const EXCUSED_OUTLIERS: f64 = 2.0;

/// One step's squared errors beyond the noise, under each model. All are zero if the step tells nothing.
pub(super) struct Scores<'g> {
    pub held: Var<'g>,
    pub nominal: Var<'g>,
    pub adopted: Var<'g>,
    /// The least sum of such squares that means anything.
    pub floor: Var<'g>,
    /// The flag that the readings were compared.
    pub compared: Var<'g>,
}

impl<'g> Scores<'g> {
    pub fn new(
        memory: &mut Memory<'g>,
        update: &Update<'g>,
        [candidate, held, adopted]: [&[Var<'g>]; 3],
        allowed: Var<'g>,
    ) -> Self {
        let (graph, zero, one) = (memory.graph(), allowed.constant(0.0), allowed.constant(1.0));
        let outliers = memory.recall(Cell::new("outliers in a row"));
        let count = select(
            update.outlier,
            (outliers + 1.0).min(zero + EXCUSED_OUTLIERS + 1.0),
            outliers * (one - update.measured),
        );
        memory.store(outliers, count);
        let compared = allowed * update.measured * (one - update.outlier).max(positive(count - EXCUSED_OUTLIERS));
        let score = |change: Option<&[Var<'g>]>| {
            let squares = update.errors.iter().map(|(error, dead_zone)| {
                let error = change.map_or(error.nominal, |change| error.under(change, candidate));
                (error.abs() - *dead_zone).max(zero).square()
            });
            select(compared, graph.sum(squares).finite_or(zero), zero)
        };
        let floor = update.errors.iter().fold(zero, |most, (_, dead_zone)| most.max(dead_zone.square()));
        Self { held: score(Some(held)), nominal: score(None), adopted: score(Some(adopted)), floor, compared }
    }

    /// The score that is well beyond the noise.
    pub fn significant(&self) -> Var<'g> {
        self.floor * SIGNIFICANT
    }
}

/// The flag that a value is above zero.
pub(super) fn positive(value: Var<'_>) -> Var<'_> {
    below(-value, 0.0)
}
