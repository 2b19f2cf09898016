//! From a tape to instructions over a small file of slots.

use std::ops::Range;

use super::{Binary, Node, NodeId, Tape, Unary};

/// What an instruction does with its operands `a`, `b`, `c` and `d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Opcode {
    Div,
    Sin,
    Cos,
    Tanh,
    Exp,
    Ln,
    Pow,
    Sqrt,
    Atan,
    Squash,
    Copy,
    Neg,
    Abs,
    Floor,
    Add,
    Sub,
    Mul,
    Min,
    Max,
    /// `a b + c`
    MulAdd,
    /// `a b − c`
    MulSub,
    /// `c − a b`
    SubMul,
    IfLess,
    /// Entry `a` of array number `b`.
    LookUp,
    /// Dense call number `a`.
    Dense,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub opcode: Opcode,
    pub result: u32,
    pub operands: [u32; 4],
}

/// The slots that a layer reads, and for each row in use, the slot that it goes to.
#[derive(Clone, Debug)]
pub(super) struct DenseCall {
    pub layer: usize,
    /// How many the layer has, which it would take a division to find.
    pub rows: usize,
    pub arguments: Vec<u32>,
    pub results: Vec<(usize, u32)>,
}

/// The slots hold the inputs, then the outputs, then constants and values on their way.
#[derive(Debug, Default)]
pub(super) struct Code {
    pub instructions: Vec<Instruction>,
    /// How many instructions, from the first, depend on held inputs alone.
    pub held: usize,
    pub calls: Vec<DenseCall>,
    pub constants: Vec<(u32, f64)>,
    pub slots: u32,
}

/// A node to compute, after fusing.
struct Task {
    id: usize,
    opcode: Opcode,
    operands: Vec<NodeId>,
}

const UNPLACED: u32 = u32::MAX;

pub(super) fn compile(tape: &Tape, held: Range<usize>) -> Code {
    let (nodes, varies) = (tape.nodes(), varying(tape, held));
    let tasks = schedule(tape, &varies);
    let mut code = Code { slots: (tape.inputs() + tape.outputs().len()) as u32, ..Code::default() };
    let mut place = vec![UNPLACED; nodes.len()];
    let mut rows = vec![Vec::new(); nodes.len()];
    for (id, node) in nodes.iter().enumerate() {
        match node {
            Node::Input(index) => place[id] = *index,
            Node::Constant(value) => {
                place[id] = code.slots;
                code.constants.push((code.slots, value.0));
                code.slots += 1;
            }
            Node::Row { dense, row } => rows[dense.index()].push((*row as usize, id)),
            _ => {}
        }
    }
    let mut copies = Vec::new();
    for (slot, output) in (tape.inputs() as u32..).zip(tape.outputs()) {
        match place[output.index()] {
            UNPLACED => place[output.index()] = slot,
            from => copies.push(Instruction { opcode: Opcode::Copy, result: slot, operands: [from, 0, 0, 0] }),
        }
    }

    let (reserved, mut free) = (code.slots, Vec::new());
    let mut readers = vec![0_u32; nodes.len()];
    tasks.iter().flat_map(|task| &task.operands).for_each(|operand| readers[operand.index()] += 1);
    for Task { id, opcode, operands: reads } in tasks {
        let slots: Vec<u32> = reads.iter().map(|operand| place[operand.index()]).collect();
        for (operand, &slot) in reads.iter().zip(&slots) {
            // A held value that varying work reads keeps its slot for the next run.
            readers[operand.index()] -= u32::from(varies[id] == varies[operand.index()]);
            if readers[operand.index()] == 0 && slot >= reserved {
                free.push(slot);
            }
        }
        let mut slot_of = |id: usize| {
            if place[id] == UNPLACED {
                place[id] = free.pop().unwrap_or(code.slots);
                code.slots = code.slots.max(place[id] + 1);
            }
            place[id]
        };
        let (mut result, mut operands) = (0, [0; 4]);
        if let Node::Dense { layer, .. } = nodes[id] {
            let results = rows[id].iter().map(|&(row, id)| (row, slot_of(id))).collect();
            operands[0] = code.calls.len() as u32;
            code.calls.push(DenseCall {
                layer: layer as usize,
                rows: tape.layers()[layer as usize].rows(),
                arguments: slots,
                results,
            });
        } else {
            result = slot_of(id);
            operands[..slots.len()].copy_from_slice(&slots);
            if let Node::LookUp { array, .. } = nodes[id] {
                operands[1] = array;
            }
        }
        code.instructions.push(Instruction { opcode, result, operands });
        code.held += usize::from(!varies[id]);
    }
    code.instructions.extend(copies);
    code
}

