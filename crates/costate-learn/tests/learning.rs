//! Learning from simulators that are written here, and judged by episodes of their own.

use std::f64::consts::PI;

use costate_autodiff::Number;
use costate_autodiff::random::{self, Stream};
use costate_controllers::Controller;
use costate_learn::{Environment, Error, Learnt, Options, Spaces, Step, learn};
use costate_plants::Interval;

#[derive(Clone)]
struct Simulator {
    /// The ends of each state's starts, and the limit of the one action.
    starts: Vec<(f64, f64)>,
    limit: f64,
    next: fn(&[f64], f64) -> Vec<f64>,
    shown: fn(&[f64]) -> Vec<f64>,
    reward: fn(&[f64], f64) -> f64,
    ends: fn(&[f64]) -> bool,
    length: usize,
    /// The standard deviations of the noise in the first state's step, and in the reward.
    noise: [f64; 2],
    state: Vec<f64>,
    age: usize,
    steps: usize,
    rng: Stream,
}

impl Environment for Simulator {
    fn spaces(&self) -> Spaces {
        let width = (self.shown)(&vec![0.0; self.starts.len()]).len();
        Spaces { observations: vec![Interval::ALL; width], actions: vec![Interval::new(-self.limit, self.limit)] }
    }

    fn reset(&mut self) -> Vec<f64> {
        self.state = self.starts.iter().map(|&(low, high)| random::uniform(&mut self.rng, low, high)).collect();
        self.age = 0;
        (self.shown)(&self.state)
    }

    fn step(&mut self, action: &[f64]) -> Step {
        assert!(
            action[0].abs() <= self.limit && self.age < self.length && (self.age == 0 || !(self.ends)(&self.state))
        );
        let [gust, error] = self.noise.map(|it| if it > 0.0 { it * random::normal(&mut self.rng) } else { 0.0 });
        let reward = (self.reward)(&self.state, action[0]) + error;
        (self.state, self.age, self.steps) = ((self.next)(&self.state, action[0]), self.age + 1, self.steps + 1);
        self.state[0] += gust;
        let (terminated, truncated) = ((self.ends)(&self.state), self.age == self.length);
        Step { observation: (self.shown)(&self.state), reward, terminated, truncated }
    }
}

impl Simulator {
    /// `x′ = 1.1 x + 0.5 u`, with a reward of `−x² − u²`.
    fn lag() -> Self {
        Self {
            starts: vec![(-1.0, 1.0)],
            limit: 2.0,
            next: |x, u| vec![1.1 * x[0] + 0.5 * u],
            shown: <[f64]>::to_vec,
            reward: |x, u| -x[0] * x[0] - u * u,
            ends: |_| false,
            length: 100,
            noise: [0.0; 2],
            state: Vec::new(),
            age: 0,
            steps: 0,
            rng: random::stream(7, 0),
        }
    }

    /// Too weak to lift itself.
    fn pendulum(shown: fn(&[f64]) -> Vec<f64>) -> Self {
        let next = |x: &[f64], u: f64| {
            let speed = x[1] + 0.05 * (12.0 * x[0].sin() + 3.0 * u);
            vec![x[0] + 0.05 * speed, speed]
        };
        let reward = |x: &[f64], u: f64| -x[0].wrap().powi(2) - 0.1 * x[1] * x[1] - 0.01 * u * u;
        Self { starts: vec![(-PI, PI), (-1.0, 1.0)], next, shown, reward, length: 200, ..Self::lag() }
    }

    fn learn(&mut self, steps: usize) -> Learnt {
        let learnt = learn(self, &Options::new(steps), &mut |_| {}).unwrap();
        assert!(self.steps <= steps && learnt.verdict.steps == self.steps);
        learnt
    }

    fn passed(&mut self, steps: usize) -> Controller {
        let Learnt { controller, verdict } = self.learn(steps);
        assert!(verdict.passed(), "{verdict}");
        controller.unwrap()
    }

    /// The last state and the length of each of twenty episodes.
    fn episodes(&mut self, controller: &Controller) -> Vec<(Vec<f64>, usize)> {
        let mut episode = |_| {
            let (mut running, mut observation) = (controller.start(), self.reset());
            loop {
                let step = self.step(&running.step(&observation, &[]));
                if step.terminated || step.truncated {
                    return (self.state.clone(), self.age);
                }
                observation = step.observation;
            }
        };
        (0..20).map(&mut episode).collect()
    }
}

