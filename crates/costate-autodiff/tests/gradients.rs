//! Derivatives of random tapes and networks against central differences. `cargo xtask gradcheck` runs many more.

use std::sync::Arc;

use costate_autodiff::random::{normal, stream};
use costate_autodiff::{Activation, Architecture, LANES, Lanes, Layer, Machine, Network, Number, Pack, Tape};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// An operation and its two operands, counted back from the newest value.
type Recipe = Vec<(u8, usize, usize)>;

/// A smooth function of three inputs with two outputs. Every value stays of order one.
fn smooth<N: Number>(recipe: &Recipe, inputs: &[N]) -> Vec<N> {
    let layer = Layer::from_fn((2, 3), Activation::Squash, |r, c| 0.1 * (r * 3 + c) as f64 - 0.2, |r| 0.1 * r as f64);
    let (layer, mut values) = (Arc::new(layer), inputs.to_vec());
    for &(operation, first, second) in recipe {
        let [a, b] = [first, second].map(|back| values[values.len() - 1 - back % values.len()]);
        let positive = a.square() + 0.5;
        values.push(match operation {
            0 => (a + b) * 0.5,
            1 => (-a - b * 2.0) / 3.0,
            2 => (a * -b).sin(),
            3 => b / positive,
            4 => a.cos() - b * 0.5,
            5 => a.tanh() * b,
            6 => (-a.square()).exp(),
            7 => positive.ln(),
            8 => positive.sqrt(),
            9 => a.atan() + b.constant(0.25),
            10 => positive.powf(b.sin() * 0.5),
            11 => b.atan2(positive),
            12 => positive.atan2(b),
            13 => (a.sin() * 0.9).tan(),
            14 => positive.powi(-2) * 0.25,
            15 => a.sin().squash(),
            16 => positive.abs().min(positive + 1.0).max(-positive).wrap().sin(),
            _ => N::dense(&layer, &[a.sin(), b.sin(), a.cos()])[second % 2],
        });
    }
    values.split_off(values.len() - 2)
}

/// Central differences: the error is of order h² + ε/h, about 10⁻¹⁰.
fn difference(at: &[f64], index: usize, function: impl Fn(&[f64]) -> f64) -> f64 {
    let nudged = |by: f64| {
        let mut point = at.to_vec();
        point[index] += by;
        function(&point)
    };
    (nudged(1e-6) - nudged(-1e-6)) / 2e-6
}

