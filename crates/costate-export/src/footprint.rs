//! What a controller's step takes of a chip.

use std::collections::HashSet;
use std::fmt;

use costate_autodiff::{Activation, Binary, Node, Unary};
use costate_controllers::Controller;
use costate_fixed::{Fixed, Operation};

use crate::integer::is_short;
use crate::program::Program;

/// The operations of the activation: a clamp, two polynomials and their ratio.
const SQUASH: usize = 17;
/// Bytes of code for an operation that is written out, in single precision on a Cortex-M4F and in integers on a
/// Cortex-M0; for the loops over a layer; and for what every step has.
const FLOAT_CODE: usize = 7;
const INTEGER_CODE: usize = 7;
const LOOP_CODE: usize = 400;
const COMMON_CODE: usize = 100;
/// Bytes of stack besides the values that are alive at once.
const COMMON_STACK: usize = 64;

/// The size of a step, as it is printed in C. The bytes are estimates, which `cargo xtask embedded` holds to account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// Additions, multiplications, comparisons, shifts and calls of a function.
    pub operations: usize,
    /// Bytes of code and tables, with what they need of the C library.
    pub flash: usize,
    /// Bytes of memory and stack.
    pub ram: usize,
    /// Whether the step is in integers. The bytes are then for a Cortex-M0, and otherwise for a Cortex-M4F.
    pub fixed: bool,
}

impl Footprint {
    /// That of a valid controller, behind its guard.
    pub fn of(controller: &Controller) -> Self {
        controller.fixed.as_ref().map_or_else(|| Self::in_floats(&controller.guarded()), Self::in_integers)
    }

    fn in_floats(controller: &Controller) -> Self {
        let program = Program::new(controller);
        let (nodes, readers) = (program.tape.nodes(), program.readers(program.step()));
        let (mut operations, mut written, mut functions, mut looped) = (0, 0, HashSet::new(), HashSet::new());
        for (node, _) in nodes.iter().zip(&readers).filter(|(_, readers)| **readers > 0) {
            let (work, code) = match *node {
                Node::Input(_) | Node::Constant(_) | Node::Row { .. } => (0, 0),
                Node::Dense { layer, ref arguments } => {
                    let used = &program.layers[layer as usize];
                    let (rows, squashes) =
                        (used.rows.len(), usize::from(used.layer.activation() == Activation::Squash));
                    looped.extend((!used.unrolled).then_some(layer));
                    let code =
                        if used.unrolled { rows * (2 * arguments.len() + 8 * squashes) } else { arguments.len() };
                    (rows * (2 * arguments.len() + SQUASH * squashes), code)
                }
                Node::Unary(Unary::Squash, _) => (SQUASH, 8),
                Node::IfLess(_) | Node::Binary(Binary::Min | Binary::Max, _) => (1, 2),
                Node::Binary(Binary::Pow, _) => {
                    functions.extend([Unary::Exp, Unary::Ln]);
                    (3, 3)
                }
                Node::Unary(function, _) => {
                    functions.insert(if function == Unary::Cos { Unary::Sin } else { function });
                    (1, 1)
                }
                Node::Binary(..) | Node::LookUp { .. } => (1, 1),
            };
            (operations, written) = (operations + work, written + code);
        }
        let weights = looped.iter().map(|&layer| &program.layers[layer as usize]);
        let weights = weights.map(|used| used.rows.len().next_multiple_of(4) * (used.layer.columns() + 1));
        let numbers: usize = weights.chain(program.tape.arrays().iter().map(|array| array.len())).sum();
        let library = functions.into_iter().map(library_code).sum::<usize>() + LOOP_CODE * looped.len().min(1);
        let read = |(node, &readers): (&Node, &usize)| match node {
            _ if readers == 0 => Vec::new(),
            // A row is worked out with its layer.
            Node::Row { .. } => Vec::new(),
            _ => node
                .operands()
                .iter()
                .map(|it| it.index())
                .filter(|&it| !matches!(nodes[it], Node::Constant(_)))
                .collect(),
        };
        let alive = most_alive(nodes.iter().zip(&readers).map(read).collect());
        Self {
            operations,
            flash: COMMON_CODE + FLOAT_CODE * written + 4 * numbers + library,
            ram: COMMON_STACK + 4 * (controller.memory.len() + 2 * alive),
            fixed: false,
        }
    }

    fn in_integers(Fixed { step, tables, cells, .. }: &Fixed) -> Self {
        let work = |operation: &Operation| match operation {
            Operation::Input(_) => 0,
            Operation::Sum { constant, terms } => {
                let products = terms.iter().filter(|term| term.1.abs() != 1).count();
                (terms.len() + products + usize::from(*constant != 0)).saturating_sub(1)
            }
            Operation::Interpolate { .. } => 6,
            _ => 1,
        };
        let operations: usize = step.operations.iter().map(work).sum();
        let table_bytes: usize = tables.iter().map(|it| it.len() * if is_short(it) { 2 } else { 4 }).sum();
        let read = |operation: &Operation| operation.operands().into_iter().map(|it| it as usize).collect();
        Self {
            operations,
            flash: COMMON_CODE + INTEGER_CODE * operations + table_bytes,
            ram: COMMON_STACK + 4 * (cells.len() + most_alive(step.operations.iter().map(read).collect())),
            fixed: true,
        }
    }
}

/// Bytes that a function takes in newlib-nano.
fn library_code(function: Unary) -> usize {
    match function {
        Unary::Sin => 3_600,
        Unary::Tanh => 1_300,
        Unary::Exp | Unary::Ln | Unary::Atan => 700,
        Unary::Sqrt | Unary::Floor => 150,
        _ => 0,
    }
}

/// The most values that wait for a reader at once, given what each operation reads.
fn most_alive(reads: Vec<Vec<usize>>) -> usize {
    let (mut waiting, mut most) = (HashSet::new(), 0);
    for (at, operands) in reads.into_iter().enumerate().rev() {
        waiting.remove(&at);
        waiting.extend(operands);
        most = most.max(waiting.len());
    }
    most
}

impl fmt::Display for Footprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operations, flash, ram, fixed } = *self;
        let (kind, core) = if fixed { ("integer ", "Cortex-M0") } else { ("", "Cortex-M4F") };
        let (flash, ram) = (flash as f64 / 1e3, ram.next_multiple_of(10));
        write!(
            formatter,
            "A step takes {operations} {kind}operations, and about {flash:.1} kB of flash and {ram} bytes of RAM on a {core}."
        )
    }
}
