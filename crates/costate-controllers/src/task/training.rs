//! A task as a trainer sees it: one step on a tape, whose cost holds all that is asked for.

use costate_autodiff::{Graph, Number, Tape, Var};
use costate_plants::Ending;
use costate_plants::symbolic::without_slope;

use super::belief::{Belief, Transition, largest};
use super::estimator::PLACES;
use super::world::World;
use super::{Choices, Lookahead, Strictness, TaskDesign};
use crate::design::Layout;
use crate::observer::{below, select};

/// At this distance from the goal, in the units of its bounds, half the runs count as arrived.
const HALF_ARRIVED: f64 = 0.9;
/// How sharply that share falls with the distance, in the end.
const SHARPNESS: f64 = 8.0;
/// A run must come so near at some step, and pays so many typical runs for each factor of e that it stays beyond.
const NEAR_ENOUGH: f64 = 0.8;
const MISS_PRICE: f64 = 0.5;
/// A smaller share of a run counts as none.
const NEGLIGIBLE: f64 = 1e-3;

/// How a policy is to be found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// An actor descends the gradient of whole runs.
    Gradients,
    /// A critic learns the values of the commands that the policy chooses among.
    Values(Lookahead),
}

/// The closed loop without its policy.
///
/// Its errors are the observation; a flag that the run goes on; the share of it that has not arrived, and its least
/// distance so far; and then all that the policy is not shown, in the user's units.
#[derive(Clone, Debug)]
pub struct Training {
    /// Where the step has what.
    pub layout: Layout,
    /// How long the observation is.
    pub observed: usize,
    /// The step's [`Tape::split_pullback`].
    pub halves: (Tape, Tape),
    /// From the states, the references, the uncertain parameters, the steps elapsed and then standard normal numbers, to
    /// the errors at the start of a run.
    pub entry: Tape,
    /// For [`Method::Values`], what the policy chooses among.
    pub choices: Option<Choices>,
}

impl TaskDesign {
    /// The loop to train on.
    pub fn training(&self, method: Method, strictness: Strictness) -> Training {
        let (shape, graph) = (self.problem.shape(), Graph::new());
        let [state, reference, uncertain, elapsed] =
            [shape.states, shape.references, self.uncertain_parameters(), 1].map(|count| graph.inputs(count));
        let state = self.problem.with_history(&state, &graph.constants(&self.commands_before()), &reference);
        let first = self.belief_at_start(&state, &reference, elapsed[0]);
        let world = self.world_at_start(first, &uncertain, &mut || graph.inputs(1)[0]);
        let (seen, one) = (self.seen_in(&world, method), graph.constant(1.0));
        let nearest = distance(one, &self.errors_in(&world));
        let entry = graph.finish(&[&seen[..], &[one, one, nearest], &world.flattened()].concat());

        let (observed, errors) = (seen.len(), entry.outputs().len());
        let mut layout = Layout { errors, controls: shape.controls, references: 0, uncertain: 0, noises: 0 };
        let step = Tape::trace(layout.context().end, |graph, inputs| {
            self.step(inputs, layout, observed, (method, strictness), &mut || graph.inputs(1)[0])
        });
        layout.noises = step.inputs() - layout.context().end;
        let choices = |lookahead| {
            let outlook = Tape::trace(shape.controls + errors, |_, inputs| {
                let world = self.world_from(&mut taking(&inputs[shape.controls + observed + 3..]));
                let (belief, asked) = (self.belief_in(&world), &inputs[..shape.controls]);
                let doubts = self.heeded_doubts(&belief, &world.filter);
                self.outlook(&self.ahead(&belief), doubts.as_deref(), asked, lookahead, strictness)
            });
            Choices { options: self.options(), outlook, floor: self.floor() }
        };
        let choices = if let Method::Values(lookahead) = method { Some(choices(lookahead)) } else { None };
        let halves = step.split_pullback(if choices.is_some() { 0 } else { layout.nudge().end });
        Training { layout, observed, halves, entry, choices }
    }

