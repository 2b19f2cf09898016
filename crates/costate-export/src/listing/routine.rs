//! A routine's statements as text, cut into parts.
//!
//! Compilers take time and stack that grow faster than a function's length. So each part is a function of its own, and
//! values pass between parts in `work`, an array whose slots are used again as soon as they are free.

use costate_autodiff::{Activation, Binary, Layer, Node, NodeId, Unary};

use super::finite::finiteness_test;
use super::language::{Arguments, BLOCK, Language, LayerCall};
use super::schedule::{Schedule, Task};
use crate::description::Description;
use crate::template::list;

/// About how many operands one part mentions.
const PART_SIZE: usize = 400;

/// The body of `step` or `sample`.
pub struct Routine {
    /// The length of `work`.
    pub slots: usize,
    /// Statements that copy the arguments into `work`. After them, the caller's arrays may be overwritten.
    pub opening: Vec<String>,
    /// The statements of each part, which use `memory` and `work`. There is at least one part.
    pub parts: Vec<Vec<String>>,
    /// The commands, once all parts have run.
    pub commands: Vec<String>,
}

/// What is known of a node while the statements are written.
#[derive(Clone, Default)]
struct Value {
    /// The last statement that needs it kept.
    needed_until: usize,
    /// Its name in a part, and which part.
    local: Option<(usize, String)>,
    /// Its place in `work`.
    slot: Option<usize>,
    /// A cell that it has been written to.
    stored: Option<usize>,
}

/// How tightly an expression holds together.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Sign,
    Atom,
}

struct Writer<'a, L> {
    language: &'a L,
    description: &'a Description<'a>,
    schedule: &'a Schedule<'a>,
    /// For each node, whether it is surely finite.
    finite: &'a [bool],
    values: Vec<Value>,
    part: usize,
    slots: usize,
    free: Vec<usize>,
}

impl Routine {
    pub fn new(language: &impl Language, description: &Description<'_>, finite: &[bool], results: &[NodeId]) -> Self {
        let controller = description.controller;
        let signals = controller.measurements.len() + controller.references.len();
        let schedule = Schedule::new(&description.program, signals..signals + controller.memory.len(), results);
        let commands = &results[..controller.controls.len()];
        let values = lifetimes(&schedule, commands);
        let mut writer =
            Writer { language, description, schedule: &schedule, finite, values, part: 0, slots: 0, free: vec![] };

        let opening = writer.opening(&description.program.readers(results));
        let mut parts = Vec::new();
        let mut start = 0;
        for end in part_ends(&schedule) {
            parts.push((start..end).flat_map(|position| writer.statements(position, end)).collect());
            (start, writer.part) = (end, writer.part + 1);
        }
        let commands = commands.iter().map(|command| writer.operand(command.index(), Binding::Sum)).collect();
        Self { slots: writer.slots.max(1), opening, parts, commands }
    }
}

/// A value must be kept until it is last read, or until it can be read from the cell that it was written to.
fn lifetimes(schedule: &Schedule<'_>, commands: &[NodeId]) -> Vec<Value> {
    let (mut values, mut stored) = (vec![Value::default(); schedule.nodes.len()], vec![false; schedule.nodes.len()]);
    for (position, &task) in schedule.tasks.iter().enumerate() {
        let reads = schedule.reads(task).into_iter().filter(|&node| !stored[node]);
        reads.for_each(|node| values[node].needed_until = position);
        match task {
            Task::Define(node) => stored[node] = false,
            Task::Store { value, .. } => stored[value] = true,
        }
    }
    commands.iter().for_each(|command| values[command.index()].needed_until = usize::MAX);
    values
}

/// Where each part ends.
fn part_ends(schedule: &Schedule<'_>) -> Vec<usize> {
    let (mut ends, mut size) = (Vec::new(), 0);
    for (position, &task) in schedule.tasks.iter().enumerate() {
        if size >= PART_SIZE {
            ends.push(position);
            size = 0;
        }
        size += schedule.reads(task).len();
    }
    ends.push(schedule.tasks.len());
    ends
}

