//! Long runs with a drifting parameter, pushes and faulty sensors, adaptive beside frozen.

use std::ops::Range;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Pack};
use costate_controllers::Controller;
use costate_controllers::design::Design;

use crate::rig::{Rig, example, train};

const STEPS: usize = 5000;
/// A plant is lost once a state is this many scales from its start range's middle.
const LOST: f64 = 20.0;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Missing,
    Outlier(f64),
    Stuck,
}

fn pick(rng: &mut Stream, range: Range<usize>) -> usize {
    random::uniform(rng, range.start as f64, range.end as f64) as usize
}

/// Each lane's cost, which is infinite if the plant was lost. The seed alone decides all that happens to the plant.
fn trials(design: &Design, controller: &Controller, seed: u64) -> [f64; LANES] {
    let (mut rig, mut rng, scales) = (Rig::new(design, controller, seed), random::stream(seed, 1), design.scales());
    let nominal = rig.parameter.clone();
    let drifts = [(); LANES].map(|()| (pick(&mut rng, 0..nominal.len()), random::uniform(&mut rng, -0.3, 0.3)));
    let mut events = [(); LANES].map(|()| pick(&mut rng, 400..600));
    // Per lane, a fault, its sensor, and the step at which it ends.
    let mut faults = [(Fault::Missing, 0, 0); LANES];
    let mut last = rig.read();
    for step in 0..STEPS {
        for (lane, &(parameter, drift)) in drifts.iter().enumerate() {
            rig.parameter[parameter].0[lane] = nominal[parameter].0[lane] * (1.0 + drift * step as f64 / STEPS as f64);
            if step == events[lane] {
                events[lane] += pick(&mut rng, 400..600);
                let sensor = pick(&mut rng, 0..scales.len());
                match pick(&mut rng, 0..4) {
                    0 => (0..scales.len())
                        .for_each(|i| rig.state[i].0[lane] += scales[i] * random::uniform(&mut rng, -1.0, 1.0)),
                    1 => faults[lane] = (Fault::Missing, sensor, step + pick(&mut rng, 1..4)),
                    2 => faults[lane] = (Fault::Outlier([-20.0, 20.0][pick(&mut rng, 0..2)]), sensor, step + 1),
                    _ => faults[lane] = (Fault::Stuck, sensor, step + pick(&mut rng, 1..6)),
                }
            }
            let states = design.problem().states.iter().zip(&rig.state).zip(scales);
            if states
                .into_iter()
                .any(|((kind, state), scale)| (state.0[lane] - kind.start.middle()).abs() > LOST * scale)
            {
                rig.cost.0[lane] = f64::INFINITY;
            }
        }
        let mut readings = rig.read();
        for (lane, &(fault, sensor, _)) in faults.iter().enumerate().filter(|(_, fault)| step < fault.2) {
            readings[sensor].0[lane] = match fault {
                Fault::Missing => f64::NAN,
                Fault::Outlier(size) => readings[sensor].0[lane] + size * scales[sensor],
                Fault::Stuck => last[sensor].0[lane],
            };
        }
        rig.step(&readings);
        last = readings;
    }
    rig.cost.0.map(|cost| cost.min(f64::INFINITY))
}

fn assert_never_worse(blocks: u64, effort: f64) {
    let mut worst = 0.0_f64;
    for name in ["polecart", "birotor", "tanks"] {
        let design = example(name, &[]);
        let adaptive = train(&design, 0, effort);
        let all = |controller| (0..blocks).flat_map(|seed| trials(&design, controller, seed)).collect::<Vec<_>>();
        let (adapted, frozen) = (all(&adaptive.trained.controller), all(&adaptive.frozen));
        let mut ratios: Vec<f64> =
            adapted.iter().zip(&frozen).filter(|it| it.1.is_finite()).map(|(a, f)| a / f).collect();
        ratios.sort_by(f64::total_cmp);
        let lost = |costs: &[f64]| costs.iter().filter(|cost| cost.is_infinite()).count();
        let (median, largest) = (ratios[ratios.len() / 2], ratios[ratios.len() - 1]);
        println!(
            "{name}: cost over frozen {median:.3} (median), {largest:.3} (worst); lost {} of {}, frozen {}",
            lost(&adapted),
            adapted.len(),
            lost(&frozen)
        );
        worst = worst.max(largest);
    }
    assert!(worst <= 1.05);
}

#[test]
fn drift_and_faults_never_make_it_worse_than_frozen() {
    assert_never_worse(1, 0.24);
}

#[test]
#[ignore = "the full study"]
fn two_hundred_trials_never_make_it_worse_than_frozen() {
    assert_never_worse(13, 1.0);
}

/// How many of the controllers trained with these seeds hold a 2.5 m pole from 10°: adaptive, and frozen.
fn long_poles_held(seeds: u64, effort: f64) -> [u64; 2] {
    let (short, long) = (example("polecart", &[]), example("polecart", &[("half_length", 1.25), ("pole_mass", 0.25)]));
    let mut held = [0, 0];
    for seed in 0..seeds {
        let adaptive = train(&short, seed, effort);
        for (held, controller) in held.iter_mut().zip([&adaptive.trained.controller, &adaptive.frozen]) {
            let mut rig = Rig::new(&long, controller, seed);
            rig.state = [0.0, 0.0, 10_f64.to_radians(), 0.0].map(Lanes::splat).to_vec();
            let stays_up = (0..1200).all(|_| {
                rig.run(1);
                rig.state[2].0.iter().all(|angle| angle.abs() < 30_f64.to_radians())
            });
            *held += u64::from(stays_up && rig.state[2].0.iter().all(|angle| angle.abs() < 0.02));
        }
    }
    println!("of {seeds} seeds, adaptive holds {} and frozen {}", held[0], held[1]);
    held
}

#[test]
fn a_pole_two_and_a_half_times_as_long_stays_up() {
    assert_eq!(long_poles_held(1, 0.24)[0], 1);
}

#[test]
#[ignore = "the full study"]
fn it_stays_up_for_nearly_every_seed() {
    assert!(long_poles_held(100, 1.0)[0] >= 95);
}
