//! The linear-Gaussian closed form, and the rules for expectations.

use costate_fpd::{Error, LinearGaussian, LinearLaw, Normal, Rule};
use nalgebra::{DMatrix, DVector};

use crate::reference::{LINEAR, case, closed_form_errors, error, linear, numbers, rate};

#[test]
fn the_closed_form_gives_every_reference_answer() {
    for name in LINEAR {
        let errors = closed_form_errors(name);
        assert!(errors.iter().all(|&error| error < 1e-9), "{name}: {errors:?}");
    }
}

#[test]
fn a_long_horizon_with_set_points_tends_to_the_endless_one() {
    let (problem, answer) = case("linear_3x2");
    let (stages, exact) = (linear(problem, &problem["set_point"]).solve_horizon(60).unwrap(), &answer["set_point"]);
    assert!(error(stages[0].slope.as_slice(), &numbers(&exact["p"])) < 1e-9);
    assert!(error(&stages[0].law.density.mean, &numbers(&exact["c0"])) < 1e-9);
    assert!(error(&[stages[0].constant - stages[1].constant], &[rate(exact)]) < 1e-9);
}

#[test]
fn each_fault_has_its_own_error() {
    let indefinite = DMatrix::from_row_slice(2, 2, &[1.0, 2.0, 2.0, 1.0]);
    let message = Normal::new(&DVector::zeros(2), &indefinite, "the noise").unwrap_err().to_string();
    assert_eq!(message, "the noise is not symmetric and positive definite");

    let (scalar, spread) = (|x| DMatrix::from_element(1, 1, x), |std| Normal::independent(&[0.0], &[std]));
    let plant = |b, noise| LinearGaussian::new(scalar(2.0), scalar(b), [noise, 1.0, 1.0].map(spread));
    assert_eq!(plant(1.0, 0.0), Err(Error::NotPositiveDefinite("the covariance of the noise".into())));
    assert!(plant(0.0, 1.0).unwrap().solve().unwrap_err().to_string().contains("no control reaches"));
    let weak = LinearLaw { gain: scalar(-0.5), density: spread(1.0) };
    assert_eq!(plant(1.0, 1.0).unwrap().evaluate(weak), Err(Error::Unstable));
}

#[test]
fn both_kinds_of_rule_have_a_standard_normal_s_moments() {
    for (dimensions, count) in [(2, 49), (3, 125), (4, 32), (9, 72)] {
        let rule = Rule::new(dimensions, 7);
        let mean = |f: &dyn Fn(&[f64]) -> f64| rule.nodes.iter().map(|(weight, x)| weight * f(x)).sum::<f64>();
        assert_eq!(rule.nodes.len(), count);
        for (i, j) in (0..dimensions).flat_map(|i| (0..dimensions).map(move |j| (i, j))) {
            assert!((mean(&|x| 1.0 + x[i] + x[i] * x[j] + x[i] * x[j] * x[0]) - 1.0 - f64::from(i == j)).abs() < 1e-12);
        }
    }
    assert_eq!(Rule::new(5, 1), Rule::new(5, 1));
    assert_ne!(Rule::new(5, 1), Rule::new(5, 2));
}
