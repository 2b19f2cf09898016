//! `[transfer]`: outputs that are sums of transfer functions with dead time.

use costate_autodiff::Var;
use costate_plants::{Interval, MAX_VARIABLES, State, StateKind};

use super::Reader;
use crate::error::{ErrorKind, Result};
use crate::expression::Value;
use crate::item::Item;

const EXAMPLE: &str = "{ num = [2], den = [10, 1], delay = 3 }";
/// Beyond this order, a polynomial's coefficients say too little about its roots.
const HIGHEST_ORDER: usize = 12;

/// From one control or reference to one output.
struct Path<'a, 'g> {
    input: Item<'a>,
    /// By rising powers of `s`.
    numerator: Vec<Value<'g>>,
    denominator: Vec<Value<'g>>,
    steps: usize,
}

impl<'a, 'g> Reader<'a, 'g> {
    /// Defines each output. The dead time that all paths from a control share is left to the control's own `delay`.
    pub fn define_outputs(&mut self, dt: f64) -> Result<()> {
        let paths: Vec<Vec<_>> = self.outputs.iter().map(|&output| self.paths(output, dt)).collect::<Result<_>>()?;
        let shared = |control: &Item<'_>| {
            // What the states' equations feel at once cannot be delayed for all.
            let from_it = paths.iter().flatten().filter(|path| path.input.key == control.key && self.states.is_empty());
            from_it.map(|path| path.steps).min().unwrap_or(0)
        };
        self.shared_delays = self.controls.iter().map(shared).collect();
        for (output, paths) in self.outputs.clone().into_iter().zip(&paths) {
            let start = self.needed(output.as_section().expect("it has paths"), "start")?;
            let start = start.map_or(Ok(Interval::new(0.0, 0.0)), |start| self.scope.range(start))?;
            let count = paths.iter().filter(|path| path.denominator.len() > 1).count() as f64;
            let share = Interval::new(start.low / count, start.high / count);
            let parts = paths.iter().map(|path| self.realised(output.key, path, share)).collect::<Result<Vec<_>>>()?;
            let var = self.scope.graph.sum(parts);
            self.scope.define(output.key, Value { var, nominal: None, reads_change: false });
        }
        Ok(())
    }

    fn paths(&self, output: Item<'a>, dt: f64) -> Result<Vec<Path<'a, 'g>>> {
        let inputs = self.controls.iter().chain(&self.references).map(|input| input.key);
        let example = format!("{{ start = [-1, 1], u = {EXAMPLE} }}");
        let fields = output.fields(&inputs.chain(["start"]).collect::<Vec<_>>(), &example)?;
        let path = |input: Item<'a>| {
            let fields = input.fields(&["num", "den", "delay"], EXAMPLE)?;
            let (numerator, denominator) =
                (self.polynomial(fields.require("num")?)?, self.polynomial(fields.require("den")?)?);
            if numerator.len() > denominator.len() {
                return Err(fields.require("num")?.must_be("of no higher degree than `den`"));
            }
            let is_whole = |time: f64| {
                (time / dt - (time / dt).round()).abs() < 1e-6 && (0.0..=MAX_VARIABLES as f64).contains(&(time / dt))
            };
            let wanted = format!("a time that is a whole number of samples, from 0 to {MAX_VARIABLES}");
            let time = fields.get("delay").map_or(Ok(0.0), |item| self.scope.number_that(item, &wanted, is_whole));
            let time =
                time.map_err(|fault| fault.help("round it down, and give the rest as `delay` in `[margins]`"))?;
            Ok(Path { input, numerator, denominator, steps: (time / dt).round() as usize })
        };
        let paths = fields.items().filter(|item| item.key != "start").map(path).collect::<Result<Vec<_>>>()?;
        if paths.is_empty() { Err(output.must_be(&format!("written like `{example}`"))) } else { Ok(paths) }
    }

    /// Coefficients that are written by falling powers, turned round. The highest is not zero.
    fn polynomial(&self, item: Item<'a>) -> Result<Vec<Value<'g>>> {
        let coefficient = |entry| self.scope.number(entry).and_then(|_| self.scope.value(entry));
        let written = item.as_list().unwrap_or_else(|| vec![item]).into_iter().map(coefficient);
        let written = written.collect::<Result<Vec<_>>>()?;
        let mut rising: Vec<_> = written.into_iter().skip_while(|it| it.nominal == Some(0.0)).collect();
        rising.reverse();
        match rising.len() {
            0 => Err(item.must_be("a polynomial that is not zero")),
            length if length > HIGHEST_ORDER + 1 => Err(item.must_be(&format!("of degree {HIGHEST_ORDER} at most"))),
            _ => Ok(rising),
        }
    }

    /// The path's part of its output, in controllable form. Its first state is in the output's units, and starts in
    /// `start`; the others are that one's derivatives, and start at zero.
    fn realised(&self, output: &str, path: &Path<'a, 'g>, start: Interval) -> Result<Var<'g>> {
        let (graph, name, order) = (self.scope.graph, path.input.key, path.denominator.len() - 1);
        if self.scope.unnamed.borrow().len() > MAX_VARIABLES {
            return Err(path.input.key_fault(ErrorKind::TooLarge, format!("more than {MAX_VARIABLES} states")));
        }
        let shared = self.controls.iter().position(|it| it.key == name).map_or(0, |it| self.shared_delays[it]);
        let input = self.scope.get(name).expect("paths begin at controls and references").var;
        let input = self.scope.delayed(name, input, path.steps - shared, false);
        let unit = path.numerator.iter().filter_map(|it| it.nominal).find(|&it| it != 0.0).unwrap_or(1.0);

        let add = |derivative: usize| {
            let Interval { low, high } = if derivative == 0 { start } else { Interval::new(0.0, 0.0) };
            let state = State::new(format!("{output} from {name}{}", "'".repeat(derivative)), low, high);
            self.scope.add_state(State { kind: StateKind::Internal, ..state })
        };
        let numbers: Vec<usize> = (0..order).map(add).collect();
        let mut unnamed = self.scope.unnamed.borrow_mut();
        let mut derivatives: Vec<_> = numbers.iter().map(|&number| unnamed[number].var).collect();
        let weighted = |by: &[Value<'g>], all: &[Var<'g>]| graph.sum(by.iter().zip(all).map(|(by, &it)| by.var * it));
        derivatives.push((input * unit - weighted(&path.denominator, &derivatives)) / path.denominator[order].var);
        numbers.iter().zip(&derivatives[1..]).for_each(|(&number, &next)| unnamed[number].equation = next);
        Ok(weighted(&path.numerator, &derivatives) / unit)
    }
}
