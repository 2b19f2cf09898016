//! The plant as training meets it: with noise, wrong parameters, late actuators, changing references and an estimator.

use costate_autodiff::{Number, Var};
use costate_plants::symbolic::dot;
use costate_plants::{ActuatorError, Interval, share_of_sample};

use super::TaskDesign;
use super::belief::{Belief, Transition};

/// A state is held within so many of its scales, so that a lost run cannot overflow.
const FAR: f64 = 30.0;
/// How often a reference sets out for a new value in a horizon, at least.
const CHANGES: f64 = 4.0;

/// All that one step hands to the next.
#[derive(Clone, Debug)]
pub(super) struct World<'g> {
    pub truth: Belief<'g>,
    pub uncertain: Vec<Var<'g>>,
    /// Per reference that changes: where it is going, and by how much in a step.
    courses: Vec<Vec<Var<'g>>>,
    /// Under a delay margin, per control: where its lag stands, and what that has put out lately, newest first.
    drives: Vec<Vec<Var<'g>>>,
    /// The estimator's cells.
    pub filter: Vec<Var<'g>>,
}

/// Gives fresh standard normal numbers.
pub(super) type Dice<'a, 'g> = &'a mut dyn FnMut() -> Var<'g>;

impl<'g> World<'g> {
    pub fn flattened(&self) -> Vec<Var<'g>> {
        [&self.truth.flattened()[..], &self.uncertain, &self.courses.concat(), &self.drives.concat(), &self.filter]
            .concat()
    }
}

impl TaskDesign {
    pub(super) fn uncertain_parameters(&self) -> usize {
        self.problem.parameters.iter().filter(|parameter| parameter.range.is_some()).count()
    }

    /// How many entries each of [`World::drives`] has.
    fn drive_lengths(&self) -> Vec<usize> {
        let late = self.problem.late_steps();
        vec![1 + late; if late > 0 { self.problem.controls.len() } else { 0 }]
    }