/// For each node, whether it is computed from an input that is not held.
fn varying(tape: &Tape, held: Range<usize>) -> Vec<bool> {
    tape.nodes().iter().fold(Vec::new(), |mut varies, node| {
        varies.push(match node {
            Node::Input(index) => !held.contains(&(*index as usize)),
            _ => node.operands().iter().any(|operand| varies[operand.index()]),
        });
        varies
    })
}

/// The held work and then the rest, each by depth: neighbours are then independent, and overlap in the processor.
fn schedule(tape: &Tape, varies: &[bool]) -> Vec<Task> {
    let nodes = tape.nodes();
    let mut readers = vec![0_u32; nodes.len()];
    nodes.iter().flat_map(Node::operands).chain(tape.outputs()).for_each(|operand| readers[operand.index()] += 1);
    let sole_product = |id: NodeId| match nodes[id.index()] {
        Node::Binary(Binary::Mul, factors) if readers[id.index()] == 1 => Some(factors),
        _ => None,
    };

    let (mut depth, mut fused) = (vec![0_u32; nodes.len()], vec![false; nodes.len()]);
    let mut tasks = Vec::with_capacity(nodes.len());
    for (id, node) in nodes.iter().enumerate() {
        let mut fuse = |opcode, product: NodeId, [a, b]: [NodeId; 2], term| {
            fused[product.index()] = true;
            (opcode, vec![a, b, term])
        };
        let (opcode, operands) = match *node {
            Node::Input(_) | Node::Constant(_) => continue,
            Node::Row { dense, .. } => {
                depth[id] = depth[dense.index()];
                continue;
            }
            Node::Binary(Binary::Add, [x, y]) if let Some(pair) = sole_product(y) => fuse(Opcode::MulAdd, y, pair, x),
            Node::Binary(Binary::Add, [x, y]) if let Some(pair) = sole_product(x) => fuse(Opcode::MulAdd, x, pair, y),
            Node::Binary(Binary::Sub, [x, y]) if let Some(pair) = sole_product(y) => fuse(Opcode::SubMul, y, pair, x),
            Node::Binary(Binary::Sub, [x, y]) if let Some(pair) = sole_product(x) => fuse(Opcode::MulSub, x, pair, y),
            Node::Binary(operation, operands) => (operation.into(), operands.to_vec()),
            Node::Unary(operation, x) => (operation.into(), vec![x]),
            Node::IfLess(operands) => (Opcode::IfLess, operands.to_vec()),
            Node::LookUp { index, .. } => (Opcode::LookUp, vec![index]),
            Node::Dense { ref arguments, .. } => (Opcode::Dense, arguments.to_vec()),
        };
        depth[id] = 1 + operands.iter().map(|operand| depth[operand.index()]).max().unwrap_or(0);
        tasks.push(Task { id, opcode, operands });
    }
    tasks.retain(|task| !fused[task.id]);
    let table_index = |task: &Task| (task.opcode == Opcode::LookUp).then(|| task.operands[0].index());
    tasks.sort_by_key(|task| (varies[task.id], depth[task.id], task.opcode, table_index(task)));
    tasks
}

macro_rules! same_names {
    ($from:ident: $($name:ident)*) => {
        impl From<$from> for Opcode {
            fn from(operation: $from) -> Self {
                match operation {
                    $($from::$name => Self::$name,)*
                }
            }
        }
    };
}
same_names!(Unary: Neg Sin Cos Tanh Exp Ln Sqrt Abs Atan Floor Squash);
same_names!(Binary: Add Sub Mul Div Min Max Pow);
