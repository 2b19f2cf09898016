//! Expressions, and the names that they may use.

mod functions;
mod hints;
mod implicit;
mod lexer;
mod parser;
mod unnamed;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::ops::Range;

use costate_autodiff::{Graph, Var};
use costate_plants::Interval;
pub(crate) use unnamed::Unnamed;

use crate::error::{ErrorKind, Result};
use crate::item::Item;
use crate::table::Table;
use costate_plants::Limit;

/// The deepest nesting of parentheses, calls, signs and powers in one expression.
pub const MAX_NESTING: usize = 200;

/// A recorded expression.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value<'g> {
    pub var: Var<'g>,
    /// Its value with nominal parameters, if it reads no state, control or reference.
    pub nominal: Option<f64>,
    pub reads_change: bool,
}

/// A part of an expression that is not finite for all arguments, kept so that it can be named.
#[derive(Debug)]
pub(crate) struct Partial<'a, 'g> {
    pub var: Var<'g>,
    pub item: Item<'a>,
    pub part: Range<usize>,
}

/// The names of one file, and the graph that its expressions are recorded in.
#[derive(Debug)]
pub(crate) struct Scope<'a, 'g> {
    pub graph: &'g Graph,
    /// A name that is declared but not yet defined has no value.
    names: BTreeMap<&'a str, Option<Value<'g>>>,
    tables: BTreeMap<&'a str, Table>,
    /// Each control's name and change.
    pub changes: Vec<(&'a str, Var<'g>)>,
    /// Inner parts come before outer ones.
    pub partial: RefCell<Vec<Partial<'a, 'g>>>,
    /// Each argument that a table is given, in words, with the range of its axis.
    arguments: RefCell<Vec<(String, Var<'g>, Interval)>>,
    /// Every input of the graph.
    pub inputs: RefCell<Vec<Var<'g>>>,
    /// The states that the file implies, and the inputs that were set aside for them.
    pub unnamed: RefCell<Vec<Unnamed<'g>>>,
    pub reserved: Vec<Var<'g>>,
    /// Each comparison and rounding.
    pub jumps: RefCell<Vec<Var<'g>>>,
    /// The Newton steps that an implicit definition takes, and whether there is one.
    iterations: usize,
    pub implicit: bool,
}

impl<'a, 'g> Scope<'a, 'g> {
    pub fn new(graph: &'g Graph, iterations: usize) -> Self {
        let names = BTreeMap::from([("dt", None)]);
        let mut scope = Self {
            graph,
            names,
            tables: BTreeMap::new(),
            changes: Vec::new(),
            partial: RefCell::default(),
            arguments: RefCell::default(),
            inputs: RefCell::default(),
            unnamed: RefCell::default(),
            reserved: Vec::new(),
            jumps: RefCell::default(),
            iterations,
            implicit: false,
        };
        scope.define("pi", scope.literal(PI));
        scope
    }

    /// Reserves an entry's key as a name.
    pub fn declare(&mut self, entry: Item<'a>) -> Result<()> {
        if entry.key.trim().is_empty() || entry.key.contains(char::is_control) {
            return Err(entry.key_fault(ErrorKind::Invalid, "a name must be visible text on one line"));
        }
        if self.names.insert(entry.key, None).is_some() {
            let owner = if matches!(entry.key, "pi" | "dt") { "built in" } else { "used twice" };
            let fault = entry.key_fault(ErrorKind::Conflict, format!("the name `{}` is {owner}", entry.key));
            return Err(fault.help("parameters, states, controls, references and definitions each need their own"));
        }
        Ok(())
    }

    pub fn define(&mut self, name: &'a str, value: Value<'g>) {
        self.names.insert(name, Some(value));
    }

    /// The next inputs of the graph.
    pub fn add_inputs(&self, count: usize) -> Vec<Var<'g>> {
        let added = self.graph.inputs(count);
        self.inputs.borrow_mut().extend(&added);
        added
    }

    /// Makes `name` the next input of the graph. A parameter has a nominal value.
    pub fn define_input(&mut self, name: &'a str, nominal: Option<f64>) {
        self.define(name, Value { var: self.add_inputs(1)[0], nominal, reads_change: false });
    }

    pub fn define_table(&mut self, entry: Item<'a>, table: Table) -> Result<()> {
        if entry.key == "change" || functions::RESERVED.iter().any(|(name, _)| *name == entry.key) {
            return Err(entry.key_fault(ErrorKind::Conflict, format!("`{}` is a built-in function", entry.key)));
        }
        self.tables.insert(entry.key, table);
        Ok(())
    }

