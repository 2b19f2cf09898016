//! A controller in 32-bit integers.
//!
//! Runs of the controller show what each value ranges over, and so which unit suits it. They decide only the accuracy:
//! that nothing overflows is proved for all inputs, by intervals, and a value that leaves its room is held at its edge.

mod arithmetic;
mod builder;
mod envelope;
mod functions;
mod lowering;

pub use arithmetic::Precision;
use arithmetic::{Counted, power_above, size};
use builder::Builder;
use costate_autodiff::{Binary, Lanes, Node, Tape};
use costate_controllers::{Controller, Port};
use costate_fixed::{Bounds, CellFormat, Fixed, NO_READING, Operation, SignalFormat, TURN_BITS};
use costate_plants::Interval;
use envelope::{HEADROOM, hull, widened};
use lowering::{Lowering, Value};

use crate::affine::Affine;

/// The most operations of a step that is put into integers, with each weight of a layer as one.
pub const MOST_OPERATIONS: usize = 20_000;
/// The most counts of a command or a cell, which are then exact in single precision.
const EXACT: f64 = (1 << 24) as f64;
/// A reference is meant to stay within its range, and a rest map is of no use far beyond that.
const REFERENCE_HEADROOM: f64 = 1.5;
/// A flag or a count has room up to this at least.
const LEAST_COUNT: f64 = 1024.0;

/// Why a controller has no integer form.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unfixable {
    /// The problem or the controller has this feature.
    #[error("integer arithmetic does not cover {0}; leave out `--fixed`")]
    Feature(String),
    /// This input or cell has no range.
    #[error(
        "`{0}` grows without bound while the controller runs, so no integer can hold it; mark it `angle = true` if it \
         is an angle, or leave out `--fixed`"
    )]
    Unbounded(String),
    /// The step has this many operations.
    #[error("the step has {0} operations, and integer arithmetic takes {MOST_OPERATIONS} at most; add `--within`")]
    TooLong(usize),
    /// No units were found in which nothing overflows.
    #[error("the controller's numbers span more than 32 bits can hold; leave out `--fixed`")]
    Overflow,
}

/// What a controller met in some runs.
#[derive(Clone, Debug)]
pub struct Experience {
    /// Its measurements, references and memory at some steps, for sixteen runs each.
    pub samples: Vec<Vec<Lanes<f32>>>,
    /// For each measurement and reference, the period with which the controller repeats itself in it, if any.
    pub periods: Vec<Option<f64>>,
}

/// The integer form of a controller, behind its guard. What adds up in the memory always has the fine precision.
pub fn fixed(controller: &Controller, experience: &Experience, precision: Precision) -> Result<Fixed, Unfixable> {
    let guarded = controller.guarded();
    let (step, controls) = (&guarded.step, controller.controls.len());
    admit(&guarded)?;
    let observed = envelope::observed(step, &experience.samples);
    let signals = signal_formats(controller, experience);
    let cells = cell_formats(&guarded, &observed);
    let seen = step.outputs().iter().map(|output| observed[output.index()]);
    let commands: Vec<_> = guarded.controls.iter().zip(seen).map(command_format).collect();

    let (delicate, mut tables) = (envelope::delicate(step, controls), Vec::new());
    let mut lower = |tape: &Tape, [arguments, results]: [&[SignalFormat]; 2], observed, precision| {
        let ranges = arguments.iter().map(|_| Bounds::ALL).chain(cells.iter().map(|cell| cell.range));
        let mut builder = Builder::new(ranges.collect());
        let mut inputs: Vec<_> = (0..).zip(arguments).map(|(at, format)| argument(&mut builder, at, format)).collect();
        for (at, cell) in (arguments.len() as u32..).zip(&cells) {
            let place = builder.add(Operation::Input(at));
            inputs.push(Value { number: Counted { place, unit: cell.unit }.into(), missing: Vec::new() });
        }
        let found = Lowering { builder: &mut builder, tape, observed, precision, values: Vec::new() }.results(&inputs);
        let formats = results.iter().map(|it| (it.unit, it.range)).chain(cells.iter().map(|it| (it.unit, it.range)));
        let convert = |(result, (unit, range))| builder.converted(result, unit, range);
        let results: Vec<_> = found.into_iter().zip(formats).map(convert).collect();
        builder.finish(&results, &mut tables).ok_or(Unfixable::Overflow)
    };
    let of_step = |at: usize| if delicate[at] { Precision::Fine } else { precision };
    let step = lower(step, [&signals, &commands], &observed[..], &of_step as &dyn Fn(usize) -> Precision)?;
    let tracking = Tape::trace(controls + cells.len(), |_, inputs| {
        let mut memory = inputs[controls..].to_vec();
        guarded.actuation.track(&mut memory, &inputs[..controls]);
        memory
    });
    let unknown = vec![None; tracking.nodes().len()];
    let track = lower(&tracking, [&commands, &[]], &unknown[..], &|_| Precision::Fine)?;
    Some(Fixed { signals, controls: commands, cells, tables, step, track })
        .filter(|fixed| fixed.bounds().is_some())
        .ok_or(Unfixable::Overflow)
}

