//! Between the live types and the newest layout.
//!
//! Every live type is taken apart in full, so a new field or operation does not compile until it is provided for here.

use std::sync::Arc;

use costate_autodiff::{Activation, Binary, Layer, Literal, Node, NodeId, Tape, Unary};
use costate_controllers::{Actuation, Cell, Controller, Port, Randomised, Tracking};
use costate_plants::{DeadBand, Interval};

use super::contents::{Origin, Saved, Traced};
use super::layout;

/// Converts both ways between a live enum and the stored one with the same variants.
macro_rules! same_variants {
    ($name:ident: $($variant:ident)*) => {
        impl From<$name> for layout::$name {
            fn from(live: $name) -> Self {
                match live { $($name::$variant => Self::$variant),* }
            }
        }
        impl From<layout::$name> for $name {
            fn from(stored: layout::$name) -> Self {
                match stored { $(layout::$name::$variant => Self::$variant),* }
            }
        }
    };
}
same_variants!(Unary: Neg Sin Cos Tanh Exp Ln Sqrt Abs Atan Floor Squash);
same_variants!(Binary: Add Sub Mul Div Min Max Pow);
same_variants!(Activation: Linear Squash);

impl layout::Version1 {
    pub fn upgraded(self) -> layout::Version2 {
        layout::Version2 {
            saved: self,
            origin: None,
            standby: None,
            actuation: layout::Actuation::default(),
            fixed: None,
        }
    }
}

impl layout::Version2 {
    pub fn new(saved: &Saved, origin: Option<&Origin>) -> Self {
        let Actuation { dead_bands, tracking } = saved.controller.actuation.clone();
        let band = |DeadBand { width, commands }| [width, commands.low, commands.high];
        let tracking = tracking.map(|Tracking { started, lines, slopes }| layout::Tracking {
            started,
            lines: lines.into_iter().map(|line| [line.start, line.end]).collect(),
            slopes,
        });
        let dead_bands = dead_bands.into_iter().map(|it| it.map(band)).collect();
        let (actuation, fixed) = (layout::Actuation { dead_bands, tracking }, saved.controller.fixed.clone());
        let origin = origin.cloned().map(|Origin { problem, checksum, set, seed, effort, adaptive, within }| {
            layout::Origin { problem, checksum, set, seed, effort, adaptive, within }
        });
        let (controller, standby) = layout::Controller::new(&saved.controller);
        let saved = layout::Version1 { controller, passed: saved.passed };
        Self { saved, origin, standby, actuation, fixed: fixed.map(Into::into) }
    }

    /// The live value, unless a tape does not hold together.
    pub fn revive(self) -> Option<Traced> {
        let Self { saved, origin, standby, actuation: layout::Actuation { dead_bands, tracking }, fixed } = self;
        let origin = origin.map(|layout::Origin { problem, checksum, set, seed, effort, adaptive, within }| Origin {
            problem,
            checksum,
            set,
            seed,
            effort,
            adaptive,
            within,
        });
        let band = |[width, low, high]: [f64; 3]| DeadBand { width, commands: Interval::new(low, high) };
        let tracking = tracking.map(|layout::Tracking { started, lines, slopes }| Tracking {
            started,
            lines: lines.into_iter().map(|[start, end]| start..end).collect(),
            slopes,
        });
        let actuation = Actuation { dead_bands: dead_bands.into_iter().map(|it| it.map(band)).collect(), tracking };
        let standby = standby.map_or(Some(None), |tape| tape.revive().map(Some))?;
        let controller = Controller { actuation, fixed: fixed.map(Into::into), ..saved.controller.revive(standby)? };
        Some(Traced { saved: Saved { controller, passed: saved.passed }, origin })
    }
}

impl layout::Controller {
    /// What version 1 holds of a controller, and what version 2 adds.
    fn new(controller: &Controller) -> (Self, Option<layout::Tape>) {
        let Controller { dt, measurements, references, controls, memory, step, randomised, standby, .. } = controller;
        let port = |Port { name, range: Interval { low, high } }| layout::Port { name, low, high };
        let [measurements, references, controls] =
            [measurements, references, controls].map(|ports| ports.iter().cloned().map(port).collect());
        let cell = |Cell { name, learnt, public }| layout::Cell { name, learnt, public };
        let randomised = randomised.as_ref().map(|Randomised { components, density, sample }| layout::Randomised {
            components: *components,
            density: layout::Tape::new(density),
            sample: layout::Tape::new(sample),
        });
        let (memory, step) = (memory.iter().cloned().map(cell).collect(), layout::Tape::new(step));
        let standby = standby.as_ref().map(layout::Tape::new);
        (Self { dt: *dt, measurements, references, controls, memory, step, randomised }, standby)
    }

