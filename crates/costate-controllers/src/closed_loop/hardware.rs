//! Actuators and sensors as they are built, between a controller and its plant.

use costate_autodiff::{Lanes, Number, Pack};
use costate_plants::{ActuatorError, DeadBand, Measurement, Problem, share_of_sample};

use super::{Noise, Start};
use crate::Controller;

type Doubles = Lanes<f64>;

/// Actuators that come late, or whose dead bands are not those that the controller makes up for.
///
/// The plant is given the mean over each sample of what they put out.
#[derive(Clone, Debug)]
pub(super) struct Drives {
    /// The parameters that hold the lateness and its share of lag, if there are any.
    parameters: Option<(usize, usize)>,
    dt: f64,
    /// Per control, the band that the controller adds, and that which the actuator takes.
    bands: Vec<[Option<DeadBand>; 2]>,
    /// Per age, the share of a sample during which a command acts.
    shares: Vec<Doubles>,
    /// What is left of a lag's distance from its command after a sample, and on average during it.
    left: [Doubles; 2],
    /// Per control, where its lag stands, and what it has put out lately, newest first.
    lagging: Vec<Doubles>,
    past: Vec<Vec<Doubles>>,
}

impl Drives {
    /// Nothing, if the plant gets just what the controller's program asks for.
    pub fn new(problem: &Problem, controller: &Controller) -> Option<Self> {
        let [late, lag] = [ActuatorError::Lateness, ActuatorError::LagShare].map(|it| problem.error_parameter(it));
        let both = |control: usize| [controller.actuation.dead_band(control), problem.controls[control].dead_band];
        let bands: Vec<_> = (0..problem.controls.len()).map(both).collect();
        (late.is_some() || bands.iter().any(|[added, taken]| added != taken)).then(|| Self {
            parameters: late.zip(lag),
            dt: problem.dt,
            bands,
            shares: vec![Lanes::default(); problem.late_steps() + 1],
            left: [Lanes::default(); 2],
            lagging: Vec::new(),
            past: Vec::new(),
        })
    }

    /// Begins new runs, before which the commands were `rest`.
    pub fn restart(&mut self, starts: &[Start], rest: &[Doubles]) {
        let value = |index: usize| Doubles::from_fn(|lane| starts[lane.min(starts.len() - 1)].parameter[index]);
        let (late, share) = self.parameters.map(|(late, lag)| (value(late) / self.dt, value(lag))).unwrap_or_default();
        let lag = late * share;
        self.shares.iter_mut().enumerate().for_each(|(age, it)| *it = share_of_sample(late - lag, age));
        let pole = Doubles::from_fn(|lane| (-1.0 / lag.lane(lane).abs()).exp());
        self.left = [pole, lag - lag * pole];
        self.lagging = rest.iter().enumerate().map(|(control, &rest)| self.sent(control, rest)).collect();
        self.past = rest.iter().map(|&rest| vec![rest; self.shares.len()]).collect();
    }

    fn sent(&self, control: usize, command: Doubles) -> Doubles {
        self.bands[control][0].map_or(command, |band| band.command(command))
    }

    /// What the plant gets during the sample in which `command` is due.
    pub fn felt(&mut self, control: usize, command: Doubles) -> Doubles {
        let sent = self.sent(control, command);
        let [end, mean] = self.left.map(|left| sent + (self.lagging[control] - sent) * left);
        self.lagging[control] = end;
        let past = &mut self.past[control];
        past.rotate_right(1);
        past[0] = self.bands[control][1].map_or(mean, |band| band.effect(mean));
        costate_plants::symbolic::dot(past, &self.shares)
    }
}

/// What a sensor hands over at a step, when its value with noise is `exact`. Its rounding counts as noise.
pub(super) fn reading(sensor: &Measurement, exact: Doubles, step: usize, noise: Noise) -> Doubles {
    let rounds = sensor.step > 0.0 && noise == Noise::Independent;
    let counted = if rounds { (exact / sensor.step + 0.5).floor() * sensor.step } else { exact };
    let wrapped = sensor.wraps.map_or(counted, |period| counted - (counted / period).floor() * period);
    if sensor.has_gaps() { sensor.if_due(Lanes::splat(step as f64), wrapped) } else { wrapped }
}