    /// The arguments of tables so far, with the ranges that have data.
    pub fn domains(&self) -> Vec<Limit> {
        let domain = |(name, var, bounds): &(String, Var<'g>, Interval)| Limit {
            name: name.clone(),
            value: self.graph.finish(&[*var]),
            bounds: *bounds,
        };
        self.arguments.borrow().iter().map(domain).collect()
    }

    pub fn get(&self, name: &str) -> Option<Value<'g>> {
        *self.names.get(name)?
    }

    pub fn literal(&self, number: f64) -> Value<'g> {
        Value { var: self.graph.constant(number), nominal: Some(number), reads_change: false }
    }

    /// A number, or any expression in quotes.
    pub fn value(&self, item: Item<'a>) -> Result<Value<'g>> {
        match (item.as_number(), item.as_text()) {
            (Some(number), _) => Ok(self.literal(number)),
            (_, Some(text)) => parser::parse(self, item, text),
            _ => Err(item.must_be("a number, or an expression in quotes")),
        }
    }

    /// An expression outside the cost.
    pub fn signal(&self, item: Item<'a>) -> Result<Var<'g>> {
        self.value(item)?.outside_cost(item)
    }

    /// A constant, which may be infinite. Parameters in it have their nominal values.
    pub fn bound(&self, item: Item<'a>) -> Result<f64> {
        match item.as_number().map_or_else(|| Ok(self.value(item)?.nominal), |number| Ok(Some(number)))? {
            Some(number) if number.is_nan() => {
                Err(item.fault(ErrorKind::NotANumber, format!("`{}` is not a number", item.key)))
            }
            Some(number) => Ok(number),
            None => Err(item.must_be("constant: it cannot use states, controls or references")),
        }
    }

    /// A finite constant.
    pub fn number(&self, item: Item<'a>) -> Result<f64> {
        self.number_that(item, "finite", |_| true)
    }

    /// A finite constant that `holds` accepts and `wanted` describes.
    pub fn number_that(&self, item: Item<'a>, wanted: &str, holds: impl Fn(f64) -> bool) -> Result<f64> {
        let number = self.bound(item)?;
        if number.is_finite() && holds(number) { Ok(number) } else { Err(item.must_be(wanted)) }
    }

    /// A whole number from `least` to `most`. Rounding errors, as in `"3/dt"`, are forgiven.
    pub fn count(&self, item: Item<'a>, least: usize, most: usize) -> Result<usize> {
        let holds = |n: f64| (n - n.round()).abs() < 1e-6 && (least as f64..=most as f64).contains(&n.round());
        Ok(self.number_that(item, &format!("a whole number from {least} to {most}"), holds)?.round() as usize)
    }

    /// A finite range, which may be one point.
    pub fn range(&self, item: Item<'a>) -> Result<Interval> {
        let range = match item.as_list().unwrap_or_else(|| vec![item])[..] {
            [point] => self.number(point).map(|point| Interval::new(point, point))?,
            _ => self.pair(item)?,
        };
        if range.is_finite() { Ok(range) } else { Err(item.must_be("finite at both ends")) }
    }

    /// A range with room in it, of which either end may be infinite.
    pub fn limits(&self, item: Item<'a>) -> Result<Interval> {
        let limits = self.pair(item)?;
        if limits.low < limits.high { Ok(limits) } else { Err(item.must_be("wider than one point")) }
    }

    fn pair(&self, item: Item<'a>) -> Result<Interval> {
        let Some(&[low, high]) = item.as_list().as_deref() else {
            return Err(item.must_be("two numbers, `[low, high]`"));
        };
        let range = Interval::new(self.bound(low)?, self.bound(high)?);
        if range.low > range.high {
            let fault = item.fault(ErrorKind::Invalid, format!("the range {range} is reversed"));
            return Err(fault.help("write the lower end first"));
        }
        Ok(range)
    }
}

impl<'g> Value<'g> {
    /// The expression, unless it reads a command's change, for which `item` is blamed.
    pub fn outside_cost(self, item: Item<'_>) -> Result<Var<'g>> {
        if self.reads_change {
            let fault = item.fault(ErrorKind::Invalid, "only `cost` may use `change`");
            return Err(fault.help("to bound a command's change, give its control a `rate`"));
        }
        Ok(self.var)
    }
}
