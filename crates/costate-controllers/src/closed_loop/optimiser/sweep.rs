//! The backward sweep: a quadratic model of the cost to go, and the best change of the controls under it.
//!
//! Matrices lie by rows. A quadratic function is its Hessian with its gradient as one more column.

use costate_autodiff::{Machine, Number, Pack, vectorised};

use super::Doubles;
use super::stage::Stage;
use super::terminal::Terminal;
use crate::design::Design;

/// Rounds in which controls are pinned to their limits or let go.
const PINNING_ROUNDS: usize = 3;

pub(super) struct Sweep<'a> {
    design: &'a Design,
    stage: &'a Stage,
    expansion: Machine<Doubles>,
    /// Per step and control: what to subtract per error of each state, and then per unit of step size.
    gains: Vec<Doubles>,
    /// The cost to go, in the states; this step's, in the controls and states; and the latter in the controls alone.
    value: Vec<Doubles>,
    q_function: Vec<Doubles>,
    small: Vec<Doubles>,
    /// The Jacobian's transpose times the value, and the transpose of that.
    products: [Vec<Doubles>; 2],
    /// Per control, one where it is pinned to a limit and else zero, and its change.
    pinned: Vec<Doubles>,
    change: Vec<Doubles>,
}

impl<'a> Sweep<'a> {
    pub fn new(design: &'a Design, stage: &'a Stage) -> Self {
        let (m, n, zeros) = (stage.controls, stage.states, |count| vec![Doubles::default(); count]);
        Self {
            design,
            stage,
            expansion: Machine::new(&stage.expansion),
            gains: Vec::new(),
            value: zeros(n * (n + 1)),
            q_function: zeros((m + n) * (m + n + 1)),
            small: zeros(m * (m + 1)),
            products: [zeros((m + n) * (n + 1)), zeros(n * (m + n))],
            pinned: zeros(m),
            change: zeros(m),
        }
    }

    /// The cost to go from the first row of the last run.
    pub fn value(&self) -> &[Doubles] {
        &self.value
    }

    /// One row per control.
    #[inline(always)]
    pub fn gains(&self, time: usize) -> impl Iterator<Item = &[Doubles]> {
        let (m, n) = (self.stage.controls, self.stage.states);
        self.gains[time * m * (n + 1)..][..m * (n + 1)].chunks_exact(n + 1)
    }

    /// Finds the gains along a path, and returns the gain in cost that they promise.
    pub fn run(&mut self, rows: &[Doubles], terminal: &Terminal, damping: Doubles) -> Doubles {
        let (stage, width, mut promised) = (self.stage, self.stage.width(), Doubles::default());
        let (rows, end) = rows.split_at(rows.len() - width);
        self.gains.resize(rows.len() / width * stage.controls * (stage.states + 1), Doubles::default());
        terminal.expand(stage, end, &mut self.value);
        vectorised!(_ => for (time, row) in rows.chunks(width).enumerate().rev() {
            self.expand(row, damping);
            promised = promised * stage.discount + self.pin(time, row);
            self.minimise(time);
        });
        promised
    }

    /// The cost of this step plus the value of the next state, with the dynamics taken as linear.
    #[inline(always)]
    fn expand(&mut self, row: &[Doubles], damping: Doubles) {
        let (&Stage { controls: m, states: n, .. }, [product, transposed]) = (self.stage, &mut self.products);
        let (slopes, rest) = self.expansion.run(&[row]).split_at(self.stage.slopes.len());
        let (curvatures, gradient) = rest.split_at(self.stage.curvatures.len());
        let (size, discount) = (m + n, self.stage.discount);
        product.fill(Doubles::default());
        for (&(from, to), &slope) in self.stage.slopes.iter().zip(slopes) {
            add(&mut product[to * (n + 1)..], slope * discount, &self.value[from * (n + 1)..][..n + 1]);
        }
        self.q_function.fill(Doubles::default());
        for i in 0..size {
            for j in 0..n {
                transposed[j * size + i] = product[i * (n + 1) + j];
            }
            self.q_function[i * (size + 1) + size] = gradient[i] + product[i * (n + 1) + n];
        }
        for (&(i, j), &curvature) in self.stage.curvatures.iter().zip(curvatures) {
            self.q_function[i * (size + 1) + j] = curvature;
        }
        for (&(from, to), &slope) in self.stage.slopes.iter().zip(slopes) {
            add(&mut self.q_function[to * (size + 1)..], slope, &transposed[from * size..][..size]);
        }
        for (j, reach) in self.design.reach().iter().enumerate() {
            let own = &mut self.q_function[j * (size + 2)];
            *own = *own + damping * (self.design.cost_scale() / reach.square());
        }
    }

