//! The actor and the critic, with the units that they work in.

use costate_autodiff::random::Stream;
use costate_autodiff::{Architecture, Network, Number, Tape, Var};
use costate_controllers::design::Layout;
use costate_critics::window::Units;
use costate_plants::Interval;
use nalgebra::DMatrix;

use super::basin::Basin;
use super::environment::Environment;
use super::features::{Axis, CATCH_REACH, Feature, Features};
use super::settings::{NetworkSettings, Settings, Style};
use super::trainable::{Affine, Trainable};

/// What is known before training.
#[derive(Clone, Debug)]
pub struct Prior {
    /// How each error is shown to the networks.
    pub axes: Vec<Axis>,
    /// The typical size of each command.
    pub commands: Vec<f64>,
    /// The entries of the context that matter, with their ranges. Every uncertain parameter must be among them.
    pub context: Vec<(usize, Interval)>,
    /// What a regulator's networks begin as.
    pub local: LocalSolution,
    /// Where the law gives way to a linear one.
    pub basin: Option<Basin>,
}

/// The optimum near rest. Its matrices have a column for each error, and then one for each reference.
#[derive(Clone, Debug)]
pub struct LocalSolution {
    /// The slope of the commands.
    pub law: DMatrix<f64>,
    /// The slope of the costate.
    pub costate: DMatrix<f64>,
    /// The costate at rest.
    pub rest_costate: Vec<f64>,
    /// Per control, what a `Qᵤ` of one leaves to be gained.
    pub leeway: Vec<f64>,
    /// Whether both networks keep these slopes at rest for ever.
    pub pinned: bool,
}

impl Prior {
    /// Nothing but that errors and commands are of order one. The context is not shown.
    pub fn blank(layout: Layout) -> Self {
        let columns = layout.errors + layout.references;
        let local = LocalSolution {
            law: DMatrix::zeros(layout.controls, columns),
            costate: DMatrix::zeros(layout.errors, columns),
            rest_costate: vec![0.0; layout.errors],
            leeway: vec![1.0; layout.controls],
            pinned: false,
        };
        let axes = vec![Axis { size: 1.0, circular: false, frequency: None }; layout.errors];
        Self { axes, commands: vec![1.0; layout.controls], context: Vec::new(), local, basin: None }
    }
}

/// An actor and its critic.
#[derive(Clone, Debug)]
pub struct Agent {
    pub(super) features: Features,
    pub(super) actor: Trainable,
    pub(super) critic: Trainable,
    /// The command asked for by an output of one, per control.
    pub(super) gains: Vec<f64>,
    /// Per control, what a `Qᵤ` of one leaves to be gained.
    pub(super) leeway: Vec<f64>,
    /// The critic's unit. Its outputs are values in it, or costates in it per typical size.
    pub(super) value_scale: f64,
    /// Whether the actor's output at rest, and the critic's, is subtracted from the others. Pinning makes that needless.
    pub(super) actor_anchored: bool,
    pub(super) critic_anchored: bool,
    style: Style,
    /// Where the finished law of a regulator gives way to the LQR.
    hand_over: Option<Basin>,
}