    fn revive(self, standby: Option<Tape>) -> Option<Controller> {
        let Self { dt, measurements, references, controls, memory, step, randomised } = self;
        let port = |layout::Port { name, low, high }| Port { name, range: Interval::new(low, high) };
        let [measurements, references, controls] =
            [measurements, references, controls].map(|ports| ports.into_iter().map(port).collect());
        let cell = |layout::Cell { name, learnt, public }| Cell { name, learnt, public };
        let randomised = match randomised {
            Some(layout::Randomised { components, density, sample }) => {
                Some(Randomised { components, density: density.revive()?, sample: sample.revive()? })
            }
            None => None,
        };
        let (memory, step) = (memory.into_iter().map(cell).collect(), step.revive()?);
        let (actuation, fixed) = Default::default();
        Some(Controller { dt, measurements, references, controls, memory, step, randomised, standby, actuation, fixed })
    }
}

impl layout::Tape {
    fn new(tape: &Tape) -> Self {
        Self {
            inputs: tape.inputs(),
            nodes: tape.nodes().iter().map(layout::Node::new).collect(),
            outputs: tape.outputs().iter().copied().map(position).collect(),
            layers: tape.layers().iter().map(|layer| layout::Layer::new(layer)).collect(),
            arrays: tape.arrays().iter().map(|array| array.to_vec()).collect(),
        }
    }

    fn revive(self) -> Option<Tape> {
        let nodes = self.nodes.into_iter().map(layout::Node::revive).collect();
        let outputs = self.outputs.into_iter().map(NodeId::new).collect();
        let layers = self.layers.into_iter().map(|layer| layer.revive().map(Arc::new)).collect::<Option<_>>()?;
        Tape::from_parts(self.inputs, nodes, outputs, layers, self.arrays.into_iter().map(Arc::from).collect()).ok()
    }
}

fn position(node: NodeId) -> u32 {
    node.index() as u32
}

impl layout::Node {
    fn new(node: &Node) -> Self {
        match *node {
            Node::Input(index) => Self::Input(index),
            Node::Constant(Literal(value)) => Self::Constant(value),
            Node::Unary(operation, x) => Self::Unary(operation.into(), position(x)),
            Node::Binary(operation, operands) => Self::Binary(operation.into(), operands.map(position)),
            Node::IfLess(operands) => Self::IfLess(operands.map(position)),
            Node::LookUp { array, index } => Self::LookUp { array, index: position(index) },
            Node::Dense { layer, ref arguments } => {
                Self::Dense { layer, arguments: arguments.iter().copied().map(position).collect() }
            }
            Node::Row { dense, row } => Self::Row { dense: position(dense), row },
        }
    }

    fn revive(self) -> Node {
        match self {
            Self::Input(index) => Node::Input(index),
            Self::Constant(value) => Node::Constant(Literal(value)),
            Self::Unary(operation, x) => Node::Unary(operation.into(), NodeId::new(x)),
            Self::Binary(operation, operands) => Node::Binary(operation.into(), operands.map(NodeId::new)),
            Self::IfLess(operands) => Node::IfLess(operands.map(NodeId::new)),
            Self::LookUp { array, index } => Node::LookUp { array, index: NodeId::new(index) },
            Self::Dense { layer, arguments } => {
                Node::Dense { layer, arguments: arguments.into_iter().map(NodeId::new).collect() }
            }
            Self::Row { dense, row } => Node::Row { dense: NodeId::new(dense), row },
        }
    }
}

impl layout::Layer {
    fn new(layer: &Layer) -> Self {
        let weights = (0..layer.rows()).flat_map(|row| layer.row(row).iter().copied().chain([layer.bias(row)]));
        Self { columns: layer.columns(), weights: weights.collect(), activation: layer.activation().into() }
    }

    fn revive(self) -> Option<Layer> {
        let Self { columns, weights, activation } = self;
        let is_sound = (1..weights.len()).contains(&columns) && weights.len().is_multiple_of(columns + 1);
        let entry = |row: usize, column: usize| weights[row * (columns + 1) + column];
        is_sound.then(|| {
            Layer::from_fn((weights.len() / (columns + 1), columns), activation.into(), entry, |row| {
                entry(row, columns)
            })
        })
    }
}
