//! The actor and the critic of one attempt, with the units that they work in.

use costate_autodiff::random::Stream;
use costate_autodiff::{Architecture, Network, Number, Tape, Var};
use costate_controllers::design::Design;

use super::features::Features;
use super::learner::{Affine, Learner};
use super::pilot::Pilot;
use super::plan::{NetworkPlan, Plan, Style};

#[derive(Clone, Debug)]
pub(super) struct Agent {
    pub features: Features,
    pub actor: Learner,
    pub critic: Learner,
    /// The command asked for by an output of one, per control.
    pub gains: Vec<f64>,
    /// The critic's unit. Its outputs are values in it, or costates in it per typical size.
    pub worth: f64,
    /// Whether the actor's output at rest, and the critic's, is subtracted from the others. Pinning makes that needless.
    pub anchored: [bool; 2],
}

impl Agent {
    pub fn new(design: &Design, pilot: &Pilot, plan: &Plan, rng: &mut Stream) -> Self {
        let (layout, linear, explores) = (design.layout(), design.linearised(), plan.style == Style::Explore);
        let size = |(size, coordinate): (&f64, &costate_controllers::design::Coordinate)| {
            if coordinate.angle && explores { 1.0 } else { *size }
        };
        let features =
            Features::new(design, pilot.sizes.iter().zip(design.coordinates()).map(size).collect(), explores);
        let gain = |(command, control): (&f64, &costate_plants::Control)| {
            if control.limits.is_finite() { (3.0 * command).min(1.0) } else { 2.0 * command }
        };
        let gains: Vec<f64> = pilot.commands.iter().zip(&design.problem().controls).map(gain).collect();
        let worth = plan.worth * pilot.cost * plan.stride as f64;

        // Both networks begin as the Riccati solution, unless that would only mislead them.
        let affine =
            |outputs: usize, inputs: usize, unit: &dyn Fn(usize) -> f64, entry: &dyn Fn(usize, usize) -> f64| {
                let slope = |row, feature| {
                    features.slope_at_rest(feature, |column| entry(row, column), layout.references) / unit(row)
                };
                let slopes =
                    |row| (0..inputs).map(|feature| if explores { 0.0 } else { slope(row, feature) as f32 }).collect();
                Affine { slopes: (0..outputs).map(slopes).collect(), values: vec![0.0; outputs] }
            };
        let law =
            affine(layout.controls, features.visible, &|row| gains[row], &|row, column| linear.law[(row, column)]);
        let (outputs, unit) = (if explores { 1 } else { layout.errors }, |row: usize| worth / features.sizes[row]);
        let mut costate = affine(outputs, features.list.len(), &unit, &|row, column| linear.costate[(row, column)]);
        if !explores {
            costate.values = (0..outputs).map(|row| (linear.rest_costate[row] / unit(row)) as f32).collect();
        }

        let pinned = !explores && design.rests() && linear.exact && features.list.len() == features.moving;
        let mut learner = |plan_of: NetworkPlan, start: Affine| {
            let NetworkPlan { width, sharpness, offsets, depth_gain, .. } = plan_of;
            let architecture =
                Architecture::with_linear_path(&[start.slopes[0].len(), width, width, start.values.len()]);
            let spreads = [(sharpness, sharpness * offsets), (depth_gain, 0.1), (0.02, 0.0)];
            Learner::new(Network::random(architecture, &spreads, rng), start, pinned, plan.betas)
        };
        let (actor, critic) = (learner(plan.actor, law), learner(plan.critic, costate));
        Self {
            features,
            actor,
            critic,
            gains,
            worth,
            anchored: [design.rests() && !pinned, design.rests() && explores],
        }
    }

    /// The commands that the actor asks for.
    pub fn ask<'g>(&self, errors: &[Var<'g>], references: &[Var<'g>]) -> Vec<Var<'g>> {
        let outputs = |errors: &[Var<'g>]| {
            self.actor.network.evaluate(&self.features.of(self.features.visible, errors, references))
        };
        let mut asked = outputs(errors);
        if self.anchored[0] {
            let at_rest = outputs(&vec![errors[0].constant(0.0); errors.len()]);
            asked.iter_mut().zip(at_rest).for_each(|(asked, at_rest)| *asked = *asked - at_rest);
        }
        asked.into_iter().zip(&self.gains).map(|(asked, &gain)| asked * gain).collect()
    }

    /// [`Agent::ask`] as a tape.
    pub fn law(&self, design: &Design) -> Tape {
        let layout = design.layout();
        Tape::trace(layout.errors + layout.references, |_, inputs| {
            self.ask(&inputs[..layout.errors], &inputs[layout.errors..])
        })
    }
}
