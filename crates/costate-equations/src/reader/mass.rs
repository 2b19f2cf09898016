//! `[mass]`: equations of the form `M(x) x′ = f`.

use costate_autodiff::{Var, random};
use costate_plants::symbolic::Factored;

use super::Reader;
use crate::error::{ErrorKind, Result};

impl<'g> Reader<'_, 'g> {
    /// The derivatives, from the right-hand sides of the states' equations.
    pub fn without_mass(&self, mut forces: Vec<Var<'g>>) -> Result<Vec<Var<'g>>> {
        let (graph, count) = (self.scope.graph, self.states.len());
        let Some(section) = self.top.get("mass") else { return Ok(forces) };
        let names: Vec<&str> = self.states.iter().map(|state| state.key).collect();
        let mut rows = Vec::new();
        for (index, entry) in self.entries_for("mass", &self.states, "a state")?.into_iter().enumerate() {
            let fields =
                entry.map(|it| it.fields(&names, "{ v = \"m1 + m2\", omega = \"m2*l*cos(theta)\" }")).transpose()?;
            let element = |(column, name): (usize, &&str)| match fields {
                Some(fields) => fields.get(name).map_or(Ok(graph.constant(0.0)), |item| self.scope.signal(item)),
                None => Ok(graph.constant(f64::from(column == index))),
            };
            rows.push(names.iter().enumerate().map(element).collect::<Result<Vec<_>>>()?);
        }
        if let Some(index) = self.vanishing_pivot(&rows)? {
            let message = format!("the mass matrix is singular, or its row for `{0}` lacks `{0}`", names[index]);
            let remedy =
                "give each equation to a state whose derivative it holds; a value without one goes in `[define]`";
            return Err(section.key_fault(ErrorKind::Invalid, message).help(remedy));
        }
        let others = forces.split_off(count);
        Ok([Factored::new(rows).solve(forces), others].concat())
    }

    /// The first row at which elimination fails, at a random point with nominal parameters.
    fn vanishing_pivot(&self, rows: &[Vec<Var<'g>>]) -> Result<Option<usize>> {
        let (inputs, mut rng) = (self.scope.inputs.borrow(), random::stream(0, 0));
        let mut point: Vec<f64> = inputs.iter().map(|_| random::uniform(&mut rng, 0.1, 1.0)).collect();
        for parameter in self.top.entries("parameters")?.iter().filter_map(|entry| self.scope.get(entry.key)) {
            let place = inputs.iter().position(|&input| input == parameter.var);
            place.zip(parameter.nominal).into_iter().for_each(|(place, value)| point[place] = value);
        }
        let mut entries = self.scope.graph.finish(&rows.concat()).evaluate(&point);
        let (given, size) = (entries.clone(), rows.len());
        for pivot in 0..size {
            if entries[pivot * size + pivot].abs() <= 1e-12 * given[pivot * size + pivot].abs() {
                return Ok(Some(pivot));
            }
            for row in pivot + 1..size {
                let factor = entries[row * size + pivot] / entries[pivot * size + pivot];
                (pivot..size)
                    .for_each(|column| entries[row * size + column] -= factor * entries[pivot * size + column]);
            }
        }
        Ok(None)
    }
}