    fn seen_in<'g>(&self, world: &World<'g>, method: Method) -> Vec<Var<'g>> {
        let ahead = self.ahead(&self.belief_in(world));
        if method == Method::Gradients { self.observation(&ahead, self.is_timed()) } else { self.chooser_sees(&ahead) }
    }

    /// Per bound, its error. A run goes on until the controller knows that it has reached its goal.
    fn errors_in<'g>(&self, world: &World<'g>) -> Vec<Var<'g>> {
        let (errors, belief) = (self.at_end(&world.truth, &world.uncertain).0, self.belief_in(world));
        let Some(doubts) = self.heeded_doubts(&belief, &world.filter) else { return errors };
        let doubts: Vec<_> = doubts.into_iter().map(|doubt| without_slope(doubt, PLACES)).collect();
        errors
            .into_iter()
            .zip(self.errors_in_doubt(&belief, &doubts))
            .map(|(real, seen)| real.abs().max(seen))
            .collect()
    }

    fn step<'g>(
        &self,
        inputs: &[Var<'g>],
        layout: Layout,
        observed: usize,
        (method, strictness): (Method, Strictness),
        dice: &mut dyn FnMut() -> Var<'g>,
    ) -> Vec<Var<'g>> {
        let (mut world, asked) = (self.world_from(&mut taking(&inputs[observed + 3..])), &inputs[layout.asked()]);
        let (mut accounts, zero) = (inputs[observed..observed + 3].to_vec(), inputs[0].constant(0.0));
        let (mut cost, mut given) = (zero, asked.to_vec());
        for _ in 0..if let Method::Values(lookahead) = method { lookahead.hold } else { 1 } {
            let mut commands = self.commands(&world.truth, asked);
            for (control, (command, &nudge)) in commands.iter_mut().zip(&inputs[layout.nudge()]).enumerate() {
                let (origin, unit) = self.command_units(control, world.truth.past[control][0]);
                (given[control], *command) = ((*command - origin) / unit, *command + nudge * unit);
            }
            let step;
            (world, step) = self.advanced(&world, &commands, dice);
            cost = cost
                + match method {
                    Method::Gradients => {
                        self.account(&mut accounts, &step, &world, strictness, inputs[layout.context().start])
                    }
                    Method::Values(_) => step.cost / self.scales.cost,
                };
        }
        [&self.seen_in(&world, method)[..], &accounts, &world.flattened(), &[cost], &given].concat()
    }

    /// The cost of a step, in typical costs. `ripeness` grows to one as training goes on.
    ///
    /// A goal is reached softly: at each step a share of the run arrives, which falls with the distance, and the rest
    /// goes on paying. So the time of arrival has a gradient.
    fn account<'g>(
        &self,
        accounts: &mut [Var<'g>],
        step: &Transition<'g>,
        next: &World<'g>,
        strictness: Strictness,
        ripeness: Var<'g>,
    ) -> Var<'g> {
        let (zero, horizon, Belief { elapsed, .. }) =
            (ripeness.constant(0.0), self.problem.horizon as f64, &next.truth);
        let (cost, breach) =
            (step.cost / self.scales.cost, self.limit_price(zero, &step.limited, strictness) * ripeness);
        let (errors, last) = (self.errors_in(next), below(-*elapsed, 0.5 - horizon));
        let final_cost = self.at_end(&next.truth, &next.uncertain).1 * (self.problem.discount / self.scales.cost);
        match self.task.ending {
            Ending::Never | Ending::AtRest => cost + breach + self.offset_price(&next.truth, strictness),
            Ending::Horizon => {
                cost + breach + select(last, final_cost + self.final_price(zero, &errors, strictness) * ripeness, zero)
            }
            Ending::Goal => {
                let (share, nearest, distance) = (accounts[1], accounts[2], distance(zero, &errors));
                let sharpness = ripeness.min(zero + 1.0).powf(zero + 0.6) * SHARPNESS;
                let depth = strictness.room.max(1.0).sqrt();
                let odds = ((distance * (depth / HALF_ARRIVED)).ln() * sharpness).clamp(zero - 25.0, zero + 25.0).exp();
                let staying = select(last, zero, share * (-(zero + 1.0) / (odds + 1.0) + 1.0));
                let least = nearest.min(distance);
                let beyond = (least * depth - NEAR_ENOUGH).max(zero);
                let missed =
                    select(last, (beyond + 1.0).ln() * ripeness * (MISS_PRICE * horizon * strictness.price), zero);
                let left = staying.if_less(zero + NEGLIGIBLE, zero, staying);
                accounts.copy_from_slice(&[zero.if_less(left + beyond, zero + 1.0, zero), left, least]);
                share * cost
                    + nearest.if_less(zero + 1.0, share, zero + 1.0) * breach
                    + (share - left) * final_cost
                    + missed
            }
        }
    }

    /// From the states and the references to states nearby at which the task's bounds hold, by Kaczmarz's method.
    pub fn toward_bounds(&self) -> Tape {
        let (shape, before) = (self.problem.shape(), self.commands_before());
        let sweep = |bound: usize| {
            Tape::trace(shape.states + shape.references, |graph, inputs| {
                let (state, reference) = inputs.split_at(shape.states);
                let value = graph.call(
                    &self.task.bounds[bound].value,
                    &[&self.problem.point(state, &graph.constants(&before), reference)],
                )[0];
                let (scales, bound) = (self.scales.ranges.iter().map(|range| range.scale()), self.scales.bounds[bound]);
                let slopes: Vec<_> = graph
                    .gradient(value, state)
                    .into_iter()
                    .zip(scales.clone())
                    .map(|(it, scale)| it * scale)
                    .collect();
                let step = bound.error(value) * bound.unit / (graph.sum(slopes.iter().map(|it| it.square())) + 1e-30);
                let mut moved: Vec<_> = state
                    .iter()
                    .zip(slopes)
                    .zip(scales)
                    .map(|((&value, slope), scale)| (value - step * slope * scale).finite_or(value))
                    .collect();
                moved.extend(reference);
                moved
            })
        };
        let sweeps: Vec<Tape> = (0..self.task.bounds.len()).map(sweep).collect();
        Tape::trace(shape.states + shape.references, |graph, inputs| {
            let rounds = sweeps.iter().cycle().take(3 * sweeps.len());
            rounds.fold(inputs.to_vec(), |point, sweep| graph.call(sweep, &[&point]))[..shape.states].to_vec()
        })
    }
}

/// The 8-norm of the errors, which is smooth, and never less than the largest.
fn distance<'g>(kind: Var<'g>, errors: &[Var<'g>]) -> Var<'g> {
    let size = without_slope(largest(kind, errors), 0) + 0.1;
    (kind.graph().sum(errors.iter().map(|&error| ((error / size).square() + 1e-4).powi(4))) + 1e-16)
        .sqrt()
        .sqrt()
        .sqrt()
        * size
}

/// Gives `values` out, so many at a time.
pub(super) fn taking<'a, 'g>(mut values: &'a [Var<'g>]) -> impl FnMut(usize) -> Vec<Var<'g>> + use<'a, 'g> {
    move |count| values.split_off(..count).expect("the tape has an input for each entry").to_vec()
}
