//! The order of a routine's statements. Memory is updated in place, each cell as soon as its old value has been used.

use std::ops::Range;

use costate_autodiff::{Node, NodeId};

use crate::program::Program;

/// The most operations written as one expression.
const LONGEST_EXPRESSION: usize = 6;

/// One statement. Nodes are known by their positions.
#[derive(Clone, Copy)]
pub enum Task {
    /// Gives a node's value a name. For a cell, this copies its old value.
    Define(usize),
    /// Writes a cell.
    Store { cell: usize, value: usize },
}

pub struct Schedule<'a> {
    pub nodes: &'a [Node],
    /// The tape's inputs that are memory.
    memory: Range<usize>,
    /// For each node, whether it is written inside the expression of its only reader.
    pub nested: Vec<bool>,
    /// For each dense node, the nodes that read its rows.
    pub rows: Vec<Vec<usize>>,
    pub tasks: Vec<Task>,
}

impl<'a> Schedule<'a> {
    /// The statements that compute `results`: the commands, and then the next `memory`.
    pub fn new(program: &'a Program, memory: Range<usize>, results: &[NodeId]) -> Self {
        let (nodes, readers) = (program.tape.nodes(), program.readers(results));
        let (commands, next) = results.split_at(results.len() - memory.len());
        let mut nested: Vec<_> = readers.iter().map(|&count| count == 1).collect();
        results.iter().for_each(|result| nested[result.index()] = false);
        for node in nodes {
            if matches!(node, Node::Dense { layer, .. } if program.layers[*layer as usize].unrolled) {
                node.operands().iter().for_each(|argument| nested[argument.index()] = false);
            }
        }

        let (mut size, mut rows, mut defined) = (vec![0; nodes.len()], vec![Vec::new(); nodes.len()], Vec::new());
        for (at, node) in nodes.iter().enumerate().filter(|(at, _)| readers[*at] > 0) {
            match node {
                Node::Input(_) | Node::Constant(_) => nested[at] = false,
                Node::Row { dense, .. } => {
                    nested[at] = false;
                    rows[dense.index()].push(at);
                }
                _ => {
                    let inner = node.operands().iter().filter(|operand| nested[operand.index()]);
                    size[at] = 1 + inner.map(|operand| size[operand.index()]).sum::<usize>();
                    nested[at] &= size[at] < LONGEST_EXPRESSION && !matches!(node, Node::Dense { .. });
                    if !nested[at] {
                        defined.push(at);
                    }
                }
            }
        }

        let mut schedule = Self { nodes, memory, nested, rows, tasks: Vec::new() };
        // Commands are handed over last, so one that is a cell's old value needs a copy.
        let mut copied: Vec<_> = commands.iter().map(|command| command.index()).collect();
        copied.retain(|&command| schedule.cell(command).is_some());
        copied.sort_unstable();
        copied.dedup();
        let definitions: Vec<_> = copied.into_iter().chain(defined).map(Task::Define).collect();
        schedule.tasks = Stores::new(&schedule, &definitions, next).among(&definitions);
        schedule
    }

    /// The cell whose old value a node is, if any.
    pub fn cell(&self, node: usize) -> Option<usize> {
        match self.nodes[node] {
            Node::Input(input) if self.memory.contains(&(input as usize)) => Some(input as usize - self.memory.start),
            _ => None,
        }
    }

    /// The nodes that a statement mentions, once for each mention.
    pub fn reads(&self, task: Task) -> Vec<usize> {
        match task {
            Task::Define(node) if self.cell(node).is_some() => vec![node],
            Task::Define(node) => {
                let inside = |at: usize| if self.nested[at] { self.reads(Task::Define(at)) } else { vec![at] };
                self.nodes[node].operands().iter().flat_map(|operand| inside(operand.index())).collect()
            }
            Task::Store { value, .. } => vec![value],
        }
    }

    /// The nodes that a statement gives values to.
    pub fn defines(&self, task: Task) -> Vec<usize> {
        match task {
            Task::Define(node) if matches!(self.nodes[node], Node::Dense { .. }) => self.rows[node].clone(),
            Task::Define(node) => vec![node],
            Task::Store { .. } => Vec::new(),
        }
    }
}

/// The writes to memory that are still to be placed.
struct Stores<'a> {
    schedule: &'a Schedule<'a>,
    /// For each cell, the node to write, until it is written.
    values: Vec<Option<usize>>,
    /// For each cell, how many events its write waits for: reads of its old value, and the new one's definition.
    waits: Vec<usize>,
    /// For each node, the cells that wait for its definition.
    waiting: Vec<Vec<usize>>,
    ready: Vec<usize>,
    tasks: Vec<Task>,
}

impl<'a> Stores<'a> {
    fn new(schedule: &'a Schedule<'a>, definitions: &[Task], next: &[NodeId]) -> Self {
        let changed =
            |(cell, value): (usize, &NodeId)| Some(value.index()).filter(|&at| schedule.cell(at) != Some(cell));
        let values: Vec<_> = next.iter().enumerate().map(changed).collect();
        let (mut waits, mut waiting) = (vec![0; next.len()], vec![Vec::new(); schedule.nodes.len()]);
        let reads = definitions.iter().flat_map(|&task| schedule.reads(task)).chain(values.iter().flatten().copied());
        reads.filter_map(|node| schedule.cell(node)).for_each(|cell| waits[cell] += 1);
        for (cell, value) in values.iter().enumerate() {
            if let Some(value) = value.filter(|&at| !matches!(schedule.nodes[at], Node::Input(_) | Node::Constant(_))) {
                waits[cell] += 1;
                waiting[value].push(cell);
            }
        }
        let ready = (0..next.len()).rev().filter(|&cell| waits[cell] == 0).collect();
        Self { schedule, values, waits, waiting, ready, tasks: Vec::new() }
    }

    /// The definitions in their order, with each write at the first place where it can be.
    fn among(mut self, definitions: &[Task]) -> Vec<Task> {
        for &task in definitions {
            self.add(task);
            self.add_ready();
        }
        self.add_ready();
        // What is left are cells that pass their values round in a ring. One copy opens each ring.
        for cell in 0..self.values.len() {
            if let Some(value) = self.values[cell] {
                let source = self.schedule.cell(value).expect("only moves between cells can wait for one another");
                self.tasks.push(Task::Define(value));
                self.ready.push(source);
                self.add_ready();
            }
        }
        self.tasks
    }

    fn add_ready(&mut self) {
        while let Some(cell) = self.ready.pop() {
            if let Some(value) = self.values[cell].take() {
                self.add(Task::Store { cell, value });
            }
        }
    }

    fn add(&mut self, task: Task) {
        self.tasks.push(task);
        let read = self.schedule.reads(task).into_iter().filter_map(|node| self.schedule.cell(node));
        let supplied = self.schedule.defines(task).into_iter().flat_map(|node| &self.waiting[node]).copied();
        for cell in read.chain(supplied) {
            self.waits[cell] -= 1;
            if self.waits[cell] == 0 {
                self.ready.push(cell);
            }
        }
    }
}
