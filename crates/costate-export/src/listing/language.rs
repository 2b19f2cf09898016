//! What a listing asks of the language that it is printed in.

use costate_autodiff::Unary;

/// Rows of a layer that are summed side by side: one SSE or NEON register, or four of a Cortex-M's.
pub const BLOCK: usize = 4;

/// What differs between C and Rust.
pub trait Language {
    /// Functions that the statements may call, as [`helpers`](crate::template::helpers) takes them.
    const HELPERS: &str;
    /// What comes before the name of a field of the memory.
    const MEMORY: &str;
    /// What follows the name of a comparing helper whose operands may not be finite.
    const WARY: &str;

    /// A literal that reads back as exactly `value`.
    fn number(&self, value: f32) -> String;
    /// The same number in a statement.
    fn operand(&self, value: f32) -> String {
        self.number(value)
    }
    /// The name of a function.
    fn function(&self, function: Unary) -> String;
    /// The name of one of the tables of a kind.
    fn table_name(&self, kind: &str, number: usize) -> String;
    /// A constant array, given its lines.
    fn table(&self, name: &str, length: usize, lines: &str) -> String;
    /// The value of an element of a table.
    fn read(&self, element: &str) -> String {
        element.to_owned()
    }
    /// A statement that names a number.
    fn define(&self, name: &str, value: &str) -> String;
    /// Statements that name a layer's results.
    fn layer(&self, call: &LayerCall<'_>) -> Vec<String>;
    /// A function of `memory` and `work`. Unless it is `alone` in its routine, it must not be inlined.
    fn part(&self, name: &str, statements: &str, slots: usize, alone: bool) -> String;
    /// The statement that runs a part.
    fn call(&self, part: &str) -> String;
    /// The declaration of `work`.
    fn work(&self, slots: usize) -> String;
    /// Lines that hand the commands to the caller.
    fn finish(&self, commands: Vec<String>) -> Vec<String>;
}

/// One use of a layer.
pub struct LayerCall<'a> {
    /// The array of its results.
    pub name: &'a str,
    pub table: &'a str,
    /// Blocks of four rows. The last is filled up with zeros.
    pub blocks: usize,
    pub columns: usize,
    pub arguments: Arguments,
    pub squashed: bool,
}

/// What a layer is applied to.
pub enum Arguments {
    /// The start of an array.
    Array(String),
    /// Expressions, with commas between.
    List(String),
}