impl Agent {
    pub(super) fn new(environment: &dyn Environment, prior: Prior, settings: &Settings, rng: &mut Stream) -> Self {
        let (Prior { axes, commands, context, local: linear, basin }, layout) = (prior, environment.layout());
        let (explores, pinned, value_scale) = (settings.style != Style::Regulate, linear.pinned, settings.value_scale);
        let (basin, hand_over) = if explores { (basin, None) } else { (None, basin) };
        let features = Features::new(layout, (&axes, environment.observed()), basin, &context);
        let gains: Vec<f64> = commands.iter().map(|command| settings.gain * command).collect();

        // Both networks begin as the Riccati solution: everywhere, or only in its basin.
        let (law, costate) = if explores {
            let level = features.basin.as_ref().map_or(0.0, |basin| (basin.level / value_scale).min(1.0));
            let value = |_, at| if features.list[at] == Feature::Outside { level } else { 0.0 };
            (
                Affine::new((gains.len(), features.visible), |_, _| 0.0, |_| 0.0),
                Affine::new((1, features.list.len()), value, |_| 0.0),
            )
        } else {
            let slope = |matrix: &DMatrix<f64>, row, at| features.slope_at_rest(at, |column| matrix[(row, column)]);
            let law = |row, at| slope(&linear.law, row, at) / gains[row];
            let unit = |row: usize| value_scale / features.sizes[row];
            let costate = |row, at| slope(&linear.costate, row, at) / unit(row);
            (
                Affine::new((layout.controls, features.visible), law, |_| 0.0),
                Affine::new((layout.errors, features.list.len()), costate, |row| linear.rest_costate[row] / unit(row)),
            )
        };

        let mut trainable = |network: NetworkSettings, start: Affine| {
            let NetworkSettings { width, layers, sharpness, offsets, depth_gain, .. } = network;
            let sizes = [vec![start.slopes[0].len()], vec![width; layers], vec![start.values.len()]].concat();
            let mut spreads = vec![(1.0, 0.1); layers + 1];
            (spreads[0], spreads[layers - 1].0, spreads[layers]) = ((sharpness, offsets), depth_gain, (0.002, 0.0));
            let architecture = Architecture::with_linear_path(&sizes);
            Trainable::new(Network::random(architecture, &spreads, rng), start, pinned, settings.betas)
        };
        let (actor, critic) = (trainable(settings.actor, law), trainable(settings.critic, costate));
        let gate = features.gate();
        Self {
            features,
            actor,
            critic,
            gains,
            leeway: linear.leeway,
            style: settings.style,
            hand_over,
            value_scale,
            actor_anchored: environment.rests() && !pinned && gate.is_none(),
            critic_anchored: environment.rests() && explores,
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
    pub(super) fn command<N: Number>(&self, control: usize, output: N, seen: &[N]) -> N {
        let command = output * self.gains[control];
        match self.features.gate() {
            Some(gate) => command * seen[gate] + seen[self.features.plain + control] * CATCH_REACH,
            None => command,
        }
    }

    /// The units of a critic whose errors count in proportion up to `huber`.
    #[inline(always)]
    pub(super) fn units(&self, huber: f64) -> Units<'_> {
        Units { links: &self.features.links, lengths: &self.features.lengths, value: self.value_scale, huber }
    }

    /// Per control, the command that an output of one asks for.
    pub fn gains(&self) -> &[f64] {
        &self.gains
    }

    /// The actor: from the errors and the references to the commands asked for.
    pub fn law(&self) -> Tape {
        let layout = self.features.layout;
        Tape::trace(layout.errors + layout.references, |_, inputs| {
            self.ask(&inputs[..layout.errors], &inputs[layout.errors..])
        })
    }

    /// The actor and a critic of values, each from the errors that the environment shows.
    pub fn on_observation(&self) -> [Tape; 2] {
        let scaled = |trainable: &Trainable, units: &[f64]| {
            Tape::trace(self.features.plain, |_, seen| {
                let outputs = trainable.network.evaluate(&self.features.of(seen.len(), seen, &[]));
                outputs.into_iter().zip(units).map(|(output, &unit)| output * unit).collect()
            })
        };
        [scaled(&self.actor, &self.gains), scaled(&self.critic, &[self.value_scale])]
    }

    /// The critic: from the errors, the references and the uncertain parameters to the costate.
    pub fn costate(&self) -> Tape {
        let layout = self.features.layout;
        Tape::trace(layout.errors + layout.references + layout.uncertain, |graph, inputs| {
            let (errors, context) = inputs.split_at(layout.errors);
            let outputs = self.critic.network.evaluate(&self.features.of(self.features.list.len(), errors, context));
            match self.style {
                Style::Regulate => outputs
                    .into_iter()
                    .zip(&self.features.lengths)
                    .map(|(it, length)| it * (self.value_scale / length))
                    .collect(),
                _ => graph.gradient(outputs[0] * self.value_scale, errors),
            }
        })
    }
}
