//! The layouts of a model's file. They are frozen, and so use no type from outside this file.
//!
//! The encoding knows fields only by their positions. To store more, add a version and a migration to it.

use costate_autodiff::{Architecture, Network};
use costate_plants::Interval;
use costate_plants::learned::{LearnedModel, Scaling};
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::rectifier::Rectifier;
use super::{Deviation, Model, Uncertainty};
use crate::shooting::Belief;
use crate::{Actuator, Column};

/// A name, and its headers.
type Names = (String, Vec<String>);
/// The lower end, and the upper.
type Ends = (f64, f64);

#[derive(Serialize, Deserialize)]
pub(super) struct Version1 {
    dt: f64,
    time_unit: Option<f64>,
    time_header: Option<String>,
    inputs: Vec<Names>,
    outputs: Vec<Names>,
    /// The centres and spreads of the network's inputs, and then of the changes that it gives.
    scalings: [(Vec<f64>, Vec<f64>); 2],
    hidden: Vec<usize>,
    weights: Vec<f64>,
    noise: Vec<f64>,
    errors: Vec<f64>,
    ranges: Vec<Ends>,
    extents: Vec<(Vec<f64>, Ends)>,
    mean: Vec<f64>,
    covariance: Vec<f64>,
    drift: f64,
}

/// The first version, followed by what it lacked.
#[derive(Serialize, Deserialize)]
pub(super) struct Version2 {
    first: Version1,
    /// Each input's delay and backlash.
    actuators: Vec<(i64, f64)>,
    turns: Vec<Option<Ends>>,
    /// Whether a rectifier is a full one.
    rectifier: Option<bool>,
    integrating: Vec<usize>,
    warm_up_noise: Vec<f64>,
    /// Each rival's change to the linear path, by columns, and to the delays.
    rivals: Vec<(Vec<f64>, Vec<f64>)>,
    offsets: Vec<Ends>,
    vagueness: Vec<f64>,
    missed: Vec<f64>,
    feedback: bool,
}

/// A model as files of format version 1 hold it. It has no dead time, and knows nothing of its uncertainty.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Version1")]
pub struct FirstVersion(pub Model);

impl Serialize for Model {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Version2::from(self.clone()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Version2::deserialize(deserializer)?.try_into().map_err(serde::de::Error::custom)
    }
}

impl From<Model> for Version2 {
    /// Every live type is taken apart in full, so a new field does not compile until it is provided for here.
    fn from(model: Model) -> Self {
        let hidden = model.plant.hidden();
        let Model {
            dt,
            time_unit,
            time_header,
            inputs,
            outputs,
            actuators,
            turns,
            rectifier,
            integrating,
            uncertainty,
            plant,
            noise,
            errors,
            ranges,
            extents,
            belief,
            drift,
            warm_up_noise,
        } = model;
        let Uncertainty { rivals, offsets, vagueness, missed, feedback } = uncertainty;
        let LearnedModel { inputs: scaled, changes, network: Network { architecture: _, weights } } = plant;
        let Belief { mean, covariance } = belief;
        let [inputs, outputs] = [inputs, outputs]
            .map(|columns| columns.into_iter().map(|Column { name, headers }| (name, headers)).collect());
        let ends = |Interval { low, high }| (low, high);
        let first = Version1 {
            dt,
            time_unit,
            time_header,
            inputs,
            outputs,
            scalings: [scaled, changes].map(|Scaling { centres, spreads }| (centres, spreads)),
            hidden,
            weights,
            noise,
            errors,
            ranges: ranges.into_iter().map(ends).collect(),
            extents: extents.into_iter().map(|(direction, range)| (direction, ends(range))).collect(),
            mean,
            covariance,
            drift,
        };
        let flat = |Deviation { direct, delays }| (direct.as_slice().to_vec(), delays.as_slice().to_vec());
        Self {
            first,
            actuators: actuators.into_iter().map(|Actuator { delay, backlash }| (delay as i64, backlash)).collect(),
            turns: turns.into_iter().map(|turn| turn.map(ends)).collect(),
            rectifier: rectifier.map(|rectifier| match rectifier {
                Rectifier::Half => false,
                Rectifier::Full => true,
            }),
            integrating,
            warm_up_noise,
            rivals: rivals.into_iter().map(flat).collect(),
            offsets: offsets.into_iter().map(ends).collect(),
            vagueness,
            missed,
            feedback,
        }
    }
}

