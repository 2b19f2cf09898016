//! The 4-32-32-4 network's passes beside the core's multiply-add peak. An element is one floating-point operation.

use std::hint::black_box;

use costate_autodiff::{Activation, Architecture, LANES, Lanes, Network, Number, Pack, Simd, random, vectorised};
use criterion::{Criterion, Throughput};

const CHAINS: usize = 12;
const ROUNDS: usize = 4096;
const FRAMES: usize = 8;

/// Independent multiply-adds that never leave the registers.
#[inline(always)]
fn multiply_adds<S: Simd>(simd: S, seeds: &mut [Lanes<f32>; CHAINS]) {
    for part in 0..Lanes::<f32>::parts::<S>() {
        let mut sums = [seeds[0].load(simd, part); CHAINS];
        for (sum, seed) in sums.iter_mut().zip(&*seeds) {
            *sum = seed.load(simd, part);
        }
        let (factor, term) = (sums[0].constant(black_box(0.5)), sums[0].constant(black_box(1.0)));
        for _ in 0..ROUNDS {
            for sum in &mut sums {
                *sum = sum.mul_add(factor, term);
            }
        }
        for (sum, seed) in sums.iter().zip(&mut *seeds) {
            seed.store(part, *sum);
        }
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("flops");

    let mut seeds = [Lanes::splat(1.0); CHAINS];
    group.throughput(Throughput::Elements((2 * CHAINS * ROUNDS * LANES) as u64));
    group
        .bench_function("peak", |bench| bench.iter(|| vectorised!(simd => multiply_adds(simd, black_box(&mut seeds)))));

    let architecture = Architecture::new(&[4, 32, 32, 4], true, Activation::Linear);
    let products: usize = architecture.layers().iter().map(|layer| layer.from.len() * layer.to.len()).sum();
    let network = Network::<f32>::random(architecture, &[(1.0, 0.5); 3], &mut random::stream(0, 0));
    let (mut units, mut signals) = (network.frames(FRAMES), network.frames(FRAMES));
    units.iter_mut().chain(&mut signals).for_each(|unit| *unit = Lanes::from_fn(|lane| lane as f64 / 16.0));
    let mut gradient = vec![0.0; network.weights.len()];
    // Forward, dual and weight gradient each use every weight once. Activations are timed but not counted.
    group.throughput(Throughput::Elements((2 * 3 * products * FRAMES * LANES) as u64));
    group.bench_function("network", |bench| {
        bench.iter(|| {
            network.forward(&mut units);
            network.dual(&units, &mut signals);
            gradient.fill(0.0);
            network.add_gradient(&units, &signals, black_box(&mut gradient));
        });
    });
    group.finish();
    criterion.final_summary();
}
