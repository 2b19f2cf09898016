//! Recursive descent, recording as it goes. Sums and products are loops, so only real nesting uses the stack.

use std::ops::Range;

use costate_autodiff::{Binary, Node, Number, Unary, Var};
use costate_plants::{MAX_OPERATIONS, MAX_VARIABLES};

use super::functions::{Function, RESERVED, YIELDING};
use super::lexer::{Token, token};
use super::{MAX_NESTING, Partial, Scope, Value, hints};
use crate::error::{ErrorKind, Fault, Result, excerpt};
use crate::item::Item;

pub(super) fn parse<'a, 'g>(scope: &Scope<'a, 'g>, item: Item<'a>, text: &'a str) -> Result<Value<'g>> {
    let (next, span) = token(text, 0);
    let mut parser = Parser { scope, item, text, next, span, done: 0, depth: 0 };
    let value = parser.comparison()?;
    if parser.next == Token::End { Ok(value) } else { Err(parser.unexpected("an operator")) }
}

struct Parser<'s, 'a, 'g> {
    scope: &'s Scope<'a, 'g>,
    item: Item<'a>,
    text: &'a str,
    /// The token ahead, and its bytes.
    next: Token<'a>,
    span: Range<usize>,
    /// Where the token before it ended.
    done: usize,
    depth: usize,
}

