//! The forward model, learned from recorded steps.

use costate_autodiff::Number;
use costate_fpd::{Densities, Error, ForwardModel, Mixture, NoiseModel, Normal, Settings, Task, train_task};
use costate_plants::learned::{LearnError, Training, Transitions};
use costate_strategies::automatic::Options;
use serde_json::Value::Null;

use crate::reference::*;

#[test]
fn a_design_from_data_alone_is_nearly_optimal_on_the_true_plant() {
    let (problem, answer) = case("linear_3x2");
    let plant = linear(problem, &Null);
    let task = plant.task().unwrap();
    let steps = record(&task, [3, 2], 2_000, 2.0, 0);
    let fit = |noise| ForwardModel::fit(&steps, &Training::default(), &noise).unwrap();
    let (model, covariance) = (fit(NoiseModel::Full), |model: &ForwardModel| {
        model.density(&[0.0; 3], &[0.0; 2]).likeliest().covariance_matrix()
    });
    assert!(matrix_error(&covariance(&model), &problem["noise_cov"]) < 0.08);
    assert_eq!(covariance(&fit(NoiseModel::Diagonal))[(0, 1)], 0.0);

    let pinned = model.clone().resting_at(&[1.0; 3], &[2.0; 2]);
    assert!(error(&pinned.mean().next(&[1.0; 3], &[2.0; 2]), &[1.0; 3]) < 1e-12);

    let learned = task.with_plant(|x, u| model.density(x, u)).unwrap();
    let law = learned_law(&learn(&learned, scattered(16, 3, 2.0, 0), &Settings::default()).unwrap(), 3);
    assert!(plant.evaluate(law).unwrap().constant - rate(&answer["optimal"]) < 0.01);
}

#[test]
fn noise_that_depends_on_state_and_control_is_learned_and_pays() {
    let (problem, answer) = case("nonlinear_noise");
    let design = nonlinear(problem, 1);
    let (task, training) =
        (Task::new(&design).unwrap(), Training { hidden: vec![12], steps: 1_500, ..Training::default() });
    let model =
        ForwardModel::fit(&record(&task, [1, 1], 20_000, 2.0, 0), &training, &NoiseModel::Varying(training.clone()));
    let learned = task.with_plant(|x, u| model.unwrap().density(x, u)).unwrap();
    let controller = train_task(&design, &learned, &Options { seed: 0, effort: 0.2 }, &mut |_| {}).unwrap().controller;
    let found = grid_rate(problem, |x| controller_components(&controller, &[x]));
    // A design that takes the noise to be constant is 0.43 above the optimum.
    assert!(found - rate(&answer["best_gaussian"]) < 0.05, "{found}");
}

/// `x′ = 0.9 x + u`, with a small noise that is one time in five a large kick.
fn kicked() -> Task {
    let task = Task::trace(1, 1, |x, u| {
        let normal = |mean, std: f64| Normal::independent(&[mean], &[x[0].constant(std)]);
        let (next, zero) = (x[0] * 0.9 + u[0], x[0].constant(0.0));
        let plant = Mixture::new(&[zero + 4_f64.ln(), zero], vec![normal(next, 0.1), normal(next + 1.0, 0.3)]);
        Densities { plant, ideal_state: normal(zero, 0.5), ideal_control: normal(zero, 1.0) }
    });
    task.unwrap()
}

#[test]
fn a_mixture_of_noises_is_recovered_and_the_controller_leans_against_its_mean() {
    let steps = record(&kicked(), [1, 1], 2_000, 2.0, 0);
    let model = ForwardModel::fit(&steps, &Training::default(), &NoiseModel::Mixture(2)).unwrap();
    let mut found = components(&model.density(&[0.0], &[0.0]));
    found.sort_by(|a, b| b[0].total_cmp(&a[0]));
    assert!(error(found.as_flattened(), &[0.8, 0.0, 0.1, 0.2, 1.0, 0.3]) < 0.04, "{found:?}");

    // On a linear plant only the noise's mean moves the controller, so the closed form is an oracle.
    let [a, b] = [0.9, 1.0].map(|entry| nalgebra::DMatrix::from_element(1, 1, entry));
    let densities = [(0.2, 0.1), (0.0, 0.5), (0.0, 1.0)].map(|(mean, std)| Normal::independent(&[mean], &[std]));
    let exact = costate_fpd::LinearGaussian::new(a, b, densities).unwrap().solve().unwrap().law;
    let law = learned_law(&learn(&kicked(), scattered(8, 1, 2.0, 0), &Settings::default()).unwrap(), 1);
    assert!(error(&[law.gain[0], law.density.mean[0]], &[exact.gain[0], exact.density.mean[0]]) < 1e-6);
}

#[test]
fn data_without_excitation_or_without_noise_are_refused() {
    let fit = |control: fn(&[f64]) -> f64, noise: f64| {
        let mut steps = Transitions::new(1, 1);
        for point in scattered(100, 3, 1.0, 0) {
            steps.push(&point[..1], &[control(&point)], &[point[0] + control(&point) + noise * point[2]]);
        }
        ForwardModel::fit(&steps, &Training::default(), &NoiseModel::Full)
    };
    assert_eq!(fit(|point| -0.5 * point[0], 0.1), Err(Error::Learn(LearnError::ControlNotExcited(0))));
    assert!(fit(|point| point[1], 0.0).unwrap_err().to_string().contains("residuals is not symmetric and positive"));
    assert!(fit(|point| point[1], 0.1).is_ok());
}
