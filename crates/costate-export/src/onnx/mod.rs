//! ONNX, in the operators of version 13.

mod builder;
mod messages;
mod precision;

use costate_autodiff::{Node, NodeId};
use prost::Message;

use self::builder::Builder;
use self::messages::{Entry, Graph, Model, OperatorSet, ValueInfo};
use crate::description::Description;
use crate::program::Program;
use crate::template::lines;
use crate::{File, vectors};

/// The model and the test vectors.
pub fn print(description: &Description<'_>) -> Vec<File> {
    let number = |value: f32| format!("{value:?}").to_lowercase();
    let rows = vectors::table(description.controller, true, number, ['[', ']']);
    let test = description.fill(include_str!("test.py.in"), &[("rows", &rows)]);
    let name = description.name;
    vec![
        File::new(format!("{name}.onnx"), model(description).encode_to_vec()),
        File::new(format!("{name}_test.py"), test),
    ]
}

fn model(description: &Description<'_>) -> Model {
    let Description { controller, passed, .. } = description;
    let mut metadata = vec![("dt", controller.dt.to_string())];
    metadata.extend((!passed).then(|| ("unchecked", "true".to_owned())));
    let needs_single = precision::obstacle_to_half(description);
    let warning = needs_single.iter().map(|why| format!("Do not cast this model to half precision: {why}."));
    let on_memory = description.memory_summary().chain(crate::tracking::instructions(description));
    let doc_string = lines("", description.summary().into_iter().chain(on_memory).chain(warning));
    metadata.extend(needs_single.map(|why| ("needs_single_precision", why)));
    Model {
        ir_version: 7,
        producer_name: "costate".to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        doc_string,
        graph: graph(description),
        opset_import: vec![OperatorSet { domain: String::new(), version: 13 }],
        metadata_props: metadata.into_iter().map(|(key, value)| Entry { key: key.to_owned(), value }).collect(),
    }
}

fn graph(Description { name, controller, program, .. }: &Description<'_>) -> Graph {
    let inputs = [
        ("state", controller.measurements.len()),
        ("reference", controller.references.len()),
        ("memory", controller.memory.len()),
    ];
    let mut translation = Translation {
        program,
        inputs: inputs.iter().flat_map(|&(name, width)| (0..width).map(move |index| (name, index))).collect(),
        names: vec![None; program.tape.nodes().len()],
        builder: Builder::default(),
    };
    for (position, _) in program.readers(program.step()).into_iter().enumerate().filter(|(_, readers)| *readers > 0) {
        translation.add(position);
    }
    let (commands, next) = program.step().split_at(controller.controls.len());
    let mut output = Vec::new();
    for (name, nodes) in [("control", commands), ("next_memory", next)] {
        if !nodes.is_empty() {
            translation.matrix(nodes);
            translation.builder.rename_last(name);
            output.push(ValueInfo::batch(name, nodes.len()));
        }
    }
    let input = inputs.into_iter().filter(|(_, width)| *width > 0).map(|(name, width)| ValueInfo::batch(name, width));
    Graph { name: (*name).to_owned(), input: input.collect(), output, ..translation.builder.graph }
}

/// A tape on its way into a graph, where each node that varies is a column.
struct Translation<'a> {
    program: &'a Program,
    /// For each input of the tape, the graph's input and the column.
    inputs: Vec<(&'static str, usize)>,
    names: Vec<Option<String>>,
    builder: Builder,
}

impl Translation<'_> {
    fn add(&mut self, position: usize) {
        let program = self.program;
        let name = match program.tape.nodes()[position] {
            Node::Input(input) => self.builder.column(self.inputs[input as usize].0, self.inputs[input as usize].1),
            Node::Constant(value) => self.builder.scalar(value.0),
            Node::Unary(operation, x) => {
                let x = self.name(x);
                self.builder.unary(operation, &x)
            }
            Node::Binary(operation, operands) => {
                let [x, y] = operands.map(|operand| self.name(operand));
                self.builder.binary(operation, &x, &y)
            }
            Node::IfLess(operands) => {
                let names = operands.map(|operand| self.name(operand));
                self.builder.if_less(names.each_ref().map(String::as_str))
            }
            Node::LookUp { array, index } => {
                let index = self.name(index);
                self.builder.look_up(array, &program.tape.arrays()[array as usize], &index)
            }
            Node::Dense { layer, ref arguments } => {
                let arguments = self.whole_layer(arguments).unwrap_or_else(|| self.matrix(arguments));
                self.builder.layer(layer, &program.layers[layer as usize], &arguments)
            }
            // Most rows go on to the next layer together, and are never taken apart.
            Node::Row { .. } => return,
        };
        self.names[position] = Some(name);
    }

    fn name(&mut self, node: NodeId) -> String {
        if let (None, &Node::Row { dense, row }) = (&self.names[node.index()], &self.program.tape.nodes()[node.index()])
        {
            let results = self.name(dense);
            self.names[node.index()] = Some(self.builder.column(&results, self.program.rank(dense, row)));
        }
        self.names[node.index()].clone().expect("operands come first")
    }

    /// The results of an earlier layer, if `nodes` are just those.
    fn whole_layer(&mut self, nodes: &[NodeId]) -> Option<String> {
        let (dense, rows) = self.program.leading_rows(nodes)?;
        (rows == nodes.len()).then(|| self.name(dense))
    }

    fn matrix(&mut self, nodes: &[NodeId]) -> String {
        let column = |&node: &NodeId| {
            let (name, is_scalar) =
                (self.name(node), matches!(self.program.tape.nodes()[node.index()], Node::Constant(_)));
            if is_scalar { self.builder.spread(&name) } else { name }
        };
        let columns: Vec<_> = nodes.iter().map(column).collect();
        self.builder.side_by_side(&columns)
    }
}
