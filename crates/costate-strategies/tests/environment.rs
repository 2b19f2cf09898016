//! The trainer on an environment that is written by hand, with no problem and no design.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Number, Tape};
use costate_controllers::design::Layout;
use costate_strategies::trainer::{Environment, Phase, Prior, Profile, Runs, Sampler, Settings, Style, Trainer};

const LAYOUT: Layout = Layout { errors: 1, controls: 1, references: 0, uncertain: 0, noises: 0 };

/// `x′ = x + u`, at a cost of `x² + u²`.
struct Integrator((Tape, Tape));

struct Uniform;

impl Sampler for Uniform {
    fn reset(&mut self, runs: &mut Runs, lanes: &[usize], _: f64, rng: &mut Stream) {
        lanes.iter().for_each(|&lane| runs.set(lane, [random::uniform(rng, -1.0, 1.0) as f32]));
    }
}

impl Environment for Integrator {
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
        Box::new(Uniform)
    }
}

#[test]
fn both_critics_find_the_golden_ratio_from_nothing() {
    let step = Tape::trace(LAYOUT.noise().end, |_, inputs| {
        let (x, u) = (inputs[0], inputs[LAYOUT.asked().start] + inputs[LAYOUT.nudge().start]);
        vec![x + u, x.square() + u.square(), u]
    });
    let integrator = Integrator(step.split_pullback(LAYOUT.nudge().end));
    let profile =
        Profile { dimensions: 1, horizon: 20, stride: 1, cost: 0.2, noisy: false, uncertain: false, limited: false };
    // The value is φ x², and the law −x / φ.
    let golden = (1.0 + 5_f64.sqrt()) / 2.0;
    for style in [Style::Regulate, Style::Explore] {
        let settings = Settings { window: 4, ..Settings::new(&profile, style, 1.0, 0) };
        let mut trainer = Trainer::new(&integrator, Prior::blank(LAYOUT), settings, [0, 0]);
        trainer.train(Phase::first(trainer.settings.updates), None, |_| {});
        for x in [-0.8, 0.5] {
            let [command, costate] = [trainer.agent().law(), trainer.agent().costate()].map(|it| it.evaluate(&[x])[0]);
            assert!((command * golden / -x - 1.0).abs() < 0.01, "{style:?}: {command} at {x}");
            assert!((costate / (2.0 * golden * x) - 1.0).abs() < 0.02, "{style:?}: {costate} at {x}");
        }
    }
}