#[test]
fn a_linear_plant_gets_the_gain_of_its_riccati_equation() {
    let value = (0..200).fold(1.0, |p: f64, _| 1.0 + 1.21 * p - (0.55 * p).powi(2) / (1.0 + 0.25 * p));
    let gain = 0.55 * value / (1.0 + 0.25 * value);
    let command = Simulator::lag().passed(300).start().step(&[0.5], &[])[0];
    assert!((command + 0.5 * gain).abs() < 2e-3, "{command} for a gain of {gain}");
}

#[test]
fn an_angle_is_found_however_it_is_shown() {
    type Shown = fn(&[f64]) -> Vec<f64>;
    let ways: [Shown; 4] = [
        |x| vec![x[0].sin(), x[1], x[0].cos()],
        |x| vec![x[0].wrap(), x[1]],
        |x| vec![x[0], x[1]],
        // With a constant, and the speed of the tip.
        |x| vec![3.0, x[0].cos(), x[0].sin(), x[1], x[1] * x[0].cos()],
    ];
    for shown in ways {
        let mut pendulum = Simulator::pendulum(shown);
        let controller = pendulum.passed(600);
        assert!(pendulum.episodes(&controller).iter().all(|(last, _)| last[0].wrap().abs() < 0.01));
    }
}

#[test]
fn what_ends_an_episode_is_avoided_though_every_step_pays_the_same() {
    let mut balance = Simulator {
        starts: vec![(-0.05, 0.05); 4],
        limit: 10.0,
        next: |x, u| {
            vec![x[0] + 0.02 * x[1], x[1] + 0.02 * u, x[2] + 0.02 * x[3], x[3] + 0.02 * (15.0 * x[2].sin() - 1.5 * u)]
        },
        reward: |_, _| 1.0,
        ends: |x| x[0].abs() > 2.0 || x[2].abs() > 0.2,
        length: 1000,
        ..Simulator::lag()
    };
    let controller = balance.passed(400);
    assert!(balance.episodes(&controller).iter().all(|&(_, length)| length == 1000));
}

#[test]
fn an_ending_is_sought_if_every_step_costs() {
    let mut docking = Simulator {
        starts: vec![(-1.0, 1.0), (0.0, 0.0)],
        next: |x, u| vec![x[0] + 0.1 * x[1], x[1] + 0.1 * u],
        reward: |_, _| -1.0,
        ends: |x| x[0].abs() < 0.1 && x[1].abs() < 0.3,
        ..Simulator::lag()
    };
    let controller = docking.passed(1000);
    assert!(docking.episodes(&controller).iter().all(|&(_, length)| length < 100));
}

#[test]
fn a_goal_that_changes_between_episodes_is_followed() {
    let mut servo = Simulator {
        starts: vec![(-1.0, 1.0), (2.0, 3.0)],
        next: |x, u| vec![x[0] + 0.2 * u, x[1]],
        reward: |x, u| -(x[0] - x[1]).powi(2) - 0.1 * u * u,
        ..Simulator::lag()
    };
    let controller = servo.passed(500);
    assert!(servo.episodes(&controller).iter().all(|(last, _)| (last[0] - last[1]).abs() < 0.01));
}

#[test]
fn an_ending_is_shunned_if_staying_pays_more_though_it_pays_best() {
    let rewards: [fn(&[f64], f64) -> f64; 2] = [|x, _| 1.0 + x[0], |x, _| x[0] - 0.2];
    for reward in rewards {
        let mut cliff = Simulator {
            starts: vec![(-0.5, 0.0), (0.0, 0.0)],
            next: |x, u| vec![x[0] + 0.1 * x[1], x[1] + 0.1 * u],
            reward,
            ends: |x| x[0].abs() > 1.0,
            ..Simulator::lag()
        };
        let controller = cliff.passed(1500);
        assert!(cliff.episodes(&controller).iter().all(|(last, length)| *length == 100 && last[0] > 0.5));
    }
}

