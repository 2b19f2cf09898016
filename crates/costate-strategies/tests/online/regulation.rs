//! On a linear plant with a quadratic cost, every design must find the Riccati gain.

use costate_autodiff::{Number, random};
use costate_plants::Interval;
use costate_plants::learned::{LearnedModel, Scaling, Training, Transitions};
use costate_strategies::online::model::{Equations, Learned, Model, NoModel, Simulator, Sizes, Taped, Utility};
use costate_strategies::online::{Input, Kind, Learner, Lesson, NetworkSettings, Plan, Schedule, Sense, Settings};

use crate::{LINEAR, Linear, assert_close};

const SIZES: Sizes = Sizes { states: 2, controls: 1, references: 0 };

/// Trains at falling rates, and returns the actor's `K` in `u = −K x`.
fn gain(
    settings: &Settings,
    learner: &mut Learner<f64, impl Model<f64>>,
    plan: &Plan,
    plant: &mut dyn Simulator<f64>,
) -> Vec<f64> {
    for share in [1.0, 0.3, 0.1, 0.03] {
        learner.set_rates(share * settings.actor.network.rate, share * settings.critic.network.rate);
        learner.follow(plan, plant).unwrap();
    }
    learner.actor().network.weights().iter().map(|weight| -weight).collect()
}

#[track_caller]
fn assert_optimal(settings: &Settings, model: impl Model<f64>, schedule: Schedule, plan: &Plan) {
    let found = gain(settings, &mut Learner::new(settings, model, schedule).unwrap(), plan, &mut { LINEAR });
    let errors = [0, 1].map(|index| found[index] / Linear::gain()[index] - 1.0);
    println!("{} under {schedule}: relative errors {errors:?}", settings.critic.kind);
    assert!(errors.iter().all(|error| error.abs() < 0.01));
}

#[test]
fn each_critic_reaches_the_riccati_gain() {
    for kind in Kind::ALL {
        assert_optimal(&Linear::settings(kind), LINEAR, Schedule::Classical, &Linear::plan(kind, 20_000));
    }
}

#[test]
fn dhp_reaches_it_under_each_strategy() {
    for schedule in Schedule::all(Schedule::EPOCH) {
        assert_optimal(&Linear::settings(Kind::Dhp), LINEAR, schedule, &Linear::plan(Kind::Dhp, 5_000));
    }
}

#[test]
fn dhp_and_gdhp_reach_it_with_tanh_networks_too() {
    for kind in [Kind::Dhp, Kind::Gdhp] {
        let mut settings = Linear::settings(kind);
        let inputs = settings.critic.network.inputs.iter().map(|&input| Input { range: 2.0, ..input }).collect();
        settings.critic.network = NetworkSettings { initial: 1.0, ..NetworkSettings::new(inputs, 12, 0.1) };
        assert_optimal(&settings, LINEAR, Schedule::Classical, &Linear::plan(kind, 25_000));
    }
}

#[test]
fn adhdp_needs_no_derivatives() {
    assert_optimal(
        &Linear::settings(Kind::AdHdp),
        NoModel(SIZES),
        Schedule::Classical,
        &Linear::plan(Kind::AdHdp, 20_000),
    );
}

#[test]
fn a_model_may_be_fitted_beforehand_or_while_controlling() {
    let (mut steps, mut rng, mut next) = (Transitions::new(2, 1), random::stream(0, 0), [0.0; 2]);
    for _ in 0..20 {
        let point = [0; 3].map(|_| random::normal(&mut rng));
        { LINEAR }.step(&point, &mut next);
        steps.push(&point[..2], &point[2..], &next);
    }
    let scaling = |count| Scaling::of_ranges(&vec![Interval::new(-1.0, 1.0); count]);
    let fitted = LearnedModel::fit(&steps, &Training::default()).unwrap();
    let untrained = LearnedModel::untrained(scaling(3), scaling(2), &Training::default());
    let utility = Utility::trace(SIZES, |step| step.point.iter().fold(step.utility, |sum, x| sum + x.square() * 0.25));
    let plan = Plan { exploration: vec![0.1], ..Linear::plan(Kind::Dhp, 5_000) };
    for (model, rate) in [(fitted, 0.0), (untrained, 0.5)] {
        let model = Learned::new(&model, &utility, rate).unwrap();
        assert_optimal(&Linear::settings(Kind::Dhp), model, Schedule::Classical, &plan);
    }
}

#[test]
fn a_reward_gives_the_same_law_and_it_exports() {
    let equations = Equations::new(&Linear::problem()).unwrap();
    let reward = Utility::trace(SIZES, |step| step.point.iter().fold(step.utility, |sum, x| sum - x.square() * 0.25));
    let (mut plant, mut settings) = (Taped::new(&equations.with_utility(reward)), Linear::settings(Kind::Gdhp));
    settings.actor.sense = Sense::Reward;
    let mut learner = Learner::new(&settings, plant.clone(), Schedule::Classical).unwrap();
    let found = gain(&settings, &mut learner, &Linear::plan(Kind::Gdhp, 5_000), &mut plant);
    assert_close(&found, &Linear::gain(), 0.01);

    let controller = learner.actor().controller(0, &Linear::problem()).unwrap();
    assert_close(&controller.start().step(&[1.0, -3.0], &[]), &[3.0 * found[1] - found[0]], 1e-6);
    assert_eq!(controller.start().step(&[100.0, 0.0], &[]), [-9.0]);
}

#[test]
fn a_drop_resets_the_plant_but_not_the_clock() {
    let mut learner = Learner::new(&Linear::settings(Kind::AdHdp), NoModel(SIZES), Schedule::Classical).unwrap();
    let plan = Plan { drops: vec![(1, Interval::new(-1.0, 2.5))], ..Plan::new(vec![Lesson::at(&[0.0; 2], 7)], 2) };
    let mut counter = |point: &[f64], next: &mut [f64]| {
        next.fill(point[1] + 1.0);
        0.0
    };
    let mut seen = Vec::new();
    let drops = learner.follow_with(&plan, &mut counter, &mut |_| {}, &mut |step| seen.push(step.state()[0]));
    assert_eq!((drops, learner.count()), (Ok(4.0), 14));
    assert_eq!(seen, [0.0, 1.0, 2.0, 0.0, 1.0, 2.0, 0.0].repeat(2));
}
