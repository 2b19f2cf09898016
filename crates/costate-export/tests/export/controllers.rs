//! Controllers built by hand to be awkward.

use std::sync::Arc;

use costate_autodiff::{Activation, Graph, Layer, Number, Tape, Var, random};
use costate_controllers::{Cell, Controller, Port, Randomised};
use costate_plants::Interval;
use rand::RngExt;

/// Names that would break code if they were pasted into it.
const NAMES: [&str; 12] = [
    "int",
    "θ̇",
    "*/ #error /*",
    "a\n#error b\r```",
    "ends in \\",
    "??/",
    "<b>\u{202e}\"\"\"",
    "NAN",
    "self",
    "recent",
    "${name}",
    "",
];

fn controller([states, references]: [usize; 2], memory: Vec<Cell>, step: Tape) -> Controller {
    let port = |index: usize| Port { name: NAMES[index % NAMES.len()].into(), range: Interval::new(-1.0, 1.0) };
    let ports = |count| (0..count).map(port).collect();
    let controls = ports(step.outputs().len() - memory.len());
    let (measurements, references) = (ports(states), ports(references));
    Controller {
        dt: 0.02,
        measurements,
        references,
        controls,
        memory,
        step,
        randomised: None,
        standby: None,
        fixed: None,
        actuation: Default::default(),
    }
}

/// Weights that depend on nothing but the shape, and whose magnitudes sum to less than two in each row.
fn layer(shape: (usize, usize), activation: Activation) -> Arc<Layer> {
    let wave = |row: usize, column: usize| ((row * 7 + column * 13 + 3) % 17) as f64 / 8.0 - 1.0;
    let weight = |row, column| 2.0 * wave(row, column) / shape.1 as f64;
    Arc::new(Layer::from_fn(shape, activation, weight, |row| 0.1 * wave(row, 5)))
}

/// A command for each operation, with no memory and no references.
pub fn every_operation() -> Controller {
    let step = Tape::trace(2, |graph, inputs| {
        let (x, y, constant) = (inputs[0], inputs[1], |value| graph.constant(value));
        let (table, single) = (Arc::from([3.0, -1.0, f64::INFINITY, 0.25]), Arc::from([7.0]));
        let unary = [-x, x.sin(), x.cos(), x.tanh(), x.exp(), x.ln(), x.sqrt(), x.abs(), x.atan(), x.floor()];
        let binary = [x + y, x - y, x * y, x / y, x.min(y), x.max(y), x.powf(y), x.if_less(y, constant(-2.0), y)];
        let grouped = [x / (y / (x + 3.0)), y - (x - 0.75), -(x * 0.5 + 1.0), x.squash(), y.finite_or(constant(5.0))];
        let constants = [1e300, f64::NEG_INFINITY, f64::NAN, 1e-300, -1e-42].map(|c| x.if_less(y, constant(c), y));
        let others = [x.look_up(&table), y.look_up(&single), constant(-0.5), x, x.min(constant(1e300))];
        let rows = Var::dense(&layer((3, 3), Activation::Squash), &[x, constant(0.5), y]);
        [&unary[..], &binary, &grouped, &constants, &others, &rows[1..]].concat()
    });
    controller([2, 0], Vec::new(), step)
}

