//! The critic's target and the controller's gradient against differences of the Bellman equation itself.
//!
//! The plants are random and nonlinear, with two inputs. Every covariance is full, and depends on all that it may.

use costate_autodiff::{Number, Tape, random};
use costate_fpd::{Densities, Lookahead, Mixture, Normal, Outlook, Rule, Task};
use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

const CONTROLS: usize = 2;
const NUDGE: f64 = 1e-5;

/// Random smooth functions, written once for tapes and for the oracle.
struct World {
    seed: u64,
    states: usize,
    components: usize,
    noises: usize,
}

impl World {
    /// A normal density of `size` variables, all of whose numbers bend with the inputs.
    fn normal<N: Number>(&self, stream: usize, size: usize, inputs: &[N], bend: f64) -> Normal<N> {
        let mut rng = random::stream(self.seed, stream as u64);
        let mut wave = || {
            let phase = inputs[0].constant(random::normal(&mut rng));
            inputs.iter().fold(phase, |sum, &input| sum + input * random::uniform(&mut rng, -0.8, 0.8)).sin()
        };
        let mean = (0..size).map(|_| wave() * bend).collect();
        let row = |row| (0..=row).map(|column| wave() * 0.15 + if row == column { 0.8 } else { 0.0 }).collect();
        Normal { mean, factor: (0..size).map(row).collect() }
    }

    fn densities<N: Number>(&self, x: &[N], u: &[N]) -> Densities<N> {
        let (both, scores) = ([x, u].concat(), [0.0, -0.7].map(|score| x[0].constant(score)));
        let noises = (0..self.noises).map(|index| self.normal(index, self.states, &both, 1.0)).collect();
        Densities {
            plant: Mixture::new(&scores[..self.noises], noises),
            ideal_state: self.normal(10, self.states, &both, 0.5),
            ideal_control: self.normal(11, CONTROLS, x, 0.5),
        }
    }

    fn law<N: Number>(&self, x: &[N]) -> Mixture<N> {
        let scores = self.normal(12, self.components, x, 1.0).mean;
        Mixture::new(&scores, (0..self.components).map(|index| self.normal(20 + index, CONTROLS, x, 0.5)).collect())
    }

    /// A polynomial, which four Gauss-Legendre nodes integrate exactly.
    fn value<N: Number>(&self, x: &[N]) -> N {
        let mut rng = random::stream(self.seed, 30);
        let mut form = || x.iter().fold(x[0].constant(0.3), |sum, &x| sum + x * random::uniform(&mut rng, -1.0, 1.0));
        form().square() + form() * form() + form().powi(4) * 0.05
    }

    fn outlook(&self, x: &[f64], rule: &Rule) -> Outlook {
        let task = Task::trace(self.states, CONTROLS, |x, u| self.densities(x, u)).unwrap();
        let law = Tape::trace(self.states, |_, x| self.law(x).flat());
        let critic = Tape::trace(self.states, |graph, x| graph.gradient(self.value(x), x));
        Lookahead::new(&task, self.components, rule).at(&law, &critic, &[x.to_vec()]).remove(0)
    }

    /// The oracle: `E[ln(s c / (sᴵ cᴵ)) + V(x′)]`, from the densities alone and in plain matrices.
    fn worth(&self, x: &[f64], law: &[(f64, Plain)], rule: &Rule) -> f64 {
        let mut total = 0.0;
        for ((weight, component), (share, node)) in law.iter().flat_map(|it| rule.nodes.iter().map(move |at| (it, at)))
        {
            let u = &component.mean + &component.factor * DVector::from_column_slice(&node[..CONTROLS]);
            let Densities { plant, ideal_state, ideal_control } = self.densities(x, u.as_slice());
            let (plant, by_control) = (Plain::mixture(&plant), ln_sum(law, &u) - Plain::new(&ideal_control).ln(&u));
            for (chance, noise) in &plant {
                let next = &noise.mean + &noise.factor * DVector::from_column_slice(&node[CONTROLS..]);
                let by_state = ln_sum(&plant, &next) - Plain::new(&ideal_state).ln(&next);
                total += weight * share * chance * (by_control + by_state + self.value(next.as_slice()));
            }
        }
        total
    }