    /// Finds which controls end on a limit, and the change of each. Returns about what that change gains.
    #[inline(always)]
    fn pin(&mut self, time: usize, row: &[Doubles]) -> Doubles {
        let (m, size) = (self.stage.controls, self.stage.controls + self.stage.states);
        let (zero, one, mut gain) = (Doubles::default(), Doubles::splat(1.0), Doubles::default());
        self.change.fill(zero);
        for round in 0..=PINNING_ROUNDS {
            // A control is pinned if its own best move, with the others held, would pass a limit.
            let mut altered = round == 0;
            for (j, own) in self.q_function.chunks_exact(size + 1).take(m).enumerate() {
                let mut slope = own[size];
                for (&curvature, &change) in own.iter().zip(&self.change) {
                    slope = slope + curvature * change;
                }
                let wanted = row[j] + self.change[j] - slope / own[j];
                let [low, high] = self.stage.bounds(time, j, row[j]);
                let pinned = low.if_less(wanted, wanted.if_less(high, zero, one), one);
                altered |= std::mem::replace(&mut self.pinned[j], pinned) != pinned;
                self.small[j * (m + 1) + m] = wanted.clamp(low, high) - row[j];
            }
            if !altered {
                break;
            }
            for j in 0..m {
                self.change[j] = self.small[j * (m + 1) + m];
                let own = &self.q_function[j * (size + 1)..];
                self.small[j * (m + 1)..][..m].copy_from_slice(&own[..m]);
                self.small[j * (m + 1) + m] = own[size];
            }
            solve(&mut self.small, m + 1, &self.pinned, &self.change);
            for j in 0..m {
                self.change[j] = -self.small[j * (m + 1) + m];
            }
        }
        for j in 0..m {
            gain = gain - self.change[j] * self.q_function[j * (size + 1) + size] * 0.5;
        }
        gain
    }

    /// Eliminates the controls, which leaves the gains and the value.
    #[inline(always)]
    fn minimise(&mut self, time: usize) {
        let (m, n) = (self.stage.controls, self.stage.states);
        let width = m + n + 1;
        solve(&mut self.q_function, width, &self.pinned, &self.change);
        for j in 0..m {
            self.gains[(time * m + j) * (n + 1)..][..n + 1].copy_from_slice(&self.q_function[j * width + m..][..n + 1]);
        }
        let rest = &self.q_function[m * width + m..];
        for i in 0..n {
            for j in 0..n {
                self.value[i * (n + 1) + j] = (rest[i * width + j] + rest[j * width + i]) * 0.5;
            }
            self.value[i * (n + 1) + n] = rest[i * width + n];
        }
    }
}

/// Gauss-Jordan elimination of the first variables of a quadratic function. A pinned one takes its `change` instead.
///
/// Right of their own columns, their rows then give minus their values; the other rows are the function that is left.
#[inline(always)]
fn solve(matrix: &mut [Doubles], width: usize, pinned: &[Doubles], change: &[Doubles]) {
    let zero = Doubles::default();
    for (j, (&pinned, &change)) in pinned.iter().zip(change).enumerate() {
        let (above, rest) = matrix.split_at_mut(j * width);
        let (own, below) = rest.split_at_mut(width);
        let scale = zero.if_less(pinned, zero, Doubles::splat(1.0) / own[j].abs());
        for entry in &mut own[j + 1..] {
            *entry = *entry * scale;
        }
        own[width - 1] = own[width - 1] - zero.if_less(pinned, change, zero);
        for rows in [above, below] {
            for row in rows.chunks_exact_mut(width) {
                let factor = -row[j];
                add(&mut row[j + 1..], factor, &own[j + 1..]);
            }
        }
    }
}

/// `sums += factor * terms`.
#[inline(always)]
fn add(sums: &mut [Doubles], factor: Doubles, terms: &[Doubles]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum = *sum + factor * term;
    }
}

/// The price of a pinned end that only the modes which grow over a horizon make themselves felt through.
const FAINT: f64 = 1e-6;

impl Terminal {
    /// What the best commands would pay over one more horizon near `resting`, if that lay at `centre`.
    ///
    /// Unlike the LQR, it charges nothing for a motion that the problem's own cost leaves unpriced.
    pub fn indifferent(design: &Design, stage: &Stage, resting: &[Doubles], centre: &[Doubles]) -> Self {
        let (mut sweep, n) = (Sweep::new(design, stage), stage.states);
        let rows = resting.repeat(design.problem().horizon + 1);
        sweep.run(&rows, &Self::pinned(design, resting, FAINT), Doubles::splat(FAINT));
        let entries = (0..n * n).map(|at| (at / n, at % n, sweep.value()[at / n * (n + 1) + at % n] * 0.5)).collect();
        Self { centre: centre.to_vec(), entries }
    }
}
