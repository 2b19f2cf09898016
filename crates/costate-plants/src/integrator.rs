//! One step of an ordinary differential equation, recorded on a tape.

use costate_autodiff::{Number, Tape};

use crate::symbolic::Factored;

/// A rule for one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The classical explicit rule of order four.
    RungeKutta,
    /// RODAS3 (Sandu and others, 1997): linearly implicit, of order three and L-stable, for stiff plants.
    Rosenbrock,
}

/// How a sample time is crossed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integrator {
    /// The rule for each substep.
    pub method: Method,
    /// Equal substeps per sample.
    pub substeps: usize,
}

impl Method {
    /// The shares of a substep at which limits are looked at. A stiff plant's peak comes early.
    pub(crate) fn watched(self) -> &'static [f64] {
        match self {
            Self::RungeKutta => &[0.5, 1.0],
            Self::Rosenbrock => &[0.125, 0.5, 1.0],
        }
    }

    /// The changes at those shares but the last, in a substep of length `h` that makes `change` from `x` to `end`. `over` gives
    /// the change in a shorter time.
    pub(crate) fn on_the_way<N: Number>(
        self,
        [x, end, change]: [&[N]; 3],
        h: f64,
        over: impl Fn(f64) -> Vec<N>,
        slope: impl Fn(&[N]) -> Vec<N>,
    ) -> Vec<Vec<N>> {
        match self {
            // Hermite's cubic is as accurate as the rule, and needs only slopes that the substeps have anyway.
            Self::RungeKutta => {
                let (first, last) = (slope(x), slope(end));
                vec![(0..x.len()).map(|i| change[i] * 0.5 + (first[i] - last[i]) * (h / 8.0)).collect()]
            }
            Self::Rosenbrock => self.watched().iter().filter(|&&it| it < 1.0).map(|share| over(share * h)).collect(),
        }
    }

    /// The tape from `[moving, held, h]` to the moving variables a time `h` later, given their derivatives as a tape
    /// of `[moving, held]`.
    pub fn substep(self, derivatives: &Tape) -> Tape {
        Tape::trace(derivatives.inputs() + 1, |graph, inputs| {
            let changes = graph.call(&self.change(derivatives), &[inputs]);
            inputs.iter().zip(changes).map(|(&value, change)| value + change).collect()
        })
    }

    /// Like [`Method::substep`], but it gives how much the variables change.
    pub(crate) fn change(self, derivatives: &Tape) -> Tape {
        Tape::trace(derivatives.inputs() + 1, |graph, inputs| {
            let (x, rest) = inputs.split_at(derivatives.outputs().len());
            let (held, h) = (&rest[..rest.len() - 1], rest[rest.len() - 1]);
            let slope = |x: &[_]| graph.call(derivatives, &[x, held]);
            match self {
                Self::RungeKutta => runge_kutta(x, h, slope),
                Self::Rosenbrock => rosenbrock(x, h, graph.jacobian(&slope(x), x), slope),
            }
        })
    }
}

/// `base + factor * direction`.
fn moved<N: Number>(base: &[N], factor: N, direction: &[N]) -> Vec<N> {
    base.iter().zip(direction).map(|(&base, &direction)| base + direction * factor).collect()
}

fn runge_kutta<N: Number>(x: &[N], h: N, slope: impl Fn(&[N]) -> Vec<N>) -> Vec<N> {
    let k1 = slope(x);
    let k2 = slope(&moved(x, h * 0.5, &k1));
    let k3 = slope(&moved(x, h * 0.5, &k2));
    let k4 = slope(&moved(x, h, &k3));
    (0..x.len()).map(|i| ((k1[i] + k4[i]) + (k2[i] + k3[i]) * 2.0) * (h / 6.0)).collect()
}

fn rosenbrock<N: Number>(x: &[N], h: N, mut jacobian: Vec<Vec<N>>, slope: impl Fn(&[N]) -> Vec<N>) -> Vec<N> {
    let (one, per_time) = (h.constant(1.0), h.constant(1.0) / h);
    for (index, row) in jacobian.iter_mut().enumerate() {
        row.iter_mut().for_each(|entry| *entry = -*entry);
        row[index] = row[index] + per_time * 2.0;
    }
    let (matrix, first) = (Factored::new(jacobian), slope(x));
    let k1 = matrix.solve(first.clone());
    let k2 = matrix.solve(moved(&first, per_time * 4.0, &k1));
    let (third, gap) = (moved(x, one * 2.0, &k1), moved(&k1, -one, &k2));
    let k3 = matrix.solve(moved(&slope(&third), per_time, &gap));
    let fourth = moved(&third, one, &k3);
    let k4 = matrix.solve(moved(&slope(&fourth), per_time, &moved(&gap, one * (-8.0 / 3.0), &k3)));
    (0..x.len()).map(|i| k1[i] * 2.0 + k3[i] + k4[i]).collect()
}