/// A randomised network with a delay line, a ring of cells, a learnt sum, and public cells of every name.
pub fn with_memory() -> Controller {
    fn step<'g>(graph: &'g Graph, inputs: &[Var<'g>], noise: Var<'g>) -> Vec<Var<'g>> {
        let seen: Vec<_> = inputs[..3].iter().map(|x| x.finite_or(graph.constant(0.0))).collect();
        let (&[late, later, first, second, sum, gain], named) = inputs[3..].split_first_chunk().unwrap();
        let hidden = Var::dense(&layer((6, 4), Activation::Squash), &[seen[0], seen[1], seen[2], later]);
        let hidden = Var::dense(&layer((9, 6), Activation::Squash), &hidden);
        let hidden = Var::dense(&layer((3, 4), Activation::Linear), &[hidden[8], hidden[1], seen[0], hidden[4]]);
        let command = hidden[2] + (first - second) * 0.5 + sum * (gain + 0.1) + graph.sum(named.to_vec()) * 0.1 + noise;
        let memory = [hidden[0], late, second, first + seen[1], sum + seen[0] * 0.25, gain];
        [&[command, later][..], &memory, &[seen[2]], &named[..named.len() - 1]].concat()
    }
    let cell = |name: &str, learnt, public| Cell { name: name.into(), learnt, public };
    let mut memory = ["late", "later", "first", "second"].map(Cell::new).to_vec();
    memory.extend([cell("sum", true, false), cell("extra gain: set it to taste", true, true)]);
    memory.extend(NAMES.iter().chain(&NAMES[..2]).map(|name| cell(name, name.len() % 2 == 0, true)));

    let inputs = 3 + memory.len();
    let sample = Tape::trace(inputs + 3, |graph, x| {
        step(graph, &x[..inputs], x[inputs] * 0.1 + x[inputs + 1] * 0.2 + x[inputs + 2])
    });
    let density = Tape::trace(inputs, |graph, _| graph.constants(&[1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0]));
    let mean = Tape::trace(inputs, |graph, x| step(graph, x, graph.constant(0.0)));
    Controller { randomised: Some(Randomised { components: 1, density, sample }), ..controller([2, 1], memory, mean) }
}

/// A law of two wide layers, whose activations are driven to their ends. It follows its reference at once.
pub fn network() -> Controller {
    let step = Tape::trace(3, |graph, x| {
        let seen: Vec<_> = x.iter().map(|x| x.finite_or(graph.constant(0.0)) * 6.0).collect();
        let hidden = Var::dense(&layer((16, 3), Activation::Squash), &seen);
        let hidden = Var::dense(&layer((16, 16), Activation::Squash), &hidden);
        vec![Var::dense(&layer((1, 16), Activation::Linear), &hidden)[0] + hidden[3] + seen[0].squash(), x[2]]
    });
    Controller { standby: Some(Tape::trace(2, |_, x| vec![x[0] * 2.0])), ..controller([2, 1], Vec::new(), step) }
}

/// Random operations that do not magnify rounding, with cells that keep, swap, copy and compute their values.
///
/// The first command weighs every cell differently, so a wrong one shows a step later.
pub fn tangle(seed: u64, operations: usize, cells: usize) -> Controller {
    let rng = &mut random::stream(seed, 0);
    let step = Tape::trace(3 + cells, |graph, inputs| {
        let (signals, memory) = inputs.split_at(3);
        let mut values: Vec<_> = signals.iter().map(|x| x.finite_or(graph.constant(0.0)).squash()).collect();
        let mut pick = |values: &[_]| values[rng.random_range(0..values.len())];
        for count in 0..operations {
            let (near, far, cell) = (pick(&values[values.len().saturating_sub(5)..]), pick(&values), pick(memory));
            match count % 40 {
                0 => values.extend(Var::dense(&layer((5, 3), Activation::Squash), &[near, far, cell])),
                kind if kind % 4 == 1 => values.push((near + cell) * 0.5),
                kind if kind % 4 == 2 => values.push((near * far - values[count % 3]) * 0.5),
                _ => values.push((near.min(far) - values[values.len() - 1]) * 0.5),
            }
        }
        let weighed = memory.iter().zip(1..).map(|(&cell, place)| cell * f64::from(place).sin());
        let commands = [graph.sum(weighed), pick(memory), values[values.len() - 1]];
        let next = (0..cells).map(|cell| match cell % 8 {
            0 if cell + 8 < cells => memory[cell + 8],
            0 => memory[0],
            1 => pick(memory),
            2 => (memory[cell] + pick(&values)) * 0.5,
            3 => pick(&[values[0], graph.constant(0.5), memory[cell]]),
            _ => pick(&values),
        });
        commands.into_iter().chain(next).collect()
    });
    let cell = |index| Cell { learnt: index % 3 == 0, ..Cell::new("") };
    controller([2, 1], (0..cells).map(cell).collect(), step)
}
