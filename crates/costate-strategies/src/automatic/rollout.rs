//! Whole runs of a fixed law on the enlarged plant: they find the scales, and the cheapest ways to rest.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Tape};
use costate_controllers::design::{Coordinate, Design, Layout, Source};

use crate::trainer::{Batch, Runs};

/// Arrival is checked at this interval of steps.
const GLANCE: usize = 4;
/// A run this many spans from rest is lost.
const LOST: f64 = 1e3;

/// When runs end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ending {
    /// At most.
    pub steps: usize,
    /// A run has arrived when it stays within this many scales of rest for two glances.
    pub near: f64,
    /// A run counts as lost when its cost passes this.
    pub budget: Batch,
}

impl Ending {
    pub fn new(steps: usize, near: f64) -> Self {
        Self { steps, near, budget: Lanes::splat(f64::INFINITY) }
    }
}

/// How sixteen runs ended.
#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub cost: Batch,
    /// The largest error at the end, in scales; zero once a run has arrived, and infinite if it was lost.
    pub distance: Batch,
}

/// Measures how far errors are from rest. A coordinate's weight is the reciprocal of its scale, or zero if it need not rest.
#[derive(Clone, Debug)]
pub(super) struct Metric {
    weights: Vec<f64>,
    /// The most scales that a state's span has.
    pub span: f64,
}

impl Metric {
    fn new(design: &Design) -> Self {
        let weight = |coordinate: &Coordinate| match coordinate.source {
            Source::State(state) if !coordinate.free => coordinate.unit / design.scales()[state],
            _ => 0.0,
        };
        let span = design.spans().iter().zip(design.scales()).map(|(span, scale)| span / scale).fold(1.0, f64::max);
        Self { weights: design.coordinates().iter().map(weight).collect(), span }
    }

    /// The largest error, in scales.
    pub fn distance(&self, errors: &[Batch]) -> Batch {
        let sizes = errors
            .iter()
            .zip(&self.weights)
            .map(|(&error, &weight)| (error * weight).abs().finite_or(Lanes::splat(f64::INFINITY)));
        sizes.fold(Lanes::splat(0.0), Number::max)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Rollout {
    layout: Layout,
    law: Machine<Batch>,
    step: Machine<Batch>,
    pub metric: Metric,
    /// If runs are to stand still near rest, not at it: the steps over which their drift is judged.
    standstill: Option<f64>,
    /// A standstill this many scales from rest is somewhere else, as in another well.
    pub held: f64,
    discount: f64,
    references_move: bool,
}

impl Rollout {
    /// `law` maps the errors and the references to the commands asked for; `step` begins with the design's outputs.
    pub fn new(design: &Design, law: &Tape, step: Machine<Batch>, held: f64) -> Self {
        let (layout, metric, discount) = (design.layout(), Metric::new(design), design.problem().discount);
        let standstill =
            (design.rests() && layout.uncertain > 0).then(|| design.problem().horizon.min(4000) as f64 / 4.0);
        let law = Machine::holding(law, layout.errors..law.inputs());
        Self {
            layout,
            law,
            step,
            metric,
            standstill,
            held,
            discount,
            references_move: design.problem().has_moving_references(),
        }
    }

    /// The same, for a step that stands for `hold` of the plant's.
    pub fn coarsened(self, hold: usize) -> Self {
        let standstill = self.standstill.map(|steps| steps / hold as f64);
        Self { standstill, discount: self.discount.powi(hold as i32), ..self }
    }

    /// Runs until every run has ended.
    ///
    /// `watch` sees each step's number, its inputs and its outputs.
    pub fn run(
        &mut self,
        runs: &Runs,
        ending: Ending,
        rng: &mut Stream,
        watch: impl FnMut(usize, &[Batch], &[Batch]),
    ) -> Outcome {
        self.run_steered(runs, ending, rng, |_, _| {}, watch)
    }

    /// [`Rollout::run`], where `steer` may overrule the commands that the law asks for at each step.
    pub fn run_steered(
        &mut self,
        runs: &Runs,
        Ending { steps, near, budget }: Ending,
        rng: &mut Stream,
        steer: impl Fn(usize, &mut [Batch]),
        mut watch: impl FnMut(usize, &[Batch], &[Batch]),
    ) -> Outcome {
        let (layout, zero) = (self.layout, Lanes::splat(0.0));
        let inputs = self.step.inputs_mut();
        inputs[..layout.errors].copy_from_slice(&runs.errors);
        inputs[layout.context()].copy_from_slice(&runs.context);
        let mut outcome = Outcome { cost: zero, distance: Lanes::splat(1.0) };
        let (mut running, mut weight) = (Lanes::splat(1.0), 1.0);
        for count in 0..steps {
            let inputs = self.step.inputs_mut();
            let asked = if count == 0 || self.references_move {
                self.law.run(&[&inputs[..layout.errors], &inputs[layout.context()][..layout.references]])
            } else {
                self.law.inputs_mut()[..layout.errors].copy_from_slice(&inputs[..layout.errors]);
                self.law.resume()
            };
            inputs[layout.asked()].copy_from_slice(asked);
            steer(count, &mut inputs[layout.asked()]);
            inputs[layout.noise()].iter_mut().for_each(|noise| *noise = Lanes::from_fn(|_| random::normal(rng)));
            self.step.rerun();
            let (inputs, outputs) = self.step.inputs_and_outputs();
            watch(count, inputs, outputs);
            outcome.cost = zero.if_less(running, outcome.cost + outputs[layout.cost()] * weight, outcome.cost);
            weight *= self.discount;
            let glance = count % GLANCE == GLANCE - 1 || count + 1 == steps;
            // Where the plant is uncertain it rests somewhere else, so what counts is how far it would still drift.
            let drift = self.standstill.filter(|_| glance).map(|steps| {
                inputs
                    .iter_mut()
                    .zip(&outputs[..layout.errors])
                    .for_each(|(error, &next)| *error = (next - *error) * steps);
                self.metric.distance(inputs).min(Lanes::splat(0.5 * LOST))
            });
            inputs[..layout.errors].copy_from_slice(&outputs[..layout.errors]);
            inputs[layout.context()][..layout.references].copy_from_slice(&outputs[layout.next_references()]);

            if glance {
                let distances = self.metric.distance(inputs);
                let distances =
                    drift.map_or(distances, |drift| distances.if_less(Lanes::splat(self.held), drift, distances));
                for lane in 0..LANES {
                    if running.lane(lane) > 0.0 {
                        let (now, before) = (distances.lane(lane), outcome.distance.lane(lane));
                        let lost = now >= LOST * self.metric.span || outcome.cost.lane(lane) > budget.lane(lane);
                        let end = if lost { Some(f64::INFINITY) } else { (now.max(before) < near).then_some(0.0) };
                        outcome.distance.set_lane(lane, end.unwrap_or(now));
                        running.set_lane(lane, f64::from(end.is_none()));
                    }
                }
                if running.sum() == 0.0 {
                    break;
                }
            }
        }
        outcome
    }
}