impl TryFrom<Version2> for Model {
    type Error = &'static str;

    fn try_from(stored: Version2) -> Result<Self, Self::Error> {
        let FirstVersion(first) = stored.first.try_into()?;
        let (rows, columns) = (first.plant.states(), first.plant.inputs.centres.len() + 1);
        let rival = |(direct, delays): (Vec<f64>, Vec<f64>)| {
            let direct = (direct.len() == rows * columns).then(|| DMatrix::from_vec(rows, columns, direct))?;
            Some(Deviation { direct, delays: DVector::from_vec(delays) })
        };
        let actuator = |(delay, backlash): (i64, f64)| Some(Actuator { delay: delay.try_into().ok()?, backlash });
        Ok(Self {
            actuators: stored
                .actuators
                .into_iter()
                .map(actuator)
                .collect::<Option<_>>()
                .ok_or("a delay is too long")?,
            turns: stored.turns.into_iter().map(|turn| turn.map(range)).collect(),
            rectifier: stored.rectifier.map(|full| if full { Rectifier::Full } else { Rectifier::Half }),
            integrating: stored.integrating,
            warm_up_noise: stored.warm_up_noise,
            uncertainty: Uncertainty {
                rivals: stored
                    .rivals
                    .into_iter()
                    .map(rival)
                    .collect::<Option<_>>()
                    .ok_or("a rival does not fit its model")?,
                offsets: stored.offsets.into_iter().map(range).collect(),
                vagueness: stored.vagueness,
                missed: stored.missed,
                feedback: stored.feedback,
            },
            ..first
        })
    }
}

impl TryFrom<Version1> for FirstVersion {
    type Error = &'static str;

    fn try_from(stored: Version1) -> Result<Self, Self::Error> {
        // An output's variance in the log was that of its simulation plus that of the error.
        let variances = stored.covariance.iter().step_by(stored.mean.len() + 1);
        let missed = stored.errors.iter().zip(variances).map(|(error, variance)| error / error.hypot(variance.sqrt()));
        let [inputs, outputs]: [Vec<Column>; 2] = [stored.inputs, stored.outputs]
            .map(|columns| columns.into_iter().map(|(name, headers)| Column { name, headers }).collect());
        let scalings = stored.scalings.map(|(centres, spreads)| Scaling { centres, spreads });
        Ok(Self(Model {
            actuators: vec![Actuator::default(); inputs.len()],
            turns: vec![None; outputs.len()],
            rectifier: None,
            integrating: Vec::new(),
            uncertainty: Uncertainty::unknown(inputs.len(), missed.collect()),
            warm_up_noise: stored.errors.clone(),
            dt: stored.dt,
            time_unit: stored.time_unit,
            time_header: stored.time_header,
            inputs,
            outputs,
            plant: plant(scalings, &stored.hidden, stored.weights).ok_or("a model's weights do not fit its shape")?,
            noise: stored.noise,
            errors: stored.errors,
            ranges: stored.ranges.into_iter().map(range).collect(),
            extents: stored.extents.into_iter().map(|(direction, ends)| (direction, range(ends))).collect(),
            belief: Belief { mean: stored.mean, covariance: stored.covariance },
            drift: stored.drift,
        }))
    }
}

fn range((low, high): Ends) -> Interval {
    Interval::new(low, high)
}

fn plant([inputs, changes]: [Scaling; 2], hidden: &[usize], weights: Vec<f64>) -> Option<LearnedModel> {
    let sizes = [&[inputs.centres.len()][..], hidden, &[changes.centres.len()]].concat();
    let is_sound = [&inputs, &changes].iter().all(|scaling| scaling.centres.len() == scaling.spreads.len())
        && inputs.centres.len() >= changes.centres.len()
        && sizes.iter().all(|size| (1..=weights.len()).contains(size));
    let architecture = is_sound.then(|| Architecture::with_linear_path(&sizes))?;
    let fits = architecture.weights() == weights.len();
    fits.then_some(LearnedModel { inputs, changes, network: Network { architecture, weights } })
}
