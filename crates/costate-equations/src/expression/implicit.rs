//! A definition that uses its own name, solved by Newton's method.

use costate_autodiff::{Number, Var};
use costate_plants::symbolic::without_slope;

use super::{Scope, Value};
use crate::error::{ErrorKind, Result};
use crate::item::Item;

/// The last step may be this share of the solution and its first guess together. Its error is about the square of that.
const CONVERGED: f64 = 1e-3;
/// The binary places that the iteration hands to its last steps, from which the solution gets its slopes.
const PLACES: u32 = 40;

impl<'a, 'g> Scope<'a, 'g> {
    /// The `x` that equals the expression of `entry`, where its name stands for `x`. It is NaN wherever the iteration
    /// does not converge, so that no wrong value goes unnoticed.
    pub fn solved(&mut self, entry: Item<'a>) -> Result<Value<'g>> {
        // No definition that may be implicit reads a command's change, so that input is free to be the unknown.
        let Some(&(_, unknown)) = self.changes.first() else {
            return Err(entry.fault(ErrorKind::Missing, "a definition that uses its own name needs `[controls]`"));
        };
        self.define(entry.key, Value { var: unknown, nominal: None, reads_change: false });
        let known = (self.partial.borrow().len(), self.arguments.borrow().len(), self.unnamed.borrow().len());
        let residual = unknown - self.signal(entry)?;
        if self.unnamed.borrow().len() > known.2 {
            let fault = entry.fault(ErrorKind::Invalid, "a definition that uses its own name cannot use `delay`");
            return Err(fault.help("a value that depends on its own past is a state"));
        }
        self.partial.borrow_mut().truncate(known.0);
        let arguments = self.arguments.borrow_mut().split_off(known.1);

        let inputs = self.inputs.borrow().clone();
        let at = |results: &[Var<'g>], x: Var<'g>| {
            let inputs: Vec<_> = inputs.iter().map(|&input| if input == unknown { x } else { input }).collect();
            self.graph.call(&self.graph.finish(results), &[&inputs])
        };
        let step = residual / self.graph.gradient(residual, &[unknown])[0];
        let (mut x, mut before) = (self.graph.constant(0.0), self.graph.constant(2.0));
        let (mut size, mut least) = (None, self.graph.constant(f64::INFINITY));
        for _ in 0..self.iterations {
            // A step to where the residual is no smaller, or has no value, is taken back by half.
            let (here, infinity) = (at(&[step, residual.abs()], x), x.constant(f64::INFINITY));
            let miss = here[0].abs().if_less(infinity, here[1], infinity);
            let sound = |then, otherwise| miss.if_less(least, then, otherwise);
            (x, before, least) = (sound(x - here[0], (x + before) * 0.5), sound(x, before), sound(miss, least));
            size = size.or(Some(x.abs()));
        }
        let near = without_slope(x, PLACES);
        let last = at(&[step], near)[0];
        let allowed = (near.abs() + size.unwrap_or(near).min(near.constant(1.0))) * CONVERGED + 1e-9;
        // One step gives the slopes, and a second the curvature.
        let nearer = near - last;
        let var = last.abs().if_less(allowed, nearer - at(&[step], nearer)[0], near.constant(f64::NAN));

        let arguments = arguments.into_iter().map(|(words, argument, range)| (words, at(&[argument], var)[0], range));
        let arguments: Vec<_> = arguments.collect();
        self.arguments.borrow_mut().extend(arguments);
        self.partial.borrow_mut().push(super::Partial { var, item: entry, part: 0..entry.text()?.len() });
        self.implicit = true;
        Ok(Value { var, nominal: None, reads_change: false })
    }
}