    /// Compares every slope of the outlook with its central difference.
    fn check(&self, x: &[f64], rule: &Rule, tolerance: f64) -> Result<(), TestCaseError> {
        let Outlook { costate, law, slopes } = self.outlook(x, rule);
        let agree = |found: f64, worth: &dyn Fn(f64) -> f64| {
            let oracle = (worth(NUDGE) - worth(-NUDGE)) / (2.0 * NUDGE);
            prop_assert!((found - oracle).abs() < tolerance * (1.0 + oracle.abs()), "{found} against {oracle}");
            Ok(())
        };
        for (state, &found) in costate.iter().enumerate() {
            agree(found, &|by| {
                let mut x = x.to_vec();
                x[state] += by;
                self.worth(&x, &Plain::mixture(&self.law(&x)), rule)
            })?;
        }
        for (index, slopes) in slopes.iter().enumerate() {
            let changed = |change: &dyn Fn(&mut (f64, Plain))| {
                let mut law = Plain::mixture(&law);
                change(&mut law[index]);
                let sum: f64 = law.iter().map(|(weight, _)| weight).sum();
                law.iter_mut().for_each(|(weight, _)| *weight /= sum);
                self.worth(x, &law, rule)
            };
            let weight = law.ln_weights[index].exp();
            agree(weight * slopes.level, &|by| changed(&|(weight, _)| *weight *= by.exp()))?;
            for row in 0..CONTROLS {
                agree(weight * slopes.gradient[row], &|by| changed(&|(_, normal)| normal.mean[row] += by))?;
                for column in 0..=row {
                    // Adding δ E D⁻ᵀ to the factor adds 2 δ E to the covariance, whose slope is half the curvature.
                    let entry = |i: usize, j: usize| f64::from((i.max(j), i.min(j)) == (row, column));
                    let direction = DMatrix::from_fn(CONTROLS, CONTROLS, entry);
                    let way = &direction * Plain::new(&law.components[index]).factor.transpose().try_inverse().unwrap();
                    let found = weight * slopes.curvature.dot(&direction);
                    agree(found, &|by| changed(&|(_, normal)| normal.factor += &way * by))?;
                }
            }
        }
        Ok(())
    }
}

/// A normal density in plain matrices, with any square root of its covariance.
struct Plain {
    mean: DVector<f64>,
    factor: DMatrix<f64>,
}

impl Plain {
    fn new(Normal { mean, factor }: &Normal<f64>) -> Self {
        let entry = |row: usize, column: usize| factor[row].get(column).copied().unwrap_or(0.0);
        Self { mean: mean.clone().into(), factor: DMatrix::from_fn(mean.len(), mean.len(), entry) }
    }

    fn mixture(mixture: &Mixture<f64>) -> Vec<(f64, Self)> {
        mixture
            .ln_weights
            .iter()
            .map(|ln_weight| ln_weight.exp())
            .zip(mixture.components.iter().map(Self::new))
            .collect()
    }

    /// The log density, less a constant that cancels.
    fn ln(&self, point: &DVector<f64>) -> f64 {
        let unit = self.factor.clone().try_inverse().unwrap() * (point - &self.mean);
        -0.5 * unit.norm_squared() - self.factor.determinant().abs().ln()
    }
}

fn ln_sum(mixture: &[(f64, Plain)], point: &DVector<f64>) -> f64 {
    mixture.iter().map(|(weight, normal)| weight * normal.ln(point).exp()).sum::<f64>().ln()
}

fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |asked| asked.parse::<u32>().unwrap() * cases / 64 + 1);
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() }
}

#[test]
fn a_normal_law_s_target_and_gradient_match_differences() {
    let inputs = (any::<u64>(), prop::collection::vec(-1.5..1.5, 1..=4), 1..=2_usize);
    let run = TestRunner::new(config(32)).run(&inputs, |(seed, x, noises)| {
        // With exact second moments, and the two noises independent, the identity holds for the rule itself, so only the differences err.
        let [own, plant] = [CONTROLS, x.len()].map(|size| Rule::antithetic(size, size, seed).nodes);
        let pairs = own
            .iter()
            .flat_map(|(a, first)| plant.iter().map(move |(b, second)| (a * b, [&first[..], second].concat())));
        let rule = Rule { nodes: pairs.collect() };
        World { seed, states: x.len(), components: 1, noises }.check(&x, &rule, 1e-6)
    });
    run.unwrap();
}

#[test]
fn a_mixture_s_target_and_gradient_match_differences() {
    let run = TestRunner::new(config(3)).run(&(any::<u64>(), prop::array::uniform2(-1.5..1.5)), |(seed, x)| {
        // The target leaves out the score of the mixture, whose mean is zero only as far as the rule is exact.
        World { seed, states: 2, components: 2, noises: 1 }.check(&x, &Rule::product(&[25, 25, 2, 2]), 2e-3)
    });
    run.unwrap();
}
