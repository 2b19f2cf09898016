//! The window critics, with weights that are not zero, against differences of their own estimates.

use costate_autodiff::{Architecture, Lanes, Network, Number, Pack, random};
use costate_critics::window::{CostateCritic, Errors, Units, ValueCritic, WindowCritic};

type Batch = Lanes<f32>;

const SAMPLES: usize = 3;
/// The features of `(x, y)` are `x`, `sin y` and `x y`.
const UNITS: Units<'static> =
    Units { links: &[(0, 0), (1, 1), (2, 0), (2, 1)], lengths: &[0.5, 2.0], value: 3.0, huber: 1e9 };

fn network(outputs: usize) -> Network<f32> {
    Network::random(Architecture::with_linear_path(&[3, 8, 8, outputs]), &[(1.0, 0.5); 3], &mut random::stream(0, 0))
}

fn draws(stream: u64) -> Vec<[Batch; 2]> {
    let mut rng = random::stream(0, stream);
    (0..SAMPLES).map(|_| [(); 2].map(|()| Lanes::from_fn(|_| random::uniform(&mut rng, -1.0, 1.0)))).collect()
}

fn slopes([x, y]: [Batch; 2]) -> [Batch; 4] {
    [Lanes::splat(1.0), y.cos(), y, x]
}

/// A critic that has seen the states, with its value and its costate at each.
fn consulted<C: WindowCritic>(network: &Network<f32>, states: &[[Batch; 2]]) -> (C, Vec<(Batch, [Batch; 2])>) {
    let mut critic = C::new(network, SAMPLES, true);
    for (sample, &[x, y]) in states.iter().enumerate() {
        critic.frames_mut().feed(1 + sample, &[x, y.sin(), x * y]);
    }
    critic.evaluate(network);
    let estimate = |(sample, &state): (usize, &[Batch; 2])| {
        let mut costate = [Batch::default(); 2];
        (critic.estimate(UNITS, sample, &slopes(state), &mut costate), costate)
    };
    let estimates = states.iter().enumerate().map(estimate).collect();
    (critic, estimates)
}

/// Half the squared errors in the critic's units are its loss, if the length of the targets is given as zero.
fn gradient_matches<C: WindowCritic>(network: &Network<f32>) {
    let (states, targets) = (draws(1), draws(2));
    let loss = |network: &Network<f32>| {
        let squares = consulted::<C>(network, &states).1.into_iter().zip(&targets).map(|((value, costate), target)| {
            let slope = |at: usize| ((costate[at] - target[at]) * (UNITS.lengths[at] / UNITS.value)).square();
            (slope(0) + slope(1) + (value / UNITS.value).square()).sum()
        });
        squares.sum::<f64>() / 2.0
    };
    let (mut critic, estimates) = consulted::<C>(network, &states);
    for (sample, (value, estimate)) in estimates.iter().enumerate() {
        let errors =
            Errors { estimate, target: &targets[sample], length: Batch::default(), value: *value / UNITS.value };
        critic.correct(UNITS, sample, &slopes(states[sample]), errors);
    }
    critic.gather(network);

    let gradient = &critic.frames().gradient;
    for layer in network.architecture.layers() {
        let length = gradient[layer.weights.clone()].iter().map(|slope| slope * slope).sum::<f32>().sqrt();
        let nudged = |by: f32| {
            let mut network = network.clone();
            layer.weights.clone().for_each(|at| network.weights[at] += by * gradient[at] / length);
            loss(&network)
        };
        // Single precision leaves such a difference about three digits.
        let ratio = (nudged(3e-3) - nudged(-3e-3)) / f64::from(6e-3 * length);
        assert!((ratio - 1.0).abs() < 0.01, "{ratio}");
    }
}

#[test]
fn the_costate_critics_gradient_matches_differences() {
    gradient_matches::<CostateCritic>(&network(2));
}

#[test]
fn the_value_critics_gradient_matches_differences() {
    gradient_matches::<ValueCritic>(&network(1));
}

#[test]
fn the_value_critics_costate_matches_differences_of_its_value() {
    let (network, states) = (network(1), draws(1));
    let costate = consulted::<ValueCritic>(&network, &states).1[0].1;
    for state in 0..2 {
        let [above, below] = [1e-2, -1e-2].map(|step| {
            let mut moved = states.clone();
            moved[0][state] = moved[0][state] + step;
            consulted::<ValueCritic>(&network, &moved).1[0].0
        });
        assert!(((above - below) / 2e-2 - costate[state]).abs().sum() < 5e-3 * costate[state].abs().sum());
    }
}
