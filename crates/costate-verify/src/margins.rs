//! How far the plant may differ before runs stop settling.

use costate_autodiff::{LANES, Lanes, Number};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Mismatch, Start, discounted_steps};
use costate_judge::numerals::LARGEST_FACTOR;
use costate_judge::{Case, Depth, Named, NearRest, Ranges, Robustness, Trial, never_rests, starts_of};
use costate_plants::{Interval, Problem};
use rayon::prelude::*;

use costate_judge::LoopResponse;
use serde::Serialize;

/// What is tried. Each ladder starts with no change, and takes four bisections.
const FACTORS: [f64; 16] =
    [1.0, 1.01, 1.02, 1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.5, 1.75, 2.0, 2.5, 3.0, 5.0, LARGEST_FACTOR];
const DELAYS: [usize; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512, 1024];
const SAMPLES: [f64; 16] =
    [0.0, 0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, LONGEST_SAMPLES as f64];
const LONGEST_SAMPLES: usize = 32;
const NOISES: [f64; 16] = [0.0, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
/// The share by which sensor noise may raise the cost, and that of its range by which it may shake a command.
const NOISE_PRICE: f64 = 0.1;
const MOST_CHATTER: f64 = 0.025;
const MOST_PARAMETERS: usize = 32;

/// The parameters that the plant's motion or its sensors depend on, but for those that are zero.
pub fn physical_parameters(problem: &Problem) -> impl Iterator<Item = usize> {
    let shape = problem.shape();
    let matters = move |&index: &usize| {
        let input = shape.states + shape.controls + shape.references + index;
        let sensed = problem.measurements.iter().any(|sensor| sensor.value.depends_on([0], input));
        problem.parameters[index].value != 0.0
            && problem.parameters[index].error.is_none()
            && (sensed || problem.dynamics.equations.depends_on(0..shape.states, input))
    };
    (0..shape.parameters).filter(matters).take(MOST_PARAMETERS)
}

pub fn margins(
    trial: &Trial<'_>,
    ranges: &Ranges<'_>,
    controller: &Controller,
    near_rest: &NearRest,
) -> Result<Margins, Mismatch> {
    let (design, problem) = (trial.design, trial.design.problem());
    let system = ClosedLoop::varying(problem, design.sampled(), controller, |_| true)?;
    let (cases, mut quick) = (ranges.nominal(LANES), Trial { system: &system, depth: Depth::Quick, ..trial.quiet() });
    quick.rule.exacting = true;
    // A limit on commands alone is the controller's to keep, whatever the actuators make of them.
    for (judged, limit) in quick.limits.iter_mut().zip(problem.all_limits()) {
        if !(0..problem.states.len()).any(|state| limit.value.depends_on([0], state)) {
            judged.limits = Interval::ALL;
        }
    }
    let mut changed: Vec<Case> = cases.iter().map(|it| Case { nominal: false, ..it.clone() }).collect();
    // Runs without noise are the sharper test, but a law that was made for noise may not come to rest without it.
    if !quick.all_pass(&changed[..quick.width()]) {
        (quick.rule, quick.conditions) = (trial.rule.clone(), trial.conditions);
    }
    changed.truncate(quick.width());
    let conditions = quick.conditions;
    let linearised = (!near_rest.stability.by_simulation).then(|| Robustness::new(design, &near_rest.derivatives));
    let settles = |conditions: Conditions| {
        // A few runs may hardly stir a loop that is unstable. A very long delay is too dear to linearise.
        let affordable = !never_rests(design) && conditions.extra_delay <= LONGEST_SAMPLES.max(2 * design.lead());
        let stable = |it: &Robustness<'_>| stands(it, conditions.gain, conditions.extra_delay as f64);
        linearised.as_ref().filter(|_| affordable).is_none_or(stable)
            && Trial { conditions, ..quick.clone() }.all_pass(&changed)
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
    let at_rest = linearised.as_ref().map(|linearised| at_rest(linearised, problem));
    Ok(Margins {
        starts: changed.len(),
        gain,
        delay_steps: delay,
        delay: delay as f64 * problem.dt,
        delay_is_longest: delays.last() == Some(&delay),
        sensor_noise,
        parameters,
        at_rest,
    })
}

fn factors(holds: &(dyn Fn(f64) -> bool + Sync)) -> Interval {
    let (down, up) = rayon::join(|| last(&FACTORS, |factor| holds(1.0 / factor)), || last(&FACTORS, holds));
    Interval::new(1.0 / down, up)
}

fn stands(linearised: &Robustness<'_>, gain: f64, delay: f64) -> bool {
    linearised.fragility(costate_plants::Margins { gain: Interval::new(gain, gain), delay }).is_none()
}

fn at_rest(linearised: &Robustness<'_>, problem: &Problem) -> MarginsAtRest {
    let stands = |gain, delay| stands(linearised, gain, delay);
    let delay = last(&SAMPLES, |delay| stands(1.0, delay));
    let delay_is_longest = SAMPLES.last() == Some(&delay);
    let (gain, loops) = (factors(&|gain| stands(gain, 0.0)), linearised.responses());
    MarginsAtRest { gain, delay: delay * problem.dt, delay_is_longest, loops }
}

fn sensor_noise(trial: &Trial<'_>, cases: &[Case]) -> f64 {
    let (problem, starts) = (trial.design.problem(), starts_of(cases));
    let costs =
        |sensor_noise| trial.system.costs(&starts, problem.horizon, &Conditions { sensor_noise, ..trial.conditions });
    // Even the faintest noise uses up random numbers, so the runs that it is compared with must draw them too.
    let quiet = costs(f64::EPSILON);
    let above_rest = |(cost, case): (&f64, &Case)| (cost - case.rest_cost * discounted_steps(problem)).abs();
    let allowed = quiet.iter().sum::<f64>() + NOISE_PRICE * quiet.iter().zip(cases).map(above_rest).sum::<f64>();
    let noisy = |sensor_noise| Conditions { sensor_noise, ..trial.conditions };
    let calm = |noise| chatter(trial, &starts, [noisy(noise), noisy(f64::EPSILON)]).1 <= MOST_CHATTER;
    let cheap = last(&NOISES, |noise| costs(noise).iter().sum::<f64>() <= allowed);
    if calm(cheap) { cheap } else { last(&NOISES[..NOISES.partition_point(|&noise| noise < cheap).max(1)], calm) }
}

/// The control whose commands differ most between two conditions late in the horizon, in the median run, and the RMS
/// of that difference as a share of its range.
pub fn chatter(trial: &Trial<'_>, starts: &[Start], conditions: [Conditions; 2]) -> (usize, f64) {
    let (reach, horizon) = (trial.design.reach(), trial.design.problem().horizon);
    let [mut one, mut other] = conditions.map(|conditions| trial.system.block(starts, &conditions, 0));
    let (mut squares, late) = (vec![Lanes::<f64>::default(); reach.len()], horizon.div_ceil(4));
    for step in 0..horizon {
        one.step();
        other.step();
        for (control, sum) in squares.iter_mut().enumerate().filter(|_| step + late >= horizon) {
            *sum = *sum + (one.command()[control] - other.command()[control]).square();
        }
    }
    let share = |(Lanes(mut sums), reach): (Lanes<f64>, &f64)| {
        (*sums.select_nth_unstable_by(LANES / 2, f64::total_cmp).1 / late as f64).sqrt() / (2.0 * reach)
    };
    squares.into_iter().zip(reach).map(share).enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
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

/// The largest changes tried, one at a time, under which a few runs still settle and keep their limits.
#[derive(Clone, Debug, Serialize)]
pub struct Margins {
    /// How many runs.
    pub starts: usize,
    /// Factors on the whole commands, from 0.1 to 10 at most.
    pub gain: Interval,
    /// Further steps of delay.
    pub delay_steps: usize,
    /// The same in units of time.
    pub delay: f64,
    /// Whether that is the longest delay tried, so that the true margin is longer.
    pub delay_is_longest: bool,
    /// Further noise on every input, as a share of its scale, that raises the cost by no more than a tenth, and shakes
    /// no command by more than 2.5 % of its range (RMS).
    pub sensor_noise: f64,
    /// Factors on each parameter of the plant, from 0.1 to 10 at most.
    pub parameters: Vec<Named<Interval>>,
    /// The margins of the loop as linearised at rest, unless it has a kink there.
    pub at_rest: Option<MarginsAtRest>,
}

/// The largest errors tried in the actuators, one at a time, under which the linearised loop is stable.
#[derive(Clone, Debug, Serialize)]
pub struct MarginsAtRest {
    /// Factors on each control's gain, from 0.1 to 10 at most.
    pub gain: Interval,
    /// Further delay, in units of time.
    pub delay: f64,
    /// Whether that is the longest delay tried.
    pub delay_is_longest: bool,
    /// Per control, the loop cut there, for the middle references. None, if it is periodic, never rests or is very large.
    pub loops: Vec<LoopResponse>,
}