    /// The inverse of [`World::flattened`]. `take` gives so many more numbers.
    pub(super) fn world_from<'g>(&self, take: &mut impl FnMut(usize) -> Vec<Var<'g>>) -> World<'g> {
        World {
            truth: self.belief_from(take),
            uncertain: take(self.uncertain_parameters()),
            courses: self.changing_references().iter().map(|_| take(2)).collect(),
            drives: self.drive_lengths().into_iter().map(&mut *take).collect(),
            filter: take(self.estimator.as_ref().map_or(0, |estimator| estimator.cells())),
        }
    }

    pub(super) fn world_at_start<'g>(
        &self,
        mut truth: Belief<'g>,
        uncertain: &[Var<'g>],
        dice: Dice<'_, 'g>,
    ) -> World<'g> {
        let zero = truth.elapsed.constant(0.0);
        let mut courses = Vec::new();
        for place in self.present_references() {
            let (now, preview) = (truth.reference[place], self.problem.references[place].preview);
            truth.reference[place..=place + preview].fill(now);
            if self.changing_references().contains(&place) {
                let ([aim, pace], from) = (self.course(place, dice), (dice() + 0.5) * (preview as f64 + 1.0));
                for ahead in 1..=preview {
                    let way = pace * (-from.max(zero) + ahead as f64).max(zero);
                    truth.reference[place + ahead] = now + (aim - now).clamp(-way, way);
                }
                courses.push(vec![from.if_less(zero + preview as f64, aim, now), pace]);
            }
        }
        let drives =
            self.drive_lengths().into_iter().zip(truth.acted()).map(|(length, before)| vec![before; length]).collect();
        let filter = vec![zero; self.estimator.as_ref().map_or(0, |estimator| estimator.cells())];
        self.sensed(World { truth, uncertain: uncertain.to_vec(), courses, drives, filter }, dice)
    }

    /// What the controller makes of it.
    pub(super) fn belief_in<'g>(&self, world: &World<'g>) -> Belief<'g> {
        let Some(estimator) = &self.estimator else { return world.truth.clone() };
        let state = estimator.estimates(&world.filter)[..world.truth.state.len()].to_vec();
        self.clocked(Belief { state, ..world.truth.clone() })
    }

    /// The next world, and the true step.
    pub(super) fn advanced<'g>(
        &self,
        now: &World<'g>,
        commands: &[Var<'g>],
        dice: Dice<'_, 'g>,
    ) -> (World<'g>, Transition<'g>) {
        let (mut next, graph) = (now.clone(), now.truth.elapsed.graph());
        let felt = self.felt(&mut next, now.truth.due(commands));
        let mut step = self.transition(&now.truth, [commands, &felt, &now.uncertain]);
        if let Some(noise) = &self.problem.noise {
            let point = self.problem.point_with(&now.truth.state, &felt, &now.truth.reference, &now.uncertain);
            for (state, size) in step.next.state.iter_mut().zip(graph.call(noise, &[&point])) {
                *state = if size.value() == Some(0.0) { *state } else { *state + size * dice() };
            }
        }
        next.truth = step.next.clone();
        for (index, _) in self.problem.states.iter().enumerate().filter(|(_, state)| !state.free && !state.angle) {
            let (middle, scale) = (self.scales.ranges[index].middle(), self.scales.ranges[index].scale());
            next.truth.state[index] =
                Interval::new(middle - FAR * scale, middle + FAR * scale).clip(next.truth.state[index]);
        }
        for (place, course) in self.changing_references().into_iter().zip(&mut next.courses) {
            // Tukey's approximation to the normal quantile.
            let chance = self.chance_of_change(place);
            let (threshold, draw) = (graph.constant(4.91 * ((1.0 - chance).powf(0.14) - chance.powf(0.14))), dice());
            course
                .iter_mut()
                .zip(self.course(place, dice))
                .for_each(|(old, new)| *old = threshold.if_less(draw, new, *old));
            let last = &mut next.truth.reference[place + self.problem.references[place].preview];
            *last = *last + (course[0] - *last).clamp(-course[1], course[1]);
        }
        (self.sensed(next, dice), step)
    }

    /// In one step. A preview should often have something to show.
    fn chance_of_change(&self, place: usize) -> f64 {
        let (usual, preview) = (CHANGES / self.problem.horizon as f64, self.problem.references[place].preview as f64);
        if preview > 0.0 { usual.max(0.5 / (preview + 5.0)) } else { usual }.min(0.5)
    }

    /// A new aim, often at an end of the range, and a pace: as fast as allowed, or else a ramp.
    fn course<'g>(&self, place: usize, dice: Dice<'_, 'g>) -> [Var<'g>; 2] {
        let (reference, [aim, pace]) = (&self.problem.references[place], [dice(), dice()]);
        let (range, zero) = (reference.range, aim.constant(0.0));
        let fastest = zero + reference.rate.map_or(2.0 * range.radius(), |rate| rate * self.problem.dt);
        let ramp = (pace + 2.0).exp() * (range.radius() * self.chance_of_change(place));
        [range.clip(aim * (0.8 * range.radius()) + range.middle()), pace.if_less(zero, ramp.min(fastest), fastest)]
    }

    /// The mean over the sample of what late actuators put out.
    fn felt<'g>(&self, world: &mut World<'g>, due: Vec<Var<'g>>) -> Vec<Var<'g>> {
        let errors = [ActuatorError::Lateness, ActuatorError::LagShare].map(|it| self.problem.error_parameter(it));
        let [Some(late), Some(share)] = errors else { return due };
        let parameters = self.problem.parameter_values(due[0], &world.uncertain);
        let late = parameters[late] / self.problem.dt;
        let lag = late * parameters[share];
        let pole = (late.constant(-1.0) / lag.max(late.constant(0.03))).exp();
        let shares: Vec<_> = (0..=self.problem.late_steps()).map(|age| share_of_sample(late - lag, age)).collect();
        let felt = |(drive, due): (&mut Vec<Var<'g>>, Var<'g>)| {
            let (gap, mut put_out) = (drive[0] - due, drive.clone());
            put_out[0] = due + gap * (lag - lag * pole);
            *drive = [&[due + gap * pole], &put_out[..put_out.len() - 1]].concat();
            dot(&put_out, &shares)
        };
        world.drives.iter_mut().zip(due).map(felt).collect()
    }

    /// With the estimator brought up to date. A sensor's rounding counts as noise.
    fn sensed<'g>(&self, world: World<'g>, dice: Dice<'_, 'g>) -> World<'g> {
        let Some(estimator) = &self.estimator else { return world };
        let (truth, acted) = (&world.truth, world.truth.acted());
        let point = self.problem.point_with(&truth.state, &acted, &truth.reference, &world.uncertain);
        let mut readings = truth.elapsed.graph().call(&self.problem.sensors(), &[&point]);
        for (reading, sensor) in readings.iter_mut().zip(&self.problem.measurements) {
            let noisy = if sensor.spread() > 0.0 { *reading + dice() * sensor.spread() } else { *reading };
            *reading = if sensor.has_gaps() { sensor.if_due(truth.elapsed, noisy) } else { noisy };
        }
        World { filter: estimator.update(&world.filter, [&readings, &acted, &truth.reference], true), ..world }
    }
}
