//! A controller's memory while its step is being recorded.

use costate_autodiff::{Graph, Var};

use super::{all_finite, select};
use crate::Cell;

/// Declares cells as they are first read. Make the graph's other inputs first: the cells come after them.
#[derive(Debug)]
pub struct Memory<'g> {
    graph: &'g Graph,
    cells: Vec<Cell>,
    present: Vec<Var<'g>>,
    next: Vec<Var<'g>>,
}

impl<'g> Memory<'g> {
    /// A memory without cells.
    pub fn new(graph: &'g Graph) -> Self {
        Self { graph, cells: Vec::new(), present: Vec::new(), next: Vec::new() }
    }

    /// The graph that records the step.
    pub fn graph(&self) -> &'g Graph {
        self.graph
    }

    /// Adds a cell, and returns what it holds. It keeps that unless [`Memory::store`] is called.
    pub fn recall(&mut self, cell: Cell) -> Var<'g> {
        let value = self.graph.inputs(1)[0];
        self.cells.push(cell);
        self.present.push(value);
        self.next.push(value);
        value
    }

    /// Adds `count` numbered cells like `cell`.
    pub fn recall_many(&mut self, cell: &Cell, count: usize) -> Vec<Var<'g>> {
        (0..count).map(|index| self.recall(Cell { name: format!("{} {index}", cell.name), ..cell.clone() })).collect()
    }

    /// Sets what the cell that was `recalled` holds at the next step.
    pub fn store(&mut self, recalled: Var<'g>, value: Var<'g>) {
        let index = self.position(recalled);
        self.next[index] = value;
    }

    /// The number of the cell that was `recalled`.
    pub fn position(&self, recalled: Var<'g>) -> usize {
        self.present.iter().position(|&present| present == recalled).expect("only recalled cells have a place")
    }

    /// [`Memory::store`] for several cells.
    pub fn store_many(&mut self, recalled: &[Var<'g>], values: impl IntoIterator<Item = Var<'g>>) {
        recalled.iter().zip(values).for_each(|(&cell, value)| self.store(cell, value));
    }

    /// Stores the values if all are finite, and else zeros. Returns the flag that they were.
    pub fn store_if_finite(&mut self, recalled: &[Var<'g>], values: &[Var<'g>]) -> Var<'g> {
        let (sound, zero) = (all_finite(self.graph, values.iter().copied()), self.graph.constant(0.0));
        self.store_many(recalled, values.iter().map(|&value| select(sound, value, zero)));
        sound
    }

    /// The cells, and what each holds at the next step.
    pub fn finish(self) -> (Vec<Cell>, Vec<Var<'g>>) {
        (self.cells, self.next)
    }
}
