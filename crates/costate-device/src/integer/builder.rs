//! An integer tape under construction. Each operation's bounds are known as it is added, and decide what is needless.

use std::collections::HashMap;

use costate_fixed::{Bounds, IntegerTape, Operation, Place};

pub struct Builder {
    inputs: Vec<Bounds>,
    operations: Vec<Operation>,
    bounds: Vec<Bounds>,
    known: HashMap<Operation, Place>,
    tables: Vec<Vec<i32>>,
    /// Whether some operation could overflow, and so was left out.
    spoilt: bool,
}

impl Builder {
    pub fn new(inputs: Vec<Bounds>) -> Self {
        Self { inputs, operations: vec![], bounds: vec![], known: HashMap::new(), tables: vec![], spoilt: false }
    }

    pub fn bounds(&self, place: Place) -> Bounds {
        self.bounds[place as usize]
    }

    pub fn value(&self, place: Place) -> Option<i32> {
        Some(self.bounds(place)).filter(|it| it.low == it.high).map(|it| it.low)
    }

    pub fn is_product(&self, place: Place) -> bool {
        matches!(self.operations[place as usize], Operation::Product(_))
    }

    /// The number of a table with these entries.
    pub fn table(&mut self, entries: Vec<i32>) -> u32 {
        intern(&mut self.tables, entries)
    }

    pub fn add(&mut self, operation: Operation) -> Place {
        if let Some(place) = self.already_there(&operation) {
            return place;
        }
        let found = operation.bounds(&self.bounds, &self.inputs, &self.tables);
        self.spoilt |= found.is_none();
        let bounds = found.unwrap_or(Bounds { low: 0, high: 0 });
        let constant = (bounds.low == bounds.high).then(|| Operation::Sum { constant: bounds.low, terms: Vec::new() });
        *self.known.entry(constant.unwrap_or(operation)).or_insert_with_key(|operation| {
            self.operations.push(operation.clone());
            self.bounds.push(bounds);
            self.bounds.len() as Place - 1
        })
    }

    /// The operand that an operation always gives, if there is one.
    fn already_there(&self, operation: &Operation) -> Option<Place> {
        let is_at_most = |x: Place, y: Place| self.bounds(x).high <= self.bounds(y).low;
        match *operation {
            Operation::Sum { constant: 0, ref terms } if let [(term, 1)] = terms[..] => Some(term),
            Operation::Shift(x, 0) => Some(x),
            Operation::Abs(x) if self.bounds(x).low >= 0 => Some(x),
            Operation::Min([x, y]) if x == y || is_at_most(x, y) => Some(x),
            Operation::Min([x, y]) if is_at_most(y, x) => Some(y),
            Operation::Max([x, y]) if x == y || is_at_most(y, x) => Some(x),
            Operation::Max([x, y]) if is_at_most(x, y) => Some(y),
            Operation::IfLess([x, bound, then, _]) if self.bounds(x).high < self.bounds(bound).low => Some(then),
            Operation::IfLess([x, bound, then, other]) if then == other || is_at_most(bound, x) => Some(other),
            _ => None,
        }
    }

    /// The nearest whole number.
    pub fn constant(&mut self, value: f64) -> Place {
        self.sum(value, [])
    }

    /// `constant + Σ weight · term`, with each number rounded to a whole one.
    pub fn sum(&mut self, constant: f64, terms: impl IntoIterator<Item = (Place, f64)>) -> Place {
        let (mut constant, mut kept) = (constant.round(), Vec::new());
        for (term, weight) in terms.into_iter().map(|(term, weight)| (term, weight.round())) {
            match self.value(term) {
                Some(value) => constant += f64::from(value) * weight,
                None if weight != 0.0 => kept.push((term, self.whole(weight))),
                None => {}
            }
        }
        let constant = self.whole(constant);
        self.add(Operation::Sum { constant, terms: kept })
    }

    fn whole(&mut self, value: f64) -> i32 {
        self.spoilt |= f64::from(value as i32) != value;
        value as i32
    }

    /// A value times a power of two, rounded down.
    pub fn times(&mut self, place: Place, power: f64) -> Place {
        match power >= 1.0 {
            true => self.sum(0.0, [(place, power)]),
            false => self.add(Operation::Shift(place, (-power.log2()).round().min(31.0) as u8)),
        }
    }

    /// A value held between two numbers, which may lie beyond all that have 32 bits.
    pub fn clamp(&mut self, place: Place, low: f64, high: f64) -> Place {
        let [low, high] = [low, high].map(|end| self.constant(f64::from(end as i32)));
        let raised = self.add(Operation::Max([place, low]));
        self.add(Operation::Min([raised, high]))
    }

    /// The tape that computes `results` and nothing else, unless something may overflow. Its tables join `tables`.
    pub fn finish(self, results: &[Place], tables: &mut Vec<Vec<i32>>) -> Option<IntegerTape> {
        let (mut needed, mut moved) = (vec![false; self.operations.len()], vec![0; self.operations.len()]);
        results.iter().for_each(|&result| needed[result as usize] = true);
        for (at, operation) in self.operations.iter().enumerate().rev() {
            if needed[at] {
                operation.operands().into_iter().for_each(|operand| needed[operand as usize] = true);
            }
        }
        let mut operations = Vec::new();
        for (at, mut operation) in self.operations.into_iter().enumerate().filter(|(at, _)| needed[*at]) {
            operation.operands_mut().into_iter().for_each(|operand| *operand = moved[*operand as usize]);
            if let Some(table) = operation.table_mut() {
                *table = intern(tables, self.tables[*table as usize].clone());
            }
            moved[at] = operations.len() as Place;
            operations.push(operation);
        }
        let results = results.iter().map(|&result| moved[result as usize]).collect();
        (!self.spoilt).then_some(IntegerTape { operations, results })
    }
}

fn intern(tables: &mut Vec<Vec<i32>>, entries: Vec<i32>) -> u32 {
    tables.iter().position(|table| *table == entries).unwrap_or_else(|| {
        tables.push(entries);
        tables.len() - 1
    }) as u32
}
