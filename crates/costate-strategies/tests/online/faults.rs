//! Settings that cannot work, and learning that goes wrong.

use costate_autodiff::{Cohort, Pack};
use costate_strategies::online::model::{Equations, Model, NoModel};
use costate_strategies::online::{
    Cause, Input, Kind, Learner, Lesson, Plan, PlanError, Schedule, Settings, SetupError,
};

use crate::{LINEAR, Linear, weights};

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    type Spoil = fn(&mut Settings);
    let faults: [(Spoil, &str); 9] = [
        (|settings| settings.actor.network.rate = f64::NAN, "rate is NaN"),
        (|settings| settings.critic.discount = 1.5, "discount is 1.5"),
        (|settings| settings.critic.network.hidden = vec![0], "a layer's size is 0"),
        (|settings| settings.actor.gains.push(1.0), "2 gains"),
        (|settings| settings.actor.network.inputs[0].range = 0.0, "range is 0"),
        (|settings| settings.actor.network.inputs.push(Input::state(2, 1.0)), "State(2), but there are only 2"),
        (|settings| settings.actor.network.inputs.push(Input::state(1, 1.0)), "State(1) twice"),
        (|settings| settings.actor.network.inputs.push(Input::control(0, 1.0)), "cannot see the controls"),
        (|settings| settings.critic.kind = Kind::AdDhp, "must see every control"),
    ];
    for (spoil, words) in faults {
        let mut settings = Linear::settings(Kind::Dhp);
        spoil(&mut settings);
        let message = Learner::<f64, _>::new(&settings, LINEAR, Schedule::Classical).err().unwrap().to_string();
        assert!(message.contains(words), "{message}");
    }
    let blind = Learner::<f64, _>::new(
        &Linear::settings(Kind::Hdp),
        NoModel(Model::<f64>::sizes(&LINEAR)),
        Schedule::Classical,
    );
    assert_eq!(blind.err(), Some(SetupError::NeedsModel(Kind::Hdp)));

    let mut delayed = Linear::problem();
    delayed.controls[0].delay = 2;
    assert!(matches!(Equations::new(&delayed), Err(SetupError::Unsupported(_))));
}

fn outcome(settings: &Settings, plan: &Plan) -> Result<f64, PlanError> {
    Learner::new(settings, LINEAR, Schedule::Classical).unwrap().follow(plan, &mut { LINEAR })
}

#[test]
fn divergence_is_reported_with_its_cause() {
    let cause = |settings: &Settings, plan| match outcome(settings, &plan) {
        Err(PlanError::Diverged(divergence)) => divergence.cause,
        other => panic!("{other:?}"),
    };
    let mut settings = Linear::settings(Kind::Dhp);
    assert!(matches!(outcome(&settings, &Plan::new(vec![Lesson::at(&[1.0], 5)], 1)), Err(PlanError::Setup(_))));
    let uncontrolled = Plan { learning: false, ..Plan::new(vec![Lesson::at(&[1.0; 2], 1000)], 1) };
    assert!(matches!(cause(&settings, uncontrolled), Cause::Runaway { state: 0, value: 100.0..110.0 }));
    (settings.actor.network.rate, settings.critic.network.rate) = (0.0, 50.0);
    assert_eq!(cause(&settings, Linear::plan(Kind::Dhp, 1000)), Cause::Critic);
}

#[test]
fn a_broken_measurement_spoils_nothing() {
    let mut learner = Learner::new(&Linear::settings(Kind::Gdhp), LINEAR, Schedule::Classical).unwrap();
    let before = weights(&learner);
    for (next, utility) in [([f64::NAN, 0.0], 1.0), ([0.0; 2], f64::INFINITY)] {
        learner.act(&[0.5; 2], &[]).unwrap();
        assert!(learner.learn(&next, &[], utility).is_err() && learner.act(&[0.5; 2], &[]).is_err());
        assert_eq!(weights(&learner), before);
        learner.resume();
    }
    assert!(learner.act(&[0.5; 2], &[]).is_ok());
}

#[test]
fn one_lost_trial_leaves_the_others() {
    let mut study = Learner::<Cohort<3>, _>::new(&Linear::settings(Kind::Dhp), LINEAR, Schedule::Classical).unwrap();
    let state = Cohort::from_fn(|lane| if lane == 40 { 1e6 } else { 0.5 });
    study.act(&[state; 2], &[]).unwrap();
    assert_eq!((0..48).filter(|&lane| study.divergence(lane).is_some()).collect::<Vec<_>>(), [40]);
}
