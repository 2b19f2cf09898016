//! How far the plant may differ before runs stop settling.

use costate_autodiff::LANES;
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Mismatch, discounted_steps};
use costate_plants::{Interval, Problem};
use rayon::prelude::*;

use crate::cases::{Case, Ranges, starts_of};
use crate::settling::Rule;
use crate::trial::{Depth, Trial};
use crate::verdict::{Margins, Named};

/// What is tried. Each ladder starts with no change, and takes four bisections.
const FACTORS: [f64; 16] = [1.0, 1.01, 1.02, 1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.5, 1.75, 2.0, 2.5, 3.0, 5.0, 10.0];
const DELAYS: [usize; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512, 1024];
const NOISES: [f64; 16] = [0.0, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
/// The share by which sensor noise may raise the cost.
const NOISE_PRICE: f64 = 0.1;
const MOST_PARAMETERS: usize = 32;

/// The parameters that the plant's motion or its sensors depend on, but for those that are zero.
pub fn physical_parameters(problem: &Problem) -> impl Iterator<Item = usize> {
    let shape = problem.shape();
    let matters = move |&index: &usize| {
        let input = shape.states + shape.controls + shape.references + index;
        let sensed = problem.measurements.iter().any(|sensor| sensor.value.depends_on([0], input));
        problem.parameters[index].value != 0.0
            && (sensed || problem.dynamics.equations.depends_on(0..shape.states, input))
    };
    (0..shape.parameters).filter(matters).take(MOST_PARAMETERS)
}

pub fn margins(trial: &Trial<'_>, ranges: &Ranges<'_>, controller: &Controller) -> Result<Margins, Mismatch> {
    let (design, problem) = (trial.design, trial.design.problem());
    let system = ClosedLoop::varying(problem, design.sampled(), controller, |_| true)?;
    let (cases, rule) = (ranges.nominal(LANES), Rule { exacting: true, ..Rule::new(design, false) });
    let mut quick = Trial { system: &system, rule, depth: Depth::Quick, ..trial.quiet() };
    let mut changed: Vec<Case> =
        cases.iter().take(quick.width()).map(|it| Case { nominal: false, ..it.clone() }).collect();
    // Runs without noise are the sharper test, but a law that was made for noise may not come to rest without it.
    if !quick.all_pass(&changed) {
        (quick.rule, quick.conditions) = (Rule::new(design, trial.rule.noisy), trial.conditions);
        changed.truncate(quick.width());
    }
    let conditions = quick.conditions;
    let settles = |conditions| Trial { conditions, ..quick.clone() }.all_pass(&changed);

    let factors = |holds: &(dyn Fn(f64) -> bool + Sync)| {
        let (down, up) = rayon::join(|| last(&FACTORS, |f| holds(1.0 / f)), || last(&FACTORS, holds));
        Interval::new(1.0 / down, up)
    };
    let gain = || factors(&|gain| settles(Conditions { gain, ..conditions }));
    // A command that comes after the run has ended would do no harm.
    let delays = &DELAYS[..DELAYS.partition_point(|&steps| steps <= problem.horizon)];
    let delay = || last(delays, |extra_delay| settles(Conditions { extra_delay, ..conditions }));
    let parameter = |index: usize| {
        let value = factors(&|factor| {
            let mut cases = changed.clone();
            cases.iter_mut().for_each(|case| case.start.parameter[index] *= factor);
            quick.all_pass(&cases)
        });
        Named::new(&problem.parameters[index].name, value)
    };
    let parameters = || physical_parameters(problem).collect::<Vec<_>>().into_par_iter().map(parameter).collect();
    let ((gain, delay), (parameters, sensor_noise)) =
        rayon::join(|| rayon::join(gain, delay), || rayon::join(parameters, || sensor_noise(trial, &cases)));
    Ok(Margins {
        starts: changed.len(),
        gain,
        delay_steps: delay,
        delay: delay as f64 * problem.dt,
        sensor_noise,
        parameters,
    })
}

fn sensor_noise(trial: &Trial<'_>, cases: &[Case]) -> f64 {
    let (problem, starts) = (trial.design.problem(), starts_of(cases));
    let costs =
        |sensor_noise| trial.system.costs(&starts, problem.horizon, &Conditions { sensor_noise, ..trial.conditions });
    // Even the faintest noise uses up random numbers, so the runs that it is compared with must draw them too.
    let quiet = costs(f64::EPSILON);
    let above_rest = |(cost, case): (&f64, &Case)| (cost - case.rest_cost * discounted_steps(problem)).abs();
    let allowed = quiet.iter().sum::<f64>() + NOISE_PRICE * quiet.iter().zip(cases).map(above_rest).sum::<f64>();
    last(&NOISES, |noise| costs(noise).iter().sum::<f64>() <= allowed)
}

/// The last rung that holds, given that the first does, and that none holds beyond one that does not.
pub fn last<T: Copy>(ladder: &[T], holds: impl Fn(T) -> bool) -> T {
    let (mut good, mut bad) = (0, ladder.len());
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        *if holds(ladder[middle]) { &mut good } else { &mut bad } = middle;
    }
    ladder[good]
}
