//! The actor and the critic of one attempt, with the units that they work in.

use costate_autodiff::random::Stream;
use costate_autodiff::{Architecture, Network, Number, Tape, Var};
use costate_controllers::design::Design;
use costate_plants::Control;
use nalgebra::DMatrix;

use super::basin::Basin;
use super::features::{self, CATCH_REACH, Feature, Features};
use super::learner::{Affine, Learner};
use super::plan::{NetworkPlan, Plan, Style};
use super::search::Search;

#[derive(Clone, Debug)]
pub(super) struct Agent {
    pub features: Features,
    pub actor: Learner,
    pub critic: Learner,
    /// The command asked for by an output of one, per control.
    pub gains: Vec<f64>,
    /// Per control, what a push of one leaves to be gained.
    pub leeway: Vec<f64>,
    /// The critic's unit. Its outputs are values in it, or costates in it per typical size.
    pub worth: f64,
    /// Whether the actor's output at rest, and the critic's, is subtracted from the others. Pinning makes that needless.
    pub actor_anchored: bool,
    pub critic_anchored: bool,
    /// Where the finished law of a regulator gives way to the LQR.
    hand_over: Option<Basin>,
}

impl Agent {
    pub fn new(search: &Search<'_>, plan: &Plan, rng: &mut Stream) -> Self {
        let (Search { design, pilot, .. }, explores) = (search, plan.style == Style::Explore);
        let (layout, linear, context) = (design.layout(), design.linearised(), features::context(design));
        // At rest the law is the LQR by one of two means: pinning its slope, where that is exact, or handing over.
        let pinned = !explores && design.rests() && linear.exact && context.is_empty();
        let hand_over = (design.rests() && !pinned && !explores).then(|| Basin::small(search)).flatten();
        let basin = explores.then(|| Basin::largest(search, plan.hand_over));
        let features = Features::new(design, pilot.sizes.clone(), basin, context);
        let gain = |(command, control): (&f64, &Control)| {
            plan.gain * if control.limits.is_finite() { (3.0 * command).min(1.0) } else { 2.0 * command }
        };
        let gains: Vec<f64> = pilot.commands.iter().zip(&design.problem().controls).map(gain).collect();
        let worth = plan.worth * pilot.cost * plan.stride as f64;

        // Both networks begin as the Riccati solution: everywhere, or only in its basin.
        let (law, costate) = match &features.basin {
            None => {
                let slope = |matrix: &DMatrix<f64>, row, at| features.slope_at_rest(at, |column| matrix[(row, column)]);
                let law = |row, at| slope(&linear.law, row, at) / gains[row];
                let unit = |row: usize| worth / features.sizes[row];
                let costate = |row, at| slope(&linear.costate, row, at) / unit(row);
                (
                    Affine::new((layout.controls, features.visible), law, |_| 0.0),
                    Affine::new((layout.errors, features.list.len()), costate, |row| {
                        linear.rest_costate[row] / unit(row)
                    }),
                )
            }
            Some(basin) => {
                let value =
                    |_, at| if features.list[at] == Feature::Outside { (basin.level / worth).min(1.0) } else { 0.0 };
                (
                    Affine::new((layout.controls, features.visible), |_, _| 0.0, |_| 0.0),
                    Affine::new((1, features.list.len()), value, |_| 0.0),
                )
            }
        };

        let mut learner = |plan_of: NetworkPlan, start: Affine| {
            let NetworkPlan { width, layers, sharpness, offsets, depth_gain, .. } = plan_of;
            let sizes = [vec![start.slopes[0].len()], vec![width; layers], vec![start.values.len()]].concat();
            let mut spreads = vec![(1.0, 0.1); layers + 1];
            (spreads[0], spreads[layers - 1].0, spreads[layers]) = ((sharpness, offsets), depth_gain, (0.002, 0.0));
            let architecture = Architecture::with_linear_path(&sizes);
            Learner::new(Network::random(architecture, &spreads, rng), start, pinned, plan.betas)
        };
        let (actor, critic) = (learner(plan.actor, law), learner(plan.critic, costate));
        Self {
            features,
            actor,
            critic,
            gains,
            leeway: linear.leeway.clone(),
            hand_over,
            worth,
            actor_anchored: design.rests() && !pinned && !explores,
            critic_anchored: design.rests() && explores,
        }
    }

    /// The commands that the actor asks for.
    fn ask<'g>(&self, errors: &[Var<'g>], references: &[Var<'g>]) -> Vec<Var<'g>> {
        let seen = |errors: &[Var<'g>]| self.features.of(self.features.visible, errors, references);
        let (now, mut outputs) = (seen(errors), self.actor.network.evaluate(&seen(errors)));
        if self.actor_anchored {
            let at_rest = self.actor.network.evaluate(&seen(&vec![errors[0].constant(0.0); errors.len()]));
            outputs.iter_mut().zip(at_rest).for_each(|(output, at_rest)| *output = *output - at_rest);
        }
        let asked = outputs.into_iter().enumerate().map(|(control, output)| self.command(control, output, &now));
        let Some(basin) = &self.hand_over else { return asked.collect() };
        let (depth, linear) = (basin.depth(errors), errors[0].graph().call(&basin.law, &[errors, references]));
        asked.zip(linear).map(|(asked, linear)| asked + (linear - asked) / (depth.square() + 1.0)).collect()
    }

    /// One command, from the actor's output for it and the features that the actor saw.
    #[inline(always)]
    pub fn command<N: Number>(&self, control: usize, output: N, seen: &[N]) -> N {
        let command = output * self.gains[control];
        match self.features.gate() {
            Some(gate) => command * seen[gate] + seen[self.features.plain + control] * CATCH_REACH,
            None => command,
        }
    }

    /// [`Agent::ask`] as a tape.
    pub fn law(&self, design: &Design) -> Tape {
        let layout = design.layout();
        Tape::trace(layout.errors + layout.references, |_, inputs| {
            self.ask(&inputs[..layout.errors], &inputs[layout.errors..])
        })
    }
}
