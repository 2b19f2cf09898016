//! Each term of each update. Benchmarks cannot show these: the learners do about as well with one left out.

use std::num::NonZeroU64;

use costate_autodiff::{Cohort, Pack, random};
use costate_critics::OnlineNetwork;
use costate_plants::chapter::Narendra;
use costate_strategies::online::model::{Compiled, Simulator};
use costate_strategies::online::{
    ActorSettings, CriticSettings, Input, Judge, Kind, Learner, Moves, NetworkSettings, Schedule, Sense, Settings,
    Strategy,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{LINEAR, Linear, assert_close, differences, dot, weights};

const PLANT: Compiled<Narendra, 3, 2, 2> = Compiled(Narendra);
const DISCOUNT: f64 = 0.9;
const RATES: [f64; 2] = [0.01, 0.02];
const VALUE_WEIGHT: f64 = 0.7;
/// The places in a point of the states and controls that the critic sees.
const SEEN: [usize; 4] = [2, 0, 4, 3];

/// Networks that see different states, out of order, with unequal scales. The weights keep the sums below two, where
/// the slope that the dual networks take for tanh is within 10⁻⁷ of that of its approximant.
fn settings(kind: Kind, seed: u64) -> Settings {
    let network = |inputs, hidden: &[usize], rate| NetworkSettings {
        hidden: hidden.to_vec(),
        initial: 0.4,
        products: seed % 2 == 1,
        ..NetworkSettings::new(inputs, 1, rate)
    };
    let actor = network(vec![Input::state(1, 1.6), Input::reference(0, 2.0), Input::state(0, 1.2)], &[4], RATES[0]);
    let mut inputs = vec![Input::state(2, 4.0), Input::reference(1, 1.5), Input::state(0, 3.0)];
    if kind.is_action_dependent() {
        inputs.extend([Input::control(1, 1.1), Input::control(0, 1.3)]);
    }
    let critic = CriticSettings {
        kind,
        network: network(inputs, &[3, 2], RATES[1]),
        discount: DISCOUNT,
        value_weight: VALUE_WEIGHT,
    };
    Settings { seed, ..Settings::new(ActorSettings::bounded(actor, &[0.8, 0.5]), critic) }
}

/// The point with the controls of this actor.
fn under(actor: &OnlineNetwork<f64>, point: &[f64]) -> Vec<f64> {
    [&point[..3], &actor.evaluate(0, point), &point[5..]].concat()
}

fn with_weights(network: &OnlineNetwork<f64>, weights: &[f64]) -> OnlineNetwork<f64> {
    let mut network = network.clone();
    network.weights_mut().copy_from_slice(weights);
    network
}

fn check_one_step(kind: Kind, seed: u64) {
    let mut rng = random::stream(seed, 99);
    let mut draw = |count| (0..count).map(|_| random::uniform(&mut rng, -1.0, 1.0)).collect::<Vec<_>>();
    let (start, later_reference, noise) = (draw(7), draw(2), draw(2));
    let mut learner = Learner::new(&settings(kind, seed), PLANT, Schedule::Classical).unwrap();
    let (actor, critic) = (learner.actor().network.clone(), learner.critic().network.clone());
    let step = |point: &[f64]| {
        let mut next = [0.0; 3];
        let utility = { PLANT }.step(point, &mut next);
        (utility, under(&actor, &[&next[..], &[0.0; 2], &later_reference].concat()))
    };

    learner.act(&start[..3], &start[5..]).unwrap();
    if kind.is_action_dependent() {
        learner.applied().iter_mut().zip(noise).for_each(|(control, noise)| *control += 0.2 * noise);
    }
    let point = [&start[..3], learner.applied(), &start[5..]].concat();
    let (utility, next) = step(&point);
    learner.learn(&next[..3], &later_reference, utility).unwrap();

    let (value, seen) = (usize::from(kind.has_value()), &SEEN[..if kind.is_action_dependent() { 4 } else { 2 }]);
    let pick = |point: &[f64]| seen.iter().map(|&place| point[place]).collect::<Vec<_>>();
    // What the critic says a point is worth, with any costates held at their values at `base`.
    let worth = |base: &[f64], point: &[f64]| match kind.has_costates() {
        true => dot(&critic.evaluate(0, base)[value..], &pick(point)),
        false => critic.evaluate(0, point)[0],
    };
    let phi = |point: &[f64]| step(point).0 + DISCOUNT * worth(&next, &step(point).1);

    let mut target = vec![utility + DISCOUNT * critic.evaluate(0, &next)[0]; value];
    if kind.has_costates() {
        let closed = |point: &[f64]| if kind.is_action_dependent() { phi(point) } else { phi(&under(&actor, point)) };
        target.extend(pick(&differences(&point, closed)));
    }
    assert_close(&learner.assessment().target, &target, 1e-6);

    let for_actor = differences(actor.weights(), |weights| {
        let moved = under(&with_weights(&actor, weights), &point);
        if kind.is_action_dependent() { worth(&under(&actor, &point), &moved) } else { phi(&moved) }
    });
    let for_critic = differences(critic.weights(), |weights| {
        let errors = with_weights(&critic, weights).evaluate(0, &point).into_iter().zip(&target).enumerate();
        errors
            .map(|(at, (found, wanted))| (found - wanted).powi(2) * if at < value { VALUE_WEIGHT } else { 1.0 } / 2.0)
            .sum()
    });
    let descent = |old: &OnlineNetwork<f64>, new: &OnlineNetwork<f64>| {
        old.weights().iter().zip(new.weights()).map(|(before, after)| (before - after) / old.rate).collect::<Vec<_>>()
    };
    assert_close(&descent(&actor, &learner.actor().network), &for_actor, 1e-6);
    assert_close(&descent(&critic, &learner.critic().network), &for_critic, 1e-6);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn every_critics_target_and_both_updates_match_differences(kind in prop::sample::select(&Kind::ALL), seed: u64) {
        check_one_step(kind, seed);
    }
}

fn trained(settings: &Settings, strategy: impl Strategy, runs: usize) -> Vec<f64> {
    let mut learner = Learner::new(settings, LINEAR, strategy).unwrap();
    learner.follow(&Linear::plan(settings.critic.kind, runs), &mut { LINEAR }).unwrap();
    weights(&learner)
}

fn with_momentum(kind: Kind) -> Settings {
    let mut settings = Linear::settings(kind);
    settings.actor.network =
        NetworkSettings { momentum: 0.3, ..NetworkSettings::new(Input::states(&[1.0; 2]), 3, 0.05) };
    settings
}

#[test]
fn with_an_epoch_of_one_the_shadows_are_classical() {
    for settings in Kind::ALL.map(with_momentum) {
        let classical = trained(&settings, Schedule::Classical, 100);
        assert_eq!(trained(&settings, Schedule::ShadowCriticA(NonZeroU64::MIN), 100), classical);
        assert_eq!(trained(&settings, Schedule::ShadowController(NonZeroU64::MIN), 100), classical);
    }
}

#[test]
fn with_a_longer_epoch_all_five_differ() {
    let results = Schedule::all(Schedule::EPOCH).map(|schedule| trained(&with_momentum(Kind::Dhp), schedule, 100));
    assert!((0..5).all(|index| !results[..index].contains(&results[index])));
}

#[test]
fn a_closure_is_a_strategy() {
    let own = |moves: &mut dyn Moves| {
        if moves.count() % 10 < 5 {
            moves.train_critic()
        } else {
            moves.train_actor()
        }
        // Looking again changes nothing.
        moves.assess(Judge::Frozen);
    };
    let settings = with_momentum(Kind::Gdhp);
    assert_eq!(trained(&settings, own, 50), trained(&settings, Schedule::FlipFlop(Schedule::EPOCH), 50));
}

#[test]
fn a_trial_is_the_same_alone_and_in_any_lane() {
    let settings = with_momentum(Kind::AdGdhp);
    let mut study = Learner::<Cohort<3>, _>::new(&settings, LINEAR, Schedule::Classical).unwrap();
    study.follow(&Linear::plan(Kind::AdGdhp, 100), &mut { LINEAR }).unwrap();
    for lane in [0, 21, 47] {
        let packs = study.actor().network.weights().iter().chain(study.critic().network.weights());
        let alone = trained(&Settings { first_trial: lane as u64, ..settings.clone() }, Schedule::Classical, 100);
        assert_close(&packs.map(|pack| pack.lane(lane)).collect::<Vec<_>>(), &alone, 1e-4);
    }
}

/// The changes of the weights over the first steps from one state.
fn changes(settings: &Settings) -> [Vec<f64>; 2] {
    let mut learner = Learner::new(settings, PLANT, Schedule::Classical).unwrap();
    [0, 1].map(|_| {
        let before = weights(&learner);
        learner.act(&[0.3, -0.5, 0.2], &[0.4, 0.1]).unwrap();
        learner.learn(&[0.1, 0.6, -0.2], &[0.4, 0.1], 0.3).unwrap();
        weights(&learner).iter().zip(before).map(|(after, before)| after - before).collect()
    })
}

#[test]
fn momentum_adds_a_share_of_the_last_change() {
    let mut settings = settings(Kind::Dhp, 0);
    let [first, second] = changes(&settings);
    (settings.actor.network.momentum, settings.critic.network.momentum) = (0.25, 0.25);
    let expected: Vec<_> = first.iter().zip(second).map(|(first, second)| second + 0.25 * first).collect();
    assert_close(&changes(&settings)[1], &expected, 1e-9);
}

#[test]
fn a_reward_is_climbed() {
    let mut settings = settings(Kind::Dhp, 0);
    // The 26 weights of the actor come first.
    let descent: Vec<_> = changes(&settings)[0][..26].iter().map(|change| -change).collect();
    settings.actor.sense = Sense::Reward;
    assert_close(&changes(&settings)[0][..26], &descent, 1e-9);
}

#[test]
fn the_slope_offset_changes_only_the_steps_of_hidden_units() {
    let mut settings = settings(Kind::Dhp, 0);
    settings.actor.network.initial = 1e-3;
    let mut expected = changes(&settings)[0].clone();
    // So near zero each slope is one, and the actor's first 16 weights lead to hidden units.
    expected[..16].iter_mut().for_each(|change| *change *= 1.5);
    settings.actor.network.slope_offset = 0.5;
    let found = &changes(&settings)[0];
    assert_close(&found[..16], &expected[..16], 1e-4);
    assert_eq!(found[16..], expected[16..]);
}
