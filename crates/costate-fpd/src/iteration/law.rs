//! The randomised controller of the fitted iteration, and its natural-gradient step.

use costate_autodiff::{Number, Tape};
use costate_plants::learned::Scaling;
use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::surface::Surface;
use crate::mixture::starting_offset;
use crate::{Covariance, Error, Mixture, Normal, Outlook, Settings, Task};

/// A component's weight never falls below this logarithm, so that it can come back.
const LEAST_LN_WEIGHT: f64 = -15.0;

#[derive(Clone, Debug)]
pub(super) struct Law {
    components: Vec<Component>,
    inputs: usize,
}

#[derive(Clone, Debug)]
struct Component {
    score: Surface,
    mean: Vec<Surface>,
    /// By rows, with logarithms on the diagonal.
    factor: Vec<Vec<Surface>>,
    /// The best shared precision so far. It sizes the mean's steps even where the covariance is another.
    precision: DMatrix<f64>,
}

impl Law {
    pub fn new(ideal: &Normal<f64>, inputs: &Scaling, settings: &Settings, rng: &mut impl Rng) -> Self {
        let (count, units) = (settings.components, settings.controller_units);
        let narrowing = if count > 1 && settings.covariance != Covariance::Ideal { 0.5 } else { 1.0 };
        let mut component = |index: usize| {
            let mut surface = |level: f64, varies: bool, random: bool| match varies {
                true => Surface::new(level, units, inputs, random, rng),
                false => Surface::constant(level),
            };
            let centre = ideal.draw(&vec![starting_offset(index, count); ideal.mean.len()]);
            let (start, varies) = (ideal.map(|x| x * narrowing), settings.covariance == Covariance::PerState);
            let row = |row: &Vec<f64>| (0..row.len()).map(|column| stored(row, column)).collect::<Vec<_>>();
            let levels = start.factor.iter().map(row);
            Component {
                score: surface(0.0, count > 1, false),
                mean: centre.iter().map(|&level| surface(level, true, settings.random_start)).collect(),
                factor: levels
                    .map(|row| row.into_iter().map(|level| surface(level, varies, false)).collect())
                    .collect(),
                precision: start.precision(),
            }
        };
        Self { components: (0..count).map(&mut component).collect(), inputs: inputs.centres.len() }
    }

    pub fn at<N: Number>(&self, point: &[N]) -> Mixture<N> {
        let normal = |component: &Component| {
            let row = |surfaces: &Vec<Surface>| {
                let mut row: Vec<N> = surfaces.iter().map(|surface| surface.at(point)).collect();
                row[surfaces.len() - 1] = row[surfaces.len() - 1].exp();
                row
            };
            let mean = component.mean.iter().map(|surface| surface.at(point)).collect();
            Normal { mean, factor: component.factor.iter().map(row).collect() }
        };
        let scores: Vec<N> = self.components.iter().map(|component| component.score.at(point)).collect();
        Mixture::new(&scores, self.components.iter().map(normal).collect())
    }

    pub fn tape(&self) -> Tape {
        Tape::trace(self.inputs, |_, point| self.at(point).flat())
    }

    /// Takes a natural-gradient step at each point, and fits the networks to the results.
    pub fn improve(&mut self, task: &Task, at: (&[Vec<f64>], &[Outlook]), settings: &Settings) -> Result<(), Error> {
        let each = |(index, component): (usize, &mut Component)| component.improve(index, task, at, settings);
        self.components.iter_mut().enumerate().try_for_each(each)
    }
}

impl Component {
    fn improve(
        &mut self,
        index: usize,
        task: &Task,
        (points, outlooks): (&[Vec<f64>], &[Outlook]),
        &Settings { step, covariance, .. }: &Settings,
    ) -> Result<(), Error> {
        let (count, size) = (outlooks.len(), self.mean.len());
        let own = |outlook: &Outlook| outlook.law.components[index].precision();
        let wanted = |outlook: &Outlook| own(outlook) + &outlook.slopes[index].curvature;
        let average = outlooks.iter().map(wanted).sum::<DMatrix<f64>>() / count as f64;
        (self.precision, _) = approach(&self.precision, &average, step)?;

        let mut targets = Vec::with_capacity(count);
        for outlook in outlooks {
            let (_, spread) = match covariance {
                Covariance::PerState => approach(&own(outlook), &wanted(outlook), step)?,
                _ => approach(&self.precision, &self.precision, step)?,
            };
            let now = DVector::from_column_slice(&outlook.law.components[index].mean);
            let moved = task.clipped((now - &spread * &outlook.slopes[index].gradient * step).as_slice());
            targets.push(Normal::new(&moved.into(), &spread, "the controller's covariance")?);
        }

        let column = |entry: &dyn Fn(&Normal<f64>) -> f64| DVector::from_iterator(count, targets.iter().map(entry));
        let fits = self.mean.iter_mut().enumerate().map(|(row, mean)| mean.fit(points, &column(&|to| to.mean[row])));
        let errors = DMatrix::from_columns(&fits.collect::<Vec<_>>());
        let residual = (covariance == Covariance::Residual).then(|| {
            let name = "the covariance of the controller's fitting errors, which `Covariance::Residual` asks for,";
            Normal::new(&DVector::zeros(size), &(errors.transpose() * &errors / count as f64), name)
        });
        let residual = residual.transpose()?;
        for (row, surfaces) in self.factor.iter_mut().enumerate().filter(|_| covariance != Covariance::Ideal) {
            for (entry, surface) in surfaces.iter_mut().enumerate() {
                surface.fit(points, &column(&|to| stored(&residual.as_ref().unwrap_or(to).factor[row], entry)));
            }
        }
        let score = |at: &Outlook| (at.law.ln_weights[index] - step * at.slopes[index].level).max(LEAST_LN_WEIGHT);
        self.score.fit(points, &DVector::from_iterator(count, outlooks.iter().map(score)));
        Ok(())
    }
}

/// An entry of a factor's row as a surface holds it.
fn stored(row: &[f64], column: usize) -> f64 {
    if column + 1 == row.len() { row[column].abs().ln() } else { row[column] }
}

/// Moves a precision `P` toward `P + H`, to `P + β H + ½ β² H P⁻¹ H`, and returns it with its inverse. The last term
/// keeps it positive definite where the cost is concave (Lin, Schmidt and Khan, 2020).
fn approach(precision: &DMatrix<f64>, wanted: &DMatrix<f64>, step: f64) -> Result<(DMatrix<f64>, DMatrix<f64>), Error> {
    let inverse = |matrix: &DMatrix<f64>| {
        let inverse = matrix.clone().cholesky().map(|factored| factored.inverse());
        inverse.ok_or_else(|| Error::NotPositiveDefinite("the controller's precision".to_owned()))
    };
    let change = (wanted - precision) * step;
    let moved = precision + &change + &change * inverse(precision)? * &change * 0.5;
    let covariance = inverse(&moved)?;
    Ok((moved, covariance))
}
