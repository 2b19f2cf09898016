//! The price of the state in which a run ends, which stands for all that follows.

use costate_autodiff::{Number, Pack};

use super::Doubles;
use super::stage::Stage;
use crate::design::{Design, Source};

/// A quadratic form in the errors of the stage's states from a centre.
#[derive(Clone, Debug)]
pub(super) struct Terminal {
    /// A row of the stage's inputs.
    pub centre: Vec<Doubles>,
    /// The rows, columns and values of a symmetric matrix.
    pub entries: Vec<(usize, usize, Doubles)>,
}

impl Terminal {
    /// Ending a scale away costs `price` typical steps, for each step of the horizon and each state that is not free.
    pub fn pinned(design: &Design, centre: &[Doubles], price: f64) -> Self {
        let (problem, price) = (design.problem(), price * design.problem().horizon as f64 * design.cost_scale());
        let resting = (0..problem.states.len()).filter(|&index| !problem.states[index].free);
        let entries =
            resting.map(|index| (index, index, Doubles::splat(price / design.scales()[index].square()))).collect();
        Self { centre: centre.to_vec(), entries }
    }

    /// What the LQR would pay from there on, if `centre` were its rest point.
    pub fn regulated(design: &Design, stage: &Stage, centre: &[Doubles]) -> Self {
        let place = |source: Source| match source {
            Source::State(index) => Some(index),
            Source::Command { control, age } => {
                let at = stage.remembered.iter().position(|&it| it == control)?;
                (age == design.problem().controls[control].delay.max(1)).then_some(design.problem().states.len() + at)
            }
        };
        let coordinates = design.coordinates().iter().enumerate();
        let places: Vec<_> = coordinates.filter_map(|(index, it)| Some((index, place(it.source)?, it.unit))).collect();
        let mut entries = Vec::new();
        for &(i, row, row_unit) in &places {
            for &(j, column, column_unit) in &places {
                let curvature = design.linearised().costate[(i, j)] * design.cost_scale() / (row_unit * column_unit);
                entries.push((row, column, Doubles::splat(0.5 * curvature)));
            }
        }
        Self { centre: centre.to_vec(), entries }
    }

    fn errors(&self, stage: &Stage, row: &[Doubles]) -> Vec<Doubles> {
        let mut errors = vec![Doubles::default(); stage.states];
        stage.errors(row, &self.centre, &mut errors);
        errors
    }

    /// The price of ending in `row`.
    pub fn cost(&self, stage: &Stage, row: &[Doubles]) -> Doubles {
        let errors = self.errors(stage, row);
        let terms = self.entries.iter().map(|&(i, j, weight)| errors[i] * errors[j] * weight);
        // A curvature that bends down must not pay a run for leaving.
        terms.fold(Doubles::default(), |sum, term| sum + term).max(Doubles::default())
    }

    /// Writes the Hessian by rows, with the gradient at `row` as one more column.
    pub fn expand(&self, stage: &Stage, row: &[Doubles], value: &mut [Doubles]) {
        let (errors, n) = (self.errors(stage, row), stage.states);
        value.fill(Doubles::default());
        for &(i, j, weight) in &self.entries {
            value[i * (n + 1) + j] = value[i * (n + 1) + j] + weight * 2.0;
            value[i * (n + 1) + n] = value[i * (n + 1) + n] + errors[j] * weight * 2.0;
        }
    }
}
