//! The Riccati solver on the DAREX collection, and on problems that have no solution.

use costate_critics::riccati::{LinearQuadratic, RiccatiError, spectral_radius};
use nalgebra::DMatrix;
use serde_json::Value;

fn matrix(rows: &Value) -> DMatrix<f64> {
    let rows: Vec<Vec<f64>> = serde_json::from_value(rows.clone()).unwrap();
    DMatrix::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column])
}

#[test]
fn darex_is_solved_or_refused_but_never_wrong() {
    let collection: Value = serde_json::from_str(include_str!("data/darex.json")).unwrap();
    for case in collection["problems"].as_array().unwrap() {
        let (name, exact) = (&case["name"], matrix(&case["X"]));
        let [a, b, q, r] = ["A", "B", "Q", "R"].map(|key| matrix(&case[key]));
        match LinearQuadratic::new(a, b, q, r).solve() {
            Ok(found) => {
                let error = (found.value - &exact).amax() / exact.amax();
                assert!(error < if name == "darex_14" { 1e-6 } else { 1e-8 }, "{name} is {error:e} off");
            }
            Err(why) => assert_eq!(case["is_minimisation"], false, "{name}: {why}"),
        }
    }
}

fn scalar(a: f64, b: f64, q: f64, r: f64) -> LinearQuadratic {
    let [a, b, q, r] = [a, b, q, r].map(|entry| DMatrix::from_element(1, 1, entry));
    LinearQuadratic::new(a, b, q, r)
}

#[test]
fn each_failure_has_its_own_error() {
    assert_eq!(scalar(2.0, 0.0, 1.0, 1.0).solve(), Err(RiccatiError::NotStabilisable));
    assert_eq!(scalar(0.5, 1.0, -10.0, 1.0).solve(), Err(RiccatiError::NoMinimum));
    assert_eq!(scalar(f64::NAN, 1.0, 1.0, 1.0).solve(), Err(RiccatiError::Malformed));
}

#[test]
fn a_mode_that_costs_nothing_is_still_stabilised() {
    // The cheapest stabilising law mirrors the pole from 2 to 1/2.
    assert!((scalar(2.0, 1.0, 0.0, 1.0).solve().unwrap().gain[0] - 1.5).abs() < 1e-9);
}

#[test]
fn a_cross_term_and_a_discount_match_hand_solutions() {
    // With v = u + x the cost x² + v² on x′ = 2x + u is the golden-ratio problem.
    let crossed = LinearQuadratic { n: DMatrix::from_element(1, 1, 1.0), ..scalar(2.0, 1.0, 2.0, 1.0) };
    assert!((crossed.solve().unwrap().gain[0] - 1.618_033_988_75).abs() < 1e-9);
    assert!((scalar(2.0, 1.0, 1.0, 1.0).discounted(0.2).solve().unwrap().value[0] - 5_f64.sqrt()).abs() < 1e-9);
}

#[test]
fn the_spectral_radius_sees_through_a_shear() {
    let sheared = DMatrix::from_row_slice(3, 3, &[0.0, -0.9, 1e6, 0.9, 0.0, 1e6, 0.0, 0.0, 0.5]);
    assert!((spectral_radius(&sheared) - 0.9).abs() < 1e-9);
}
