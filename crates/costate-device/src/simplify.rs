//! The same function in fewer operations: runs of linear arithmetic are multiplied out, and scales move into layers.
//!
//! Two things stay as they are, because a controller relies on their being exact. The difference of two plain values,
//! such as a state and its set-point, is taken before anything scales it. And a value that a comparison or a clamp
//! reads is computed once, so that `x − clamp(x)` is still zero inside the limits.

use std::sync::Arc;

use costate_autodiff::{Graph, Layer, Node, Number, Tape, Var};

use crate::affine::{Affine, summands};

/// No sum is multiplied out to more terms than this.
const MOST_TERMS: usize = 64;

/// A tape that computes the same as `tape`, but for rounding, and is no slower.
pub fn simplified(tape: &Tape) -> Tape {
    let (structure, nodes) = (Structure::new(tape), tape.nodes());
    let sums = structure.cheapest_sums();
    Tape::trace(tape.inputs(), |graph, inputs| {
        // Each value is a number on the new tape times a factor, which a layer takes into its weights.
        let (mut values, mut rows) = (Vec::<(Var<'_>, f64)>::new(), vec![Vec::new(); nodes.len()]);
        for (at, node) in nodes.iter().enumerate() {
            let value = |at: usize| values[at].0 * values[at].1;
            let operand = |index: usize| value(node.operands()[index].index());
            if let Some(sum) = &sums[at] {
                let factor = if structure.feeds_a_layer[at] { commonest_factor(sum) } else { 1.0 };
                values.push((recorded(graph, &Affine::default().plus(sum, factor.recip()), value), factor));
                continue;
            }
            let result = match *node {
                // It has become a part of the sums that read it.
                _ if structure.summands[at].is_some() => graph.constant(0.0),
                Node::Input(input) => inputs[input as usize],
                Node::Constant(constant) => graph.constant(constant.0),
                Node::Unary(function, _) => function.apply(operand(0)),
                Node::Binary(function, _) => function.apply(operand(0), operand(1)),
                Node::IfLess(_) => operand(0).if_less(operand(1), operand(2), operand(3)),
                Node::LookUp { array, .. } => operand(0).look_up(&tape.arrays()[array as usize]),
                Node::Dense { layer, ref arguments } => {
                    let arguments: Vec<_> = arguments.iter().map(|argument| values[argument.index()]).collect();
                    rows[at] = narrowed(&tape.layers()[layer as usize], &arguments);
                    graph.constant(0.0)
                }
                Node::Row { dense, row } => rows[dense.index()][row as usize],
            };
            values.push((result, 1.0));
        }
        tape.outputs().iter().map(|output| values[output.index()]).map(|(value, factor)| value * factor).collect()
    })
}

/// Which nodes are linear, and who reads them.
struct Structure<'a> {
    nodes: &'a [Node],
    /// For each node that may be rearranged, its operands and their weights.
    summands: Vec<Option<Vec<(usize, f64)>>>,
    readers: Vec<usize>,
    /// Whether a node is a result, or is read by one that may not be rearranged.
    exposed: Vec<bool>,
    feeds_a_layer: Vec<bool>,
}

impl<'a> Structure<'a> {
    fn new(tape: &'a Tape) -> Self {
        let (nodes, count) = (tape.nodes(), tape.nodes().len());
        let (mut readers, mut exposed, mut feeds_a_layer) = (vec![0; count], vec![false; count], vec![false; count]);
        let mut linear: Vec<Option<Vec<_>>> = Vec::with_capacity(count);
        tape.outputs().iter().for_each(|output| exposed[output.index()] = true);
        for node in nodes {
            let is_plain = |terms: &Vec<(usize, f64)>| {
                terms.len() == 2 && terms[0].0 != terms[1].0 && terms.iter().all(|it| linear[it.0].is_none())
            };
            let own = summands(nodes, node).filter(|terms| !is_plain(terms));
            for operand in node.operands().iter().map(|operand| operand.index()) {
                readers[operand] += 1;
                exposed[operand] |= own.is_none();
                feeds_a_layer[operand] |= matches!(node, Node::Dense { .. });
            }
            linear.push(own);
        }
        Self { nodes, summands: linear, readers, exposed, feeds_a_layer }
    }

    /// The sum of each linear node that is kept. Those that `is_absorbed` accepts become parts of their readers.
    fn sums(&self, is_absorbed: impl Fn(usize, &Affine) -> bool) -> Vec<Option<Affine>> {
        let (mut kept, mut as_read) = (Vec::new(), Vec::<Affine>::new());
        for (at, (node, summands)) in self.nodes.iter().zip(&self.summands).enumerate() {
            let add = |sum: Affine, &(operand, weight): &(usize, f64)| sum.plus(&as_read[operand], weight);
            let sum = summands.as_ref().map(|summands| summands.iter().fold(Affine::default(), add));
            let (own, read) = match (sum, node) {
                (Some(sum), _) if !self.exposed[at] && sum.terms.len() <= MOST_TERMS && is_absorbed(at, &sum) => {
                    (None, sum)
                }
                (_, Node::Constant(constant)) => (None, Affine::constant(constant.0)),
                (sum, _) => (sum, Affine::term(at, 1.0)),
            };
            kept.push(own);
            as_read.push(read);
        }
        kept
    }

    /// In each connected stretch of linear nodes, either every shared sum is kept, or all are multiplied out.
    fn cheapest_sums(&self) -> Vec<Option<Affine>> {
        let shared = self.sums(|at, sum| self.readers[at] == 1 || (sum.terms.len() <= 1 && sum.constant == 0.0));
        let (expanded, stretches) = (self.sums(|_, _| true), self.stretches());
        let mut saving = vec![0; self.nodes.len()];
        for (at, &stretch) in stretches.iter().enumerate() {
            saving[stretch] += shared[at].as_ref().map_or(0, work) - expanded[at].as_ref().map_or(0, work);
        }
        let choose = |((shared, expanded), &stretch): (_, &usize)| if saving[stretch] > 0 { expanded } else { shared };
        shared.into_iter().zip(expanded).zip(&stretches).map(choose).collect()
    }

    /// For each node, the last node of its stretch.
    fn stretches(&self) -> Vec<usize> {
        let mut later: Vec<usize> = (0..self.nodes.len()).collect();
        for (at, summands) in self.summands.iter().enumerate() {
            let inner = |operand: &usize| self.summands[*operand].is_some() && !self.exposed[*operand];
            for mut member in summands.iter().flatten().map(|it| it.0).filter(inner) {
                while member != at {
                    let next = std::mem::replace(&mut later[member], at);
                    member = if next == member { at } else { next };
                }
            }
        }
        (0..later.len()).rev().for_each(|at| later[at] = later[later[at]]);
        later
    }
}

/// The terms, gathered by the size of their factors.
fn groups(sum: &Affine) -> Vec<(f64, Vec<(usize, f64)>)> {
    let mut groups: Vec<(f64, Vec<_>)> = Vec::new();
    for &(term, factor) in &sum.terms {
        match groups.iter_mut().find(|(other, _)| is_one((factor / other).abs())) {
            Some((first, members)) => members.push((term, (factor / *first).signum())),
            None => groups.push((if is_one(factor.abs()) { factor.signum() } else { factor }, vec![(term, 1.0)])),
        }
    }
    groups
}

fn is_one(factor: f64) -> bool {
    (factor - 1.0).abs() < 1e-14
}

/// The additions and multiplications of a sum.
fn work(sum: &Affine) -> isize {
    let products = groups(sum).iter().filter(|(factor, _)| factor.abs() != 1.0).count();
    (sum.terms.len() + usize::from(sum.constant != 0.0) + products) as isize - 1
}

fn commonest_factor(sum: &Affine) -> f64 {
    groups(sum).iter().rev().max_by_key(|(_, members)| members.len()).map_or(1.0, |group| group.0)
}

/// One term is added after another, so that each product can fuse with its addition. Unscaled terms come last: they
/// are usually a state, to which the rest is a small change.
fn recorded<'g>(graph: &'g Graph, sum: &Affine, value: impl Fn(usize) -> Var<'g>) -> Var<'g> {
    let mut groups = groups(sum);
    groups.sort_by_key(|(factor, _)| factor.abs() == 1.0);
    groups.iter().fold(graph.constant(sum.constant), |total, (factor, members)| {
        total + members.iter().fold(graph.constant(0.0), |inner, &(term, sign)| inner + value(term) * sign) * *factor
    })
}

/// A layer's rows, with its arguments' factors in its weights, and without the columns that are constant or unread.
fn narrowed<'g>(layer: &Layer, arguments: &[(Var<'g>, f64)]) -> Vec<Var<'g>> {
    let weight = |row: usize, column: usize| layer.row(row)[column] * arguments[column].1;
    let is_read = |column: &usize| (0..layer.rows()).any(|row| weight(row, *column) != 0.0);
    let (constant, varying): (Vec<usize>, Vec<usize>) =
        (0..arguments.len()).filter(is_read).partition(|&column| arguments[column].0.value().is_some());
    let fixed = |row, &column: &usize| weight(row, column) * arguments[column].0.value().unwrap_or(0.0);
    let bias = |row| layer.bias(row) + constant.iter().map(|column| fixed(row, column)).sum::<f64>();
    // A layer needs a column, so one that has none left is given a zero.
    let mut given: Vec<_> = varying.iter().map(|&column| arguments[column].0).collect();
    given.resize(varying.len().max(1), arguments[0].0.constant(0.0));
    let kept = |row, column: usize| varying.get(column).map_or(0.0, |&column| weight(row, column));
    Var::dense(&Arc::new(Layer::from_fn((layer.rows(), given.len()), layer.activation(), kept, bias)), &given)
}
