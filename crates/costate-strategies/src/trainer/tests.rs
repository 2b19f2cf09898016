//! The sweep against differences.

use costate_autodiff::random::Stream;
use costate_autodiff::{Lanes, Number, Pack, Tape};
use costate_controllers::design::Layout;
use nalgebra::DMatrix;

use super::*;

const LAYOUT: Layout = Layout { errors: 2, controls: 2, references: 0, uncertain: 0, noises: 0 };

struct Coupled((Tape, Tape));

fn step<N: Number>(x: &[N], u: &[N]) -> [N; 3] {
    let cost = x[0].square() - x[1].cos() + 1.0 + u[0].square() + u[1].square();
    [x[0] + (x[0] * x[1].sin() + u[0]) * 0.1, x[1] + (u[1] * (x[0].cos() + 2.0) + x[1].sin()) * 0.1, cost]
}

impl Environment for Coupled {
    fn layout(&self) -> Layout {
        LAYOUT
    }
    fn step_halves(&self) -> &(Tape, Tape) {
        &self.0
    }
    fn discount(&self) -> f64 {
        1.0
    }
    fn rests(&self) -> bool {
        true
    }
    fn sampler(&self) -> Box<dyn Sampler> {
        Box::new(Spread)
    }
}

struct Spread;

fn start(lane: usize) -> [f32; 2] {
    [lane as f32 / 8.0 - 1.0, (lane as f32 * 2.4).sin()]
}

impl Sampler for Spread {
    fn reset(&mut self, runs: &mut Runs, lanes: &[usize], _: f64, _: &mut Stream) {
        lanes.iter().for_each(|&lane| runs.set(lane, start(lane)));
    }
}

/// Without blending or clipping, the sweep is backpropagation through the window, from the critic's costate at its end.
#[test]
fn the_actors_gradient_matches_differences() {
    let tape = Tape::trace(LAYOUT.noise().end, |_, z| {
        let u = [z[2] + z[4], z[3] + z[5]];
        [&step(z, &u)[..], &u].concat()
    });
    let environment = Coupled(tape.split_pullback(LAYOUT.nudge().end));
    let profile =
        Profile { dimensions: 2, horizon: 60, stride: 2, cost: 1.0, noisy: false, uncertain: false, limited: false };
    let law = Tape::trace(2, |_, x| vec![-x[0], -x[1]]);
    let basin =
        Basin { squeeze: DMatrix::identity(2, 2) * 3.0, stretch: DMatrix::identity(2, 2) / 3.0, level: 1.0, law };
    for (style, basin) in [(Style::Regulate, None), (Style::Explore, Some(basin))] {
        let plain = Settings {
            window: 3,
            mix: 1.0,
            law_share: 1.0,
            saturation_penalty: 0.0,
            ..Settings::new(&profile, style, 1.0, 0)
        };
        let settings = Settings { q_u_clip: 1e9, costate_clip: 1e9, ..plain };
        let mut trainer = Trainer::new(&environment, Prior { basin, ..Prior::blank(LAYOUT) }, settings, [0, 0]);
        let mut rng = random::stream(0, 9);
        for network in [&mut trainer.agent.actor.network, &mut trainer.agent.critic.network] {
            network.weights.iter_mut().for_each(|weight| *weight += 0.01 * random::normal(&mut rng) as f32);
        }
        trainer.run_windows(Annealed {
            done: 1.0,
            discount: 1.0,
            exploration_noise: 0.0,
            strictness: 1.0,
            optimism: 1.0,
            hard_starts: &[],
        });

        // The cost of each run, and where it ends, in double precision.
        let runs = |agent: &Agent| {
            let law = agent.law();
            let advance = |[x, y, total]: [f64; 3], _| {
                let [x, y, cost] = step(&[x, y], &law.evaluate(&[x, y]));
                [x, y, total + cost]
            };
            (0..Lanes::<f32>::LANES)
                .map(start)
                .map(|[x, y]| (0..6).fold([x.into(), y.into(), 0.0], advance))
                .collect::<Vec<_>>()
        };
        let (agent, gradient) = (&trainer.agent, trainer.blocks[0].findings().actor_gradient);
        let costates: Vec<_> = runs(agent).iter().map(|end| agent.costate().evaluate(&end[..2])).collect();
        assert!(costates.iter().any(|costate| costate[0].abs() > 0.1), "the critic must count");
        for layer in agent.actor.network.architecture.layers() {
            let length = gradient[layer.weights.clone()].iter().map(|slope| slope * slope).sum::<f32>().sqrt();
            let nudged = |by: f32| {
                let mut agent = agent.clone();
                layer.weights.clone().for_each(|at| agent.actor.network.weights[at] += by * gradient[at] / length);
                runs(&agent).iter().zip(&costates).map(|([x, y, cost], at)| cost + at[0] * x + at[1] * y).sum::<f64>()
            };
            let ratio = (nudged(1e-3) - nudged(-1e-3)) / f64::from(2e-3 * length);
            assert!((ratio - 1.0).abs() < 0.01, "{style:?}: {ratio}");
        }
    }
}