fn close(found: f64, wanted: f64, tolerance: f64) -> bool {
    (found - wanted).abs() <= tolerance * (1.0 + wanted.abs())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn recipes() -> impl Strategy<Value = Recipe> {
    prop::collection::vec((0..18_u8, 0..6_usize, 0..6_usize), 1..14)
}

fn splats<P: Pack>(values: &[f64]) -> Vec<P> {
    values.iter().map(|&value| P::splat(value)).collect()
}

/// Frames whose `range` holds random numbers.
fn random_frames(network: &Network<f64>, range: std::ops::Range<usize>, seed: u64) -> Vec<Lanes<f64>> {
    let (mut frames, mut rng) = (network.frames(2), stream(seed, 1));
    for frame in frames.chunks_mut(network.architecture.units()) {
        frame[range.clone()].iter_mut().for_each(|unit| *unit = Lanes::from_fn(|_| 0.5 * normal(&mut rng)));
    }
    frames
}

/// The units in `range` of every sample of two frames.
fn samples(frames: &[Lanes<f64>], range: std::ops::Range<usize>) -> Vec<Vec<f64>> {
    let sample = |frame: &[Lanes<f64>], lane| frame[range.clone()].iter().map(|unit| unit.lane(lane)).collect();
    frames.chunks(frames.len() / 2).flat_map(|frame| (0..LANES).map(move |lane| sample(frame, lane))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn tape_pullback_matches_differences(
        recipe in recipes(),
        at in prop::array::uniform3(-1.0..1.0_f64),
        weights in prop::array::uniform2(-1.0..1.0_f64),
    ) {
        let tape = Tape::trace(3, |_, inputs| smooth(&recipe, inputs));
        let whole = tape.pullback(3).evaluate(&[&at[..], &weights].concat());
        let (forward, backward) = tape.split_pullback(3);
        let (mut forward, mut backward) = (Machine::<Lanes<f64>>::new(&forward), Machine::new(&backward));
        let (outputs, notes) = forward.run(&[&splats(&at)]).split_at(2);
        for (found, wanted) in outputs.iter().zip(smooth(&recipe, &at)) {
            prop_assert!(close(found.lane(9), wanted, 1e-12));
        }
        let split = backward.run(&[notes, &splats(&weights)]);
        for index in 0..3 {
            let wanted = difference(&at, index, |point| dot(&smooth(&recipe, point), &weights));
            prop_assert!(close(whole[index], wanted, 1e-6), "{} against {wanted}", whole[index]);
            prop_assert!(close(split[index].lane(15), wanted, 1e-6));
        }
    }

    #[test]
    fn resuming_matches_a_fresh_evaluation(
        recipe in recipes(),
        held in 0..=3_usize,
        points in prop::array::uniform3(prop::array::uniform3(-1.0..1.0_f64)),
    ) {
        let mut machine = Machine::<Lanes<f64>>::holding(&Tape::trace(3, |_, x| smooth(&recipe, x)), 0..held);
        for mut at in points {
            at[..held].copy_from_slice(&points[0][..held]);
            machine.inputs_mut().copy_from_slice(&splats(&at));
            for (found, wanted) in machine.resume().iter().zip(smooth(&recipe, &at)) {
                prop_assert!(close(found.lane(3), wanted, 1e-12));
            }
        }
        let found = machine.run(&[&splats(&points[1])])[1].lane(3);
        prop_assert!(close(found, smooth(&recipe, &points[1])[1], 1e-12));
    }

    #[test]
    fn second_derivatives_match_differences(recipe in recipes(), at in prop::array::uniform3(-1.0..1.0_f64)) {
        let gradient = Tape::trace(3, |graph, x| graph.gradient(smooth(&recipe, x)[1], x));
        let row = Tape::trace(3, |graph, x| graph.gradient(graph.call(&gradient, &[x])[2], x)).evaluate(&at);
        for (index, found) in row.into_iter().enumerate() {
            prop_assert!(close(found, difference(&at, index, |point| gradient.evaluate(point)[2]), 1e-5));
        }
    }

    #[test]
    fn single_precision_follows_double(recipe in recipes(), at in prop::array::uniform3(-1.0..1.0_f64)) {
        let mut machine = Machine::<Lanes<f32>>::new(&Tape::trace(3, |_, inputs| smooth(&recipe, inputs)));
        for (found, wanted) in machine.run(&[&splats(&at)]).iter().zip(smooth(&recipe, &at)) {
            prop_assert!(close(found.lane(3), wanted, 1e-4));
        }
    }

    #[test]
    fn network_gradients_match_differences(
        sizes in prop::collection::vec(1..11_usize, 2..5),
        kind in 0..3,
        seed: u64,
        pick: usize,
    ) {
        let architecture = match kind {
            0 => Architecture::with_linear_path(&sizes),
            1 => Architecture::new(&sizes, true, Activation::Linear),
            _ => Architecture::new(&sizes, false, Activation::Squash),
        };
        let (inputs, outputs, mut rng) = (architecture.inputs(), architecture.outputs(), stream(seed, 0));
        let weights = (0..architecture.weights()).map(|_| 0.25 * normal(&mut rng)).collect();
        let network = Network { architecture, weights };
        let changed = |weights: &[f64]| Network { weights: weights.to_vec(), ..network.clone() };
        let mut units = random_frames(&network, inputs.clone(), seed);
        let mut signals = random_frames(&network, outputs.clone(), !seed);
        let (x, e) = (samples(&units, inputs.clone()), samples(&signals, outputs.clone()));
        let mut gradient = vec![0.0; network.weights.len()];
        network.forward(&mut units);
        network.dual(&units, &mut signals);
        network.add_gradient(&units, &signals, &mut gradient);

        let (weight, input, sample) = (pick % gradient.len(), pick % inputs.len(), pick % x.len());
        let loss = |w: &[f64]| x.iter().zip(&e).map(|(x, e)| dot(&changed(w).evaluate(x), e)).sum();
        prop_assert!(close(gradient[weight], difference(&network.weights, weight, loss), 1e-5));
        let by_input = difference(&x[sample], input, |x| dot(&network.evaluate(x), &e[sample]));
        prop_assert!(close(samples(&signals, inputs.clone())[sample][input], by_input, 1e-5));

        if kind < 2 {
            let mut tangents = random_frames(&network, inputs.clone(), seed ^ 1);
            let mut second = random_frames(&network, outputs.clone(), seed ^ 2);
            let (v, a) = (samples(&tangents, inputs), samples(&second, outputs));
            gradient.fill(0.0);
            let scratch = [&mut tangents[..], &mut second, &mut network.frames(1)];
            network.add_slope_gradient([&units, &signals], scratch, &mut gradient);
            let loss = |w: &[f64]| {
                let network = changed(w);
                let slopes = Tape::trace(x[0].len(), |_, x| network.evaluate(x)).pullback(x[0].len());
                let along = |k: usize| dot(&slopes.evaluate(&[&x[k][..], &e[k]].concat()), &v[k]);
                (0..x.len()).map(|k| dot(&network.evaluate(&x[k]), &a[k]) + along(k)).sum()
            };
            prop_assert!(close(gradient[weight], difference(&network.weights, weight, loss), 1e-5));
        }
    }
}