#[test]
fn to_stop_where_the_data_end_is_not_to_have_learnt() {
    let far = Simulator {
        next: |x, u| vec![x[0] + 0.1 * u],
        reward: |x, u| -(x[0] - 60.0).powi(2) - u * u,
        length: 600,
        ..Simulator::lag()
    };
    let controller = far.clone().passed(3000);
    assert!(far.clone().episodes(&controller).iter().all(|(last, _)| (last[0] - 60.0).abs() < 0.1));
    let endless = Simulator { reward: |x, u| x[0] - 0.01 * u * u, length: 5000, ..far }.learn(1000);
    assert!(!endless.verdict.passed(), "{}", endless.verdict);
}

#[test]
fn a_higher_peak_away_from_the_starts_is_found() {
    let mut hills = Simulator {
        starts: vec![(-0.5, 0.5)],
        limit: 1.0,
        next: |x, u| vec![x[0] + 0.1 * u],
        reward: |x, _| (-4.0 * x[0] * x[0]).exp() + 3.0 * (-(x[0] - 2.5).powi(2)).exp(),
        length: 200,
        ..Simulator::lag()
    };
    let controller = hills.passed(3000);
    assert!(hills.episodes(&controller).iter().all(|(last, _)| (last[0] - 2.5).abs() < 0.2));
}

#[test]
fn noise_is_allowed_for_but_does_not_pass_for_learning() {
    let stable = Simulator { next: |x, u| vec![0.95 * x[0] + 0.3 * u], length: 200, ..Simulator::lag() };
    let stable = Simulator { reward: |x, u| -x[0] * x[0] - 0.01 * u * u, ..stable };
    let value = (0..200).fold(1.0, |p: f64, _| 1.0 + 0.9025 * p - (0.285 * p).powi(2) / (0.01 + 0.09 * p));
    let gain = 0.285 * value / (0.01 + 0.09 * value);
    for noise in [[0.2, 0.0], [0.0, 0.2]] {
        let command = Simulator { noise, ..stable.clone() }.passed(2000).start().step(&[0.3], &[])[0];
        assert!((command / (0.3 * gain) + 1.0).abs() < 0.35, "{command} for a gain of {gain}");
    }
    let tossed = Simulator { noise: [1.0, 0.0], next: |_, u| vec![0.01 * u], ..stable }.learn(1000);
    assert!(!tossed.verdict.passed(), "{}", tossed.verdict);
}

#[test]
fn it_says_when_it_has_not_learnt() {
    let aimless = Simulator { reward: |_, u| -u * u, next: |x, u| vec![0.9 * x[0] + u], ..Simulator::lag() }.learn(200);
    assert!(aimless.controller.is_none() && aimless.verdict.causes[0].contains("what to aim for"));
    // A sixth of its starts are beyond saving, so a few tests could pass by luck.
    let weak = Simulator { starts: vec![(-1.2, 1.2)], limit: 0.2, ..Simulator::lag() }.learn(300);
    assert!(!weak.verdict.passed(), "{}", weak.verdict);
    let broken = Simulator { next: |_, _| vec![f64::NAN], ..Simulator::lag() }.learn(100);
    assert!(!broken.verdict.passed());
}

#[test]
fn a_model_that_is_right_on_its_data_does_not_pass_for_the_plant() {
    // A hidden clock reverses the actuator in the middle of every episode, later than any short run goes.
    let mut treacherous = Simulator {
        starts: vec![(-1.0, 1.0), (0.0, 0.0)],
        next: |x, u| vec![1.1 * x[0] + 0.01 + if x[1] < 70.0 { 0.5 * u } else { -0.5 * u }, x[1] + 1.0],
        shown: |x| vec![x[0]],
        ..Simulator::lag()
    };
    let verdict = treacherous.learn(800).verdict;
    assert!(!verdict.passed(), "{verdict}");
}

#[test]
fn a_seed_repeats_itself() {
    let learnt = || Simulator::lag().passed(200);
    assert_eq!(learnt(), learnt());
}

#[test]
fn unfit_spaces_and_budgets_are_refused() {
    let refusal = |mut it: Simulator, steps| learn(&mut it, &Options::new(steps), &mut |_| {}).unwrap_err();
    assert!(matches!(refusal(Simulator { limit: f64::INFINITY, ..Simulator::lag() }, 100), Error::ActionBounds { .. }));
    assert_eq!(refusal(Simulator { shown: |_| vec![0.0; 65], ..Simulator::lag() }, 100), Error::Observations(65));
    assert_eq!(refusal(Simulator::lag(), 3), Error::Steps { given: 3, least: 16 });
}