impl<L: Language> Writer<'_, L> {
    fn opening(&mut self, readers: &[usize]) -> Vec<String> {
        let controller = self.description.controller;
        let array = |name, length| (0..length).map(move |index| Some(format!("{name}[{index}]")));
        let arguments: Vec<_> = array("state", controller.measurements.len())
            .chain(array("reference", controller.references.len()))
            .chain(controller.memory.iter().map(|_| None))
            .chain(array("normal", controller.controls.len()))
            .chain([Some("uniform".to_owned())])
            .collect();
        let mut statements = Vec::new();
        for (at, node) in self.schedule.nodes.iter().enumerate().filter(|(at, _)| readers[*at] > 0) {
            if let Node::Input(input) = *node
                && let Some(argument) = &arguments[input as usize]
            {
                statements.push(self.keep(at, argument));
            }
        }
        statements
    }

    /// The text of one task, in a part that ends before task number `end`.
    fn statements(&mut self, position: usize, end: usize) -> Vec<String> {
        let (schedule, task) = (self.schedule, self.schedule.tasks[position]);
        let mut statements = match task {
            Task::Define(node) => self.define(node),
            Task::Store { cell, value } => {
                let statement = format!("{} = {};", self.cell(cell), self.operand(value, Binding::Sum));
                self.values[value].stored = Some(cell);
                vec![statement]
            }
        };
        for node in schedule.reads(task) {
            if self.values[node].needed_until == position {
                self.free.extend(self.values[node].slot.take());
            }
        }
        for node in schedule.defines(task) {
            if self.values[node].needed_until >= end {
                statements.push(self.keep(node, &self.operand(node, Binding::Sum)));
            }
        }
        statements
    }

    fn define(&mut self, node: usize) -> Vec<String> {
        let (nodes, program) = (self.schedule.nodes, &self.description.program);
        let name = format!("v{node}");
        let Node::Dense { layer, arguments } = &nodes[node] else {
            let statement = self.language.define(&name, &self.expression(node).0);
            self.values[node].local = Some((self.part, name));
            return vec![statement];
        };
        let (used, mut statements) = (&program.layers[*layer as usize], Vec::new());
        for &at in &self.schedule.rows[node] {
            let Node::Row { dense, row } = nodes[at] else { continue };
            let own = if used.unrolled { format!("v{at}") } else { format!("{name}[{}]", program.rank(dense, row)) };
            statements
                .extend(used.unrolled.then(|| self.language.define(&own, &self.row(&used.layer, row, arguments))));
            self.values[at].local = Some((self.part, own));
        }
        if used.unrolled {
            return statements;
        }
        self.language.layer(&LayerCall {
            name: &name,
            table: &self.language.table_name("layer", *layer as usize),
            blocks: used.rows.len().div_ceil(BLOCK),
            columns: arguments.len(),
            arguments: self.arguments(arguments),
            squashed: used.layer.activation() == Activation::Squash,
        })
    }

    /// One result of a layer, summed in the order of the loop.
    fn row(&self, layer: &Layer, row: u32, arguments: &[NodeId]) -> String {
        let (number, bias) = (|value: f64| self.language.operand(value as f32), layer.bias(row as usize));
        let term =
            |(&weight, x): (&f64, &NodeId)| format!("{} * {}", self.operand(x.index(), Binding::Sign), number(weight));
        let terms = layer.row(row as usize).iter().zip(arguments).map(term);
        let sum = (bias != 0.0).then(|| number(bias)).into_iter().chain(terms).collect::<Vec<_>>().join(" + ");
        if layer.activation() == Activation::Squash { format!("squash({sum})") } else { sum }
    }

    /// A layer's arguments. Those that the layer before left side by side need no copy.
    fn arguments(&self, nodes: &[NodeId]) -> Arguments {
        let is_at_hand = matches!(self.values[nodes[0].index()].local, Some((part, _)) if part == self.part);
        match self.description.program.leading_rows(nodes) {
            Some((dense, _)) if is_at_hand && !self.description.program.layer(dense).unrolled => {
                Arguments::Array(format!("v{}", dense.index()))
            }
            _ => Arguments::List(list(nodes.iter().map(|node| self.operand(node.index(), Binding::Sum)))),
        }
    }

    /// The statement that puts a node's value into a free slot.
    fn keep(&mut self, node: usize, value: &str) -> String {
        let slot = self.free.pop().unwrap_or(self.slots);
        self.slots = self.slots.max(slot + 1);
        self.values[node].slot = Some(slot);
        format!("work[{slot}] = {value};")
    }

    fn cell(&self, cell: usize) -> String {
        format!("{}{}", L::MEMORY, self.description.cells[cell])
    }

    /// A node where it is read, in parentheses unless it holds together `at_least` so tightly.
    fn operand(&self, node: usize, at_least: Binding) -> String {
        match &self.values[node] {
            Value { local: Some((part, name)), .. } if *part == self.part => name.clone(),
            Value { slot: Some(slot), .. } => format!("work[{slot}]"),
            Value { stored: Some(cell), .. } if !matches!(self.schedule.nodes[node], Node::Constant(_)) => {
                self.cell(*cell)
            }
            _ => match self.expression(node) {
                (text, binding) if binding < at_least => format!("({text})"),
                (text, _) => text,
            },
        }
    }

    fn expression(&self, node: usize) -> (String, Binding) {
        let operands = self.schedule.nodes[node].operands();
        let operand = |index: usize, at_least| self.operand(operands[index].index(), at_least);
        let all = || list((0..operands.len()).map(|index| operand(index, Binding::Sum)));
        let call = |function: &str| (format!("{function}({})", all()), Binding::Atom);
        // Rounding depends on the order, so an operand on the right keeps its parentheses.
        let infix = |sign, left, right| (format!("{} {sign} {}", operand(0, left), operand(1, right)), left);
        let compare = |function: &str| {
            let is_plain = operands[..2].iter().all(|operand| self.finite[operand.index()]);
            call(&format!("{function}{}", if is_plain { "" } else { L::WARY }))
        };
        match self.schedule.nodes[node] {
            ref test if finiteness_test(self.schedule.nodes, test).is_some() => {
                (format!("if_finite({})", list([0, 2, 3].map(|index| operand(index, Binding::Sum)))), Binding::Atom)
            }
            Node::Input(_) => (self.cell(self.schedule.cell(node).expect("other inputs have slots")), Binding::Atom),
            Node::Constant(value) => (self.language.operand(value.0 as f32), Binding::Sign),
            Node::Unary(Unary::Neg, _) => (format!("-{}", operand(0, Binding::Atom)), Binding::Sign),
            Node::Unary(function, _) => call(&self.language.function(function)),
            Node::Binary(Binary::Add, _) => infix('+', Binding::Sum, Binding::Product),
            Node::Binary(Binary::Sub, _) => infix('-', Binding::Sum, Binding::Product),
            Node::Binary(Binary::Mul, _) => infix('*', Binding::Product, Binding::Sign),
            Node::Binary(Binary::Div, _) => infix('/', Binding::Product, Binding::Sign),
            Node::Binary(Binary::Min, _) => compare("smaller"),
            Node::Binary(Binary::Max, _) => compare("larger"),
            Node::Binary(Binary::Pow, _) => call("power"),
            Node::IfLess(_) => compare("if_less"),
            Node::LookUp { array, .. } => {
                let table = self.language.table_name("array", array as usize);
                let last = self.description.program.tape.arrays()[array as usize].len() - 1;
                (self.language.read(&format!("{table}[entry({}, {last})]", all())), Binding::Atom)
            }
            Node::Dense { .. } | Node::Row { .. } => unreachable!("layers are named before they are read"),
        }
    }
}