impl<'s, 'g> Parser<'s, '_, 'g> {
    fn comparison(&mut self) -> Result<Value<'g>> {
        let (start, left) = (self.span.start, self.sum()?);
        let Token::Sign(sign @ ('<' | '>')) = self.next else { return Ok(left) };
        self.advance();
        let or_equal = self.span.start == self.done && self.accept('=');
        let right = self.sum()?;
        let operands = if (sign == '<') == or_equal { [right, left] } else { [left, right] };
        Ok(self.apply(if or_equal { Function::NotLess } else { Function::Less }, &operands, start))
    }

    fn sum(&mut self) -> Result<Value<'g>> {
        let mut terms = vec![self.product()?];
        while let Token::Sign(sign @ ('+' | '-')) = self.next {
            let start = self.advance().start;
            let term = self.product()?;
            terms.push(if sign == '-' { self.apply(Function::Negate, &[term], start) } else { term });
        }
        Ok(match terms[..] {
            [only] => only,
            _ => Value {
                var: self.scope.graph.sum(terms.iter().map(|term| term.var)),
                nominal: terms.iter().map(|term| term.nominal).sum(),
                reads_change: terms.iter().any(|term| term.reads_change),
            },
        })
    }

    fn product(&mut self) -> Result<Value<'g>> {
        let start = self.span.start;
        let mut product = self.factor()?;
        while let Token::Sign(sign @ ('*' | '/')) = self.next {
            self.advance();
            let operands = [product, self.factor()?];
            product = self.apply(if sign == '*' { Function::Multiply } else { Function::Divide }, &operands, start);
        }
        Ok(product)
    }

    /// A signed power. Every cycle of the recursion passes through here.
    fn factor(&mut self) -> Result<Value<'g>> {
        if self.depth > MAX_NESTING {
            let fault = self.fault(ErrorKind::TooLarge, self.span.clone(), format!("nested over {MAX_NESTING} deep"));
            return Err(fault.help("name its inner parts in `[define]`"));
        } else if self.scope.graph.size() > MAX_OPERATIONS {
            let message = format!("the expressions take more than {MAX_OPERATIONS} operations");
            return Err(self.fault(ErrorKind::TooLarge, self.span.clone(), message));
        }
        self.depth += 1;
        let start = self.span.start;
        let value = if self.accept('-') {
            let inner = self.factor()?;
            self.apply(Function::Negate, &[inner], start)
        } else if self.accept('+') {
            self.factor()?
        } else {
            let base = self.atom()?;
            if self.accept('^') { self.power(base, start)? } else { base }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn power(&mut self, base: Value<'g>, start: usize) -> Result<Value<'g>> {
        let exponent = self.factor()?;
        match exponent.nominal {
            // A parameter stays an input of the tape, where a general power of a negative number would be NaN.
            Some(whole) if whole.fract() == 0.0 && exponent.var.value().is_none() => {
                let size = self.apply(Function::Abs, &[base], start);
                let power = self.apply(Function::Power, &[size, exponent], start);
                let sign = if whole % 2.0 == 0.0 { 1.0 } else { -1.0 };
                let var = base.var.if_less(base.var.constant(0.0), power.var * sign, power.var);
                Ok(Value { var, nominal: base.nominal.map(|base| base.powf(whole)), ..power })
            }
            _ => Ok(self.apply(Function::Power, &[base, exponent], start)),
        }
    }

    fn atom(&mut self) -> Result<Value<'g>> {
        match self.next {
            Token::Number(number) => {
                self.advance();
                Ok(self.scope.literal(number))
            }
            Token::Name(name) => {
                let span = self.advance();
                if self.accept('(') { self.call(name, span) } else { self.variable(name, span) }
            }
            Token::Sign('(') => {
                self.advance();
                let inner = self.comparison()?;
                self.close().map(|()| inner)
            }
            _ => Err(self.unexpected("a number, a name or `(`")),
        }
    }

    fn variable(&self, name: &str, span: Range<usize>) -> Result<Value<'g>> {
        match self.scope.names.get(name) {
            Some(Some(value)) => Ok(*value),
            Some(None) => Err(self
                .fault(ErrorKind::Unknown, span, format!("`{name}` is not defined yet"))
                .help("an entry may use those above it; `[parameters]` come first, then `[tables]`, then `[define]`")),
            None if name == "inf" => Ok(self.scope.literal(f64::INFINITY)),
            None if self.function(name).is_some() => {
                Err(self.fault(ErrorKind::Syntax, span, format!("`{name}` is a function; write `{name}(...)`")))
            }
            None => {
                let (following, known) = (&self.text[span.end..], self.scope.names.keys().copied());
                let fault = self.fault(ErrorKind::Unknown, span, format!("unknown name `{}`", excerpt(name)));
                Err(hints::for_name(fault, name, following, &known.collect::<Vec<_>>()))
            }
        }
    }

    fn function(&self, name: &str) -> Option<Function<'s>> {
        let built_in = RESERVED.iter().chain(&YIELDING).find(|(known, _)| *known == name);
        self.scope.tables.get(name).map(Function::Table).or(built_in.map(|(_, function)| *function))
    }

    fn call(&mut self, name: &str, span: Range<usize>) -> Result<Value<'g>> {
        if name == "change" {
            return self.change();
        } else if name == "delay" && self.function(name).is_none() {
            return self.delay();
        }
        let parts = self.scope.partial.borrow().len();
        let function = self.function(name).ok_or_else(|| self.unknown_function(name, span.clone()))?;
        let mut arguments = vec![self.argument(function, 0)?];
        while self.accept(',') {
            arguments.push(self.argument(function, arguments.len())?);
        }
        self.close()?;
        let (wanted, given) = (function.arguments(), arguments.len());
        if given != wanted {
            let message = format!("`{name}` takes {wanted} argument{}, not {given}", if wanted > 1 { "s" } else { "" });
            return Err(self.fault(ErrorKind::Invalid, span.start..self.done, message));
        }
        if let Function::Table(table) = function {
            for (axis, argument) in arguments.iter().enumerate() {
                let place = if wanted > 1 { format!("Argument {}", axis + 1) } else { "The argument".to_owned() };
                let words = format!("{place} of `{}`", &self.text[span.start..self.done]);
                self.scope.arguments.borrow_mut().push((words, argument.var, table.range(axis)));
            }
        }
        if let Function::If = function {
            // A branch need have a value only where it is taken.
            self.scope.partial.borrow_mut().truncate(parts);
            let condition = arguments[0].var;
            for (branch, taken) in arguments[1..].iter_mut().zip([true, false]) {
                branch.var = self.confined(branch.var, condition, taken);
            }
        }
        Ok(self.apply(function, &arguments, span.start))
    }

    /// The same branch, with no slope where it is not taken. Otherwise a slope of NaN would get out from there.
    fn confined(&self, branch: Var<'g>, condition: Var<'g>, taken: bool) -> Var<'g> {
        let (tape, zero) = (self.scope.graph.finish(&[branch]), branch.constant(0.0));
        let is_partial = |node: &Node| {
            matches!(
                node,
                Node::Unary(Unary::Exp | Unary::Ln | Unary::Sqrt, _) | Node::Binary(Binary::Div | Binary::Pow, _)
            )
        };
        if condition.value().is_some() || !tape.nodes().iter().any(is_partial) {
            return branch;
        }
        let gate =
            |&input| Function::If.apply(&if taken { [condition, input, zero] } else { [condition, zero, input] });
        self.scope.graph.call(&tape, &[&self.scope.inputs.borrow().iter().map(gate).collect::<Vec<_>>()])[0]
    }

    fn delay(&mut self) -> Result<Value<'g>> {
        let (start, signal) = (self.span.start, self.comparison()?);
        let name = excerpt(&self.text[start..self.done]);
        if !self.accept(',') {
            return Err(self.unexpected("`,` and a number of steps"));
        }
        let (start, steps) = (self.span.start, self.sum()?.nominal);
        let room = MAX_VARIABLES.saturating_sub(self.scope.unnamed.borrow().len());
        let is_whole =
            |steps: &f64| (steps - steps.round()).abs() < 1e-6 && (0.0..=room as f64).contains(&steps.round());
        let Some(steps) = steps.filter(is_whole) else {
            let message = format!("a delay must be a constant, whole number of steps from 0 to {room}");
            return Err(self
                .fault(ErrorKind::Invalid, start..self.done, message)
                .help("for a time, write `round(T/dt)`"));
        };
        self.close()?;
        let steps = if signal.nominal.is_some() { 0 } else { steps.round() as usize };
        Ok(Value { var: self.scope.delayed(&name, signal.outside_cost(self.item)?, steps, false), ..signal })
    }

    /// An argument, unless it is named after another column of a table than the one that it would be looked up in.
    fn argument(&mut self, function: Function<'_>, place: usize) -> Result<Value<'g>> {
        let start = self.span.start;
        let value = self.comparison()?;
        let text = &self.text[start..self.done];
        match function {
            Function::Table(table) if let Some(column) = table.column_of(text).filter(|&column| column != place) => {
                let message =
                    format!("`{text}` is argument {} here, but column {} of the table", place + 1, column + 1);
                let fault = self.fault(ErrorKind::Conflict, start..self.done, message);
                Err(fault.help("swap the arguments, or give the table's `columns` in the order wanted, the value last"))
            }
            _ => Ok(value),
        }
    }

    fn change(&mut self) -> Result<Value<'g>> {
        let Some(&(_, var)) = self.scope.changes.iter().find(|(control, _)| self.next == Token::Name(control)) else {
            let fault = self.fault(ErrorKind::Invalid, self.span.clone(), "`change` takes the name of a control");
            let controls = self.scope.changes.iter().map(|(control, _)| *control);
            return Err(fault.suggest(&self.text[self.span.clone()], controls));
        };
        self.advance();
        self.close().map(|()| Value { var, nominal: None, reads_change: true })
    }

    fn apply(&self, function: Function<'_>, arguments: &[Value<'g>], start: usize) -> Value<'g> {
        let var = function.apply(&arguments.iter().map(|argument| argument.var).collect::<Vec<_>>());
        let nominal: Option<Vec<f64>> = arguments.iter().map(|argument| argument.nominal).collect();
        if function.is_partial() && !var.value().is_some_and(f64::is_finite) {
            self.scope.partial.borrow_mut().push(Partial { var, item: self.item, part: start..self.done });
        }
        if function.jumps() {
            self.scope.jumps.borrow_mut().push(var);
        }
        let reads_change = arguments.iter().any(|argument| argument.reads_change);
        Value { var, nominal: nominal.map(|numbers| function.apply(&numbers)), reads_change }
    }

    /// Takes the token ahead, and returns its bytes.
    fn advance(&mut self) -> Range<usize> {
        let taken = self.span.clone();
        self.done = taken.end;
        (self.next, self.span) = token(self.text, taken.end);
        taken
    }

    fn accept(&mut self, sign: char) -> bool {
        let found = self.next == Token::Sign(sign);
        if found {
            self.advance();
        }
        found
    }

    fn close(&mut self) -> Result<()> {
        if self.accept(')') { Ok(()) } else { Err(self.unexpected("an operator or `)`")) }
    }

    fn fault(&self, kind: ErrorKind, part: Range<usize>, message: impl Into<String>) -> Fault {
        kind.at(self.item.span_of(part), message)
    }

    fn unknown_function(&self, name: &str, span: Range<usize>) -> Fault {
        let fault = self.fault(ErrorKind::Unknown, span, format!("unknown function `{}`", excerpt(name)));
        if self.scope.names.contains_key(name) {
            return fault.help(format!("to multiply, write `{name}*(...)`"));
        }
        let built_in: Vec<_> =
            RESERVED.iter().chain(&YIELDING).map(|(name, _)| *name).chain(["change", "delay"]).collect();
        hints::for_function(fault, name, &built_in, &self.scope.tables.keys().copied().collect::<Vec<_>>())
    }

    fn unexpected(&self, wanted: &str) -> Fault {
        if self.next == Token::End {
            let last = self.done.saturating_sub(1)..self.done;
            return self.fault(ErrorKind::Syntax, last, format!("the expression ends where {wanted} should follow"));
        }
        let found = excerpt(&self.text[self.span.clone()]);
        let fault = self.fault(ErrorKind::Syntax, self.span.clone(), format!("expected {wanted}, found `{found}`"));
        match self.next {
            Token::Sign('*') if self.text[..self.done].ends_with('*') => fault.help("a power is written `x^y`"),
            Token::Sign(sign) if let Some(remedy) = hints::for_sign(sign, &self.text[self.span.end..]) => {
                fault.help(remedy)
            }
            Token::Name(_) | Token::Number(_) => fault.help("to multiply, write `*`"),
            _ => fault,
        }
    }
}
