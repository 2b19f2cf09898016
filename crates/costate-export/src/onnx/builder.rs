//! The tape's operations as ONNX operators. A value is known by its name, and is a scalar or has a row per sample.

use std::collections::HashSet;

use costate_autodiff::{Activation, Binary, SQUASH_DENOMINATOR, SQUASH_LIMIT, SQUASH_NUMERATOR, Unary};

use super::messages::{Attribute, FLOAT, Graph, INT_ATTRIBUTE, INT64, Operation, Tensor};
use crate::program::UsedLayer;

/// Scales both polynomials of the activation into the range of half precision. A power of two changes no rounding.
const SQUASH_SCALE: f64 = 1.0 / 4096.0;

#[derive(Default)]
pub struct Builder {
    pub graph: Graph,
    /// The names of the graph's initializers.
    constants: HashSet<String>,
    /// The shape of one column, once it has been needed.
    column_shape: Option<String>,
}

impl Builder {
    fn apply_with(&mut self, operator: &str, inputs: &[&str], attribute: Option<(&str, i64)>) -> String {
        let output = format!("v{}", self.graph.node.len());
        let attribute = attribute.map(|(name, i)| Attribute { name: name.to_owned(), i, kind: INT_ATTRIBUTE });
        self.graph.node.push(Operation {
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            output: output.clone(),
            op_type: operator.to_owned(),
            attribute: Vec::from_iter(attribute),
        });
        output
    }

    fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.apply_with(operator, inputs, None)
    }

    /// The constant of this name, which is made on its first use.
    fn constant(&mut self, name: String, make: impl FnOnce() -> Tensor) -> String {
        if self.constants.insert(name.clone()) {
            self.graph.initializer.push(Tensor { name: name.clone(), ..make() });
        }
        name
    }

    fn floats(&mut self, name: String, shape: &[usize], values: impl Iterator<Item = f64>) -> String {
        let dims = shape.iter().map(|&size| size as i64).collect();
        let float_data = || values.map(|value| value as f32).collect();
        self.constant(name, || Tensor { dims, data_type: FLOAT, float_data: float_data(), ..Tensor::default() })
    }

    pub fn scalar(&mut self, value: f64) -> String {
        self.floats(format!("number_{:08x}", (value as f32).to_bits()), &[], [value].into_iter())
    }

    pub fn column(&mut self, matrix: &str, index: usize) -> String {
        let indices =
            || Tensor { dims: vec![1], data_type: INT64, int64_data: vec![index as i64], ..Tensor::default() };
        let indices = self.constant(format!("index_{index}"), indices);
        self.apply_with("Gather", &[matrix, &indices], Some(("axis", 1)))
    }

    /// A scalar as a column.
    pub fn spread(&mut self, scalar: &str) -> String {
        let shape = self.column_shape.take().unwrap_or_else(|| {
            let column = self.column("state", 0);
            self.apply("Shape", &[&column])
        });
        let column = self.apply("Expand", &[scalar, &shape]);
        self.column_shape = Some(shape);
        column
    }

    pub fn side_by_side(&mut self, columns: &[String]) -> String {
        self.apply_with("Concat", &columns.iter().map(String::as_str).collect::<Vec<_>>(), Some(("axis", 1)))
    }

    /// Gives the last operation's result another name.
    pub fn rename_last(&mut self, name: &str) {
        name.clone_into(&mut self.graph.node.last_mut().expect("there is an operation").output);
    }

    pub fn if_less(&mut self, [x, bound, then, otherwise]: [&str; 4]) -> String {
        let is_less = self.apply("Less", &[x, bound]);
        self.apply("Where", &[&is_less, then, otherwise])
    }

    pub fn unary(&mut self, operation: Unary, x: &str) -> String {
        match operation {
            Unary::Squash => self.squash(x),
            Unary::Ln => self.apply("Log", &[x]),
            _ => self.apply(&format!("{operation:?}"), &[x]),
        }
    }

    /// ONNX's own `Min`, `Max` and `Pow` treat NaN and negative bases otherwise than the tape does.
    pub fn binary(&mut self, operation: Binary, x: &str, y: &str) -> String {
        match operation {
            Binary::Min => self.if_less([y, x, y, x]),
            Binary::Max => self.if_less([x, y, y, x]),
            Binary::Pow => {
                let logarithm = self.unary(Unary::Ln, x);
                let scaled = self.apply("Mul", &[&logarithm, y]);
                self.unary(Unary::Exp, &scaled)
            }
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Div => self.apply(&format!("{operation:?}"), &[x, y]),
        }
    }

    fn with_scalar(&mut self, operation: Binary, x: &str, y: f64) -> String {
        let y = self.scalar(y);
        self.binary(operation, x, &y)
    }

    fn squash(&mut self, x: &str) -> String {
        let raised = self.with_scalar(Binary::Max, x, -SQUASH_LIMIT);
        let x = self.with_scalar(Binary::Min, &raised, SQUASH_LIMIT);
        let square = self.apply("Mul", &[&x, &x]);
        let [numerator, denominator] = [SQUASH_NUMERATOR, SQUASH_DENOMINATOR].map(|coefficients| {
            let [first, rest @ ..] = coefficients.map(|coefficient| coefficient * SQUASH_SCALE);
            rest.into_iter().fold(self.scalar(first), |sum, term| {
                let product = self.apply("Mul", &[&square, &sum]);
                self.with_scalar(Binary::Add, &product, term)
            })
        });
        let odd = self.apply("Mul", &[&x, &numerator]);
        self.apply("Div", &[&odd, &denominator])
    }

    pub fn look_up(&mut self, number: u32, array: &[f64], index: &str) -> String {
        let table = self.floats(format!("array{number}"), &[array.len()], array.iter().copied());
        let zero = self.scalar(0.0);
        // With zero first, NaN becomes zero.
        let raised = self.binary(Binary::Max, &zero, index);
        let inside = self.with_scalar(Binary::Min, &raised, (array.len() - 1) as f64);
        let whole = self.apply_with("Cast", &[&inside], Some(("to", INT64.into())));
        self.apply("Gather", &[&table, &whole])
    }

    /// A column for each row in use.
    pub fn layer(&mut self, number: u32, UsedLayer { layer, rows, .. }: &UsedLayer, arguments: &str) -> String {
        let weights = rows.iter().flat_map(|&row| layer.row(row)).copied();
        let weights = self.floats(format!("weights{number}"), &[rows.len(), layer.columns()], weights);
        let biases = self.floats(format!("biases{number}"), &[rows.len()], rows.iter().map(|&row| layer.bias(row)));
        let sums = self.apply_with("Gemm", &[arguments, &weights, &biases], Some(("transB", 1)));
        if layer.activation() == Activation::Squash { self.squash(&sums) } else { sums }
    }
}
