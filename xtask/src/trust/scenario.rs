//! What a controller is put through: starts, changes of the references, noise and errors in the actuators.
//!
//! Every run lasts seven horizons. References are given new targets in the first two, and reach them within half a
//! horizon. Four horizons are then allowed for arriving, as in the verdict, and the last half is judged.

use super::draw::Draw;
use super::plant::Plant;

/// The length of a run.
pub const HORIZONS: usize = 7;
/// Runs of each pattern of the references.
const REPEATS: usize = 6;
const GAINS: [f64; 2] = [0.85, 1.15];

/// How the actuators differ from the model, from the time when the loop has come to rest.
#[derive(Clone, Debug)]
pub struct ActuatorError {
    /// Per actuator, the factor on its distance from rest.
    pub gains: Vec<f64>,
    /// Whether commands act half a sample later.
    pub late: bool,
}

/// One run.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// What happens in it, in words.
    pub story: String,
    /// The first state.
    pub start: Vec<f64>,
    /// From which step on the references head for which values. The first entry is where they begin.
    pub targets: Vec<(usize, Vec<f64>)>,
    /// Whether the problem's noise is on.
    pub noisy: bool,
    /// Set in a test of stability at rest.
    pub error: Option<ActuatorError>,
}

/// All runs for a plant, the plainest first.
pub fn all(plant: &Plant, draw: &mut Draw) -> Vec<Scenario> {
    let patterns = [Pattern::Held, Pattern::FromRest, Pattern::Reversed, Pattern::Restless];
    let changing = plant.references.iter().any(|reference| reference.varies());
    let has_noise = plant.has_process_noise() || plant.sensor_noise.is_some_and(|noise| noise > 0.0);
    let mut scenarios = Vec::new();
    for pattern in patterns.map(|pattern| if changing { pattern } else { Pattern::Held }) {
        for repeat in 0..REPEATS {
            let (noisy, corner) = (has_noise && repeat >= REPEATS - 2, repeat % 2 == 0);
            let story = format!("{}{}", pattern.story(), if noisy { ", under noise" } else { "" });
            let (start, targets) = (start(plant, corner, draw), pattern.targets(plant, corner, draw));
            scenarios.push(Scenario { story, start, targets, noisy, error: None });
        }
    }
    for error in actuator_errors(plant.commands.len()) {
        let delay = if error.late { " and half a sample more delay" } else { "" };
        let story = format!("at rest with gains of {:?}{delay}", error.gains);
        for &share in if changing { &[0.5, 0.0, 1.0][..] } else { &[0.5] } {
            let held = plant.references.iter().map(|own| own.range.low + share * (own.range.high - own.range.low));
            let (start, targets) = (start(plant, false, draw), vec![(0, held.collect())]);
            scenarios.push(Scenario { story: story.clone(), start, targets, noisy: false, error: Some(error.clone()) });
        }
    }
    scenarios
}

fn start(plant: &Plant, corner: bool, draw: &mut Draw) -> Vec<f64> {
    plant.states.iter().map(|state| if corner { draw.end(state.start) } else { draw.within(state.start) }).collect()
}

/// Every corner of the gains, on time and then late.
fn actuator_errors(actuators: usize) -> impl Iterator<Item = ActuatorError> {
    (0..2usize << actuators).map(move |bits| ActuatorError {
        gains: (0..actuators).map(|actuator| GAINS[bits >> actuator & 1]).collect(),
        late: bits >> actuators == 1,
    })
}

#[derive(Clone, Copy)]
enum Pattern {
    Held,
    FromRest,
    Reversed,
    Restless,
}

impl Pattern {
    fn story(self) -> &'static str {
        match self {
            Self::Held => "with the references held",
            Self::FromRest => "with a change of reference from rest",
            Self::Reversed => "with a change of reference reversed in mid-motion",
            Self::Restless => "with many changes of reference",
        }
    }

    fn targets(self, plant: &Plant, corner: bool, draw: &mut Draw) -> Vec<(usize, Vec<f64>)> {
        let ranges = || plant.references.iter().map(|reference| reference.range);
        let any = |draw: &mut Draw| -> Vec<f64> {
            ranges().map(|range| if corner { draw.end(range) } else { draw.within(range) }).collect()
        };
        let (horizon, first) = (plant.horizon, any(draw));
        let far = ranges()
            .zip(&first)
            .map(|(range, at)| if 2.0 * at < range.low + range.high { range.high } else { range.low });
        let mut targets = vec![(0, first.clone())];
        match self {
            Self::Held => {}
            Self::FromRest => targets.push((2 * horizon, far.collect())),
            Self::Reversed => {
                targets.extend([(horizon, far.collect()), (horizon + draw.whole(1, horizon / 3), first.clone())])
            }
            Self::Restless => {
                let mut step = draw.whole(1, horizon / 4);
                while step < 2 * horizon {
                    targets.push((step, any(draw)));
                    step += draw.whole(1, horizon / 4);
                }
            }
        }
        targets
    }
}