/// Refuses what has no integer form.
fn admit(Controller { step, randomised, memory, .. }: &Controller) -> Result<(), Unfixable> {
    let nodes = step.nodes();
    let constant = |at: usize| if let Node::Constant(value) = nodes[at] { Some(value.0) } else { None };
    let has_free_power =
        |node: &Node| matches!(node, Node::Binary(Binary::Pow, [_, y]) if constant(y.index()).is_none());
    let computes_with_infinity = |node: &Node| {
        let operands = if let Node::IfLess([_, _, branches @ ..]) = node { branches } else { node.operands() };
        operands.iter().any(|operand| constant(operand.index()).is_some_and(|value| !value.is_finite()))
    };
    let features = [
        (randomised.is_some(), "a randomised controller, which `[ideal]` asks for"),
        (memory.iter().any(|cell| cell.learnt), "a controller that goes on learning, as `--adaptive` gives"),
        (nodes.iter().any(has_free_power), "a power whose exponent varies"),
        (nodes.iter().any(computes_with_infinity), "arithmetic with a number that is not finite"),
    ];
    if let Some((_, feature)) = features.into_iter().find(|(present, _)| *present) {
        return Err(Unfixable::Feature(feature.to_owned()));
    }
    let work = |node: &Node| match node {
        Node::Dense { layer, arguments } => arguments.len() * step.layers()[*layer as usize].rows(),
        _ => 1,
    };
    let operations = nodes.iter().map(work).sum();
    if operations > MOST_OPERATIONS { Err(Unfixable::TooLong(operations)) } else { Ok(()) }
}

/// The counts of a range, rounded inward.
fn counts(range: Interval, unit: f64) -> Bounds {
    Bounds { low: (range.low / unit).ceil() as i32, high: (range.high / unit).floor() as i32 }
}

fn signal_formats(controller: &Controller, Experience { samples, periods }: &Experience) -> Vec<SignalFormat> {
    let ports = controller.measurements.iter().chain(&controller.references).zip(periods).enumerate();
    let format = |(at, (port, period)): (usize, (&Port, &Option<f64>))| {
        if let Some(period) = period {
            return SignalFormat { unit: period / f64::from(1 << TURN_BITS), periodic: true, range: Bounds::ALL };
        }
        let values = samples.iter().flat_map(|sample| sample[at].0).filter(|value| value.is_finite()).map(f64::from);
        let seen = values.fold(port.range.bounded(), |seen, value| hull(seen, Interval::new(value, value)));
        let seen = Interval::new(seen.middle() - seen.scale(), seen.middle() + seen.scale());
        let room = widened(seen, if at < controller.measurements.len() { HEADROOM } else { REFERENCE_HEADROOM });
        let unit = power_above((2.0 * room.radius()).max(size(room) / 32.0) / EXACT);
        SignalFormat { unit, periodic: false, range: counts(room, unit) }
    };
    ports.map(format).collect()
}

fn command_format((port, seen): (&Port, Option<Interval>)) -> SignalFormat {
    let room = widened(hull(seen.unwrap_or(port.range.bounded()), port.range.bounded()), HEADROOM);
    let or_room = |limit: f64, end: f64| if limit.is_finite() { limit } else { end };
    let range = Interval::new(or_room(port.range.low, room.low), or_room(port.range.high, room.high));
    let unit = power_above(size(range) / EXACT);
    SignalFormat { unit, periodic: false, range: counts(range, unit) }
}

fn cell_formats(controller: &Controller, observed: &[Option<Interval>]) -> Vec<CellFormat> {
    let (step, controls, zero) = (&controller.step, controller.controls.len(), Interval::new(0.0, 0.0));
    let mut seen: Vec<_> = step.outputs().iter().map(|next| observed[next.index()].unwrap_or(zero)).collect();
    // Whatever else drives the plant may use commands that the controller never does.
    for (control, line) in controller.actuation.tracking.iter().flat_map(|it| it.lines.iter().enumerate()) {
        let commands = hull(seen[control], controller.controls[control].range.bounded());
        seen[controls..][line.clone()].fill(commands);
    }
    let format = |(&seen, is_whole): (&Interval, bool)| {
        let room = hull(widened(seen, HEADROOM), zero);
        let (room, unit) = match size(room) {
            _ if is_whole => (hull(room, Interval::new(-LEAST_COUNT, LEAST_COUNT)), 1.0),
            0.0 => (Interval::new(-1.0, 1.0), EXACT.recip()),
            size => (room, power_above(size / EXACT)),
        };
        CellFormat { unit, range: counts(room, unit) }
    };
    seen[controls..].iter().zip(envelope::whole_cells(step, controller.memory.len())).map(format).collect()
}

/// One of the caller's numbers, which may be any at all: held within its range, or taken modulo a turn.
fn argument(builder: &mut Builder, input: u32, format: &SignalFormat) -> Value {
    let given = builder.add(Operation::Input(input));
    let [least, one, zero] = [f64::from(NO_READING) + 1.0, 1.0, 0.0].map(|it| builder.constant(it));
    let missing = vec![builder.add(Operation::IfLess([given, least, one, zero]))];
    let place = if format.periodic {
        let (half_turn, within) = (f64::from(1 << (TURN_BITS - 1)), builder.add(Operation::LowBits(given, TURN_BITS)));
        let ahead = builder.sum(half_turn, [(within, 1.0)]);
        let wrapped = builder.add(Operation::LowBits(ahead, TURN_BITS));
        builder.sum(-half_turn, [(wrapped, 1.0)])
    } else {
        builder.clamp(given, format.range.low.into(), format.range.high.into())
    };
    Value { number: Affine::term(place as usize, format.unit), missing }
}
