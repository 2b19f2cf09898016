//! The verdict's figures against closed forms.

use costate_autodiff::{Number, Tape};
use costate_controllers::closed_loop::{ClosedLoop, Optimiser, Start};
use costate_controllers::design::Design;
use costate_controllers::{Controller, Randomised};
use costate_judge::{Derivatives, Robustness};
use costate_plants::Interval;
use costate_verify::{Optimum, adaptation};

use crate::{LAG, MASS, design, passes, planted};

/// The cost from `x = 1` of `u = −gain x` on `x′ = a x + u`.
fn lag_cost(a: f64, gain: f64) -> f64 {
    (1.0 + gain * gain) / (1.0 - (a - gain).powi(2))
}

fn least_lag_cost(a: f64) -> f64 {
    (a * a + (a.powi(4) + 4.0).sqrt()) / 2.0
}

#[test]
fn costs_margins_and_confidence_of_a_linear_loop() {
    let design = design(LAG);
    let verdict = passes(&design, &planted(&design, 0, |z| vec![z[0] * -0.8]));
    let (ratio, lqr) = (lag_cost(0.9, 0.8) / least_lag_cost(0.9), verdict.lqr.as_ref().unwrap());
    assert!((lqr.controller_cost / lqr.cost - ratio).abs() < 1e-5);
    assert!(
        matches!(verdict.optimum, Optimum::Compared { excess, .. } if (excess + 1.0 - ratio).abs() < 1e-4),
        "{verdict}"
    );
    assert!((verdict.cost / (lag_cost(0.9, 0.8) / 3.0) - 1.0).abs() < 0.1, "the standard error is 0.03");
    assert!((verdict.starts.failing_share_below.unwrap() - 3.0 / 1024.0).abs() < 2e-5, "the rule of three");

    // The pole 0.9 − 0.8 g is stable up to g = 2.375, and a − 0.8 up to twice `a`, where it is exactly one.
    // One more step of delay gives z² − 0.9 z + 0.8, which is stable; two give z³ − 0.9 z² + 0.8, which is not.
    let margins = verdict.margins.unwrap();
    assert_eq!((margins.gain, margins.delay_steps), (Interval::new(0.1, 2.0), 1));
    assert!([1.75, 2.0].contains(&margins.parameters[0].value.high));
    // Noise of deviation s adds 60 s² (0.64 + 0.64 · 1.657) to a mean cost of 0.55: a tenth at s = 0.023.
    assert_eq!(margins.sensor_noise, 0.02);
}

#[test]
fn the_optimiser_finds_the_optima_of_quadratic_programmes() {
    let optimum = |text: &str, controller: &dyn Fn(&Design) -> Controller, start: [f64; 2]| {
        let design = design(text);
        let (problem, rest) = (design.problem(), design.rest(&[]));
        let system = ClosedLoop::new(problem, design.sampled(), &controller(&design)).unwrap();
        Optimiser::new(&design).unwrap().improve(&system, &[Start::new(problem, &start, &[], &rest.control)]).remove(0)
    };
    let gentle = |design: &Design| planted(design, 0, |z| vec![(z[0].tanh() * 0.8 + z[1]) * -1.2]);
    let speed_limit =
        MASS.replace("x^2 + v^2 + u^2", "x^2 + 0.1*v^2 + 0.1*u^2").replace("100", "150").replace("[-5, 5]", "[-2, 2]");
    let speed_limit = speed_limit
        .replace("x = { start = [-1, 1]", "x = { start = [-5, 5]")
        .replace("v = { start = [-1, 1]", "v = { start = [-0.5, 0.5], limits = [-1, 1]");
    let steering = MASS
        .replace("x^2 + v^2 + u^2", "x^2 + 0.1*v^2 + 0.01*u^2")
        .replace("100", "300")
        .replace("dt = 0.1", "dt = 0.05");
    let steering = steering.replace("[-5, 5]", "[-2, 2], rate = 2");
    let smooth =
        |design: &Design| planted(design, 1, |z| [z[2] + ((z[0] * -0.5 - z[1] - z[2]) * 5.0).tanh() * 0.1; 2].to_vec());
    let lift = "dt = 0.01\nhorizon = 300\ncost = '100*x^2 + v^2 + 0.01*(u - 3.27)^2'\n[states]\nx = { start = [-0.2, 0.2] }
        v = { start = [-0.3, 0.3] }\n[controls]\nu = { limits = [-12, 12], delay = 8 }\n[derivatives]\nx = 'v'\nv = '3*u - 4*v - 9.81'";
    let soft = |design: &Design| planted(design, 0, |z| vec![z[0] * -6.0 - z[1] + 3.27]);
    let found = [
        optimum(&speed_limit, &gentle, [5.0, 0.5]),
        optimum(&steering, &smooth, [1.0, 0.5]),
        optimum(lift, &soft, [0.2, 0.3]),
    ];
    assert!(found[0].states[1].iter().all(|speed| speed.abs() < 1.002));
    let costs = found.map(|found| [found.before, found.after, found.unconverged]);
    for ([before, after, doubt], best) in costs.into_iter().zip([580.63, 42.992, 105.31]) {
        assert!(before > 1.1 * best && (after / best - 1.0).abs() < 2e-3 && doubt < 1e-3 * best, "{costs:?}");
    }
}

#[test]
fn a_cost_at_rest_gives_the_optimiser_nothing_to_gain_at_the_end() {
    let design = design(&LAG.replace("x^2", "(x - 20)^2").replace("[-1, 1]", "[19, 21]"));
    let verdict = passes(&design, &design.linear());
    assert!(matches!(verdict.optimum, Optimum::Compared { excess, .. } if excess < 1e-3), "{verdict}");
}

#[test]
fn an_optimiser_that_gets_stuck_claims_nothing() {
    // Far from the best law, and with a kink where the optimum rests.
    let design = design(&MASS.replace("x^2 + v^2 + u^2", "abs(x) + abs(v) + 0.1*abs(u)"));
    let verdict = passes(&design, &planted(&design, 0, |z| vec![(z[0] + z[1]) * -0.7]));
    assert!(!matches!(verdict.optimum, Optimum::Compared { excess, .. } if excess < 0.1), "{verdict}");
}

#[test]
fn tracking_error_behind_a_ramp() {
    let text = LAG.replace("x^2 + u^2", "(x - r)^2 + (u - 0.01)^2").replace("a*x", "x");
    let design = design(&format!("{text}r = 'r + 0.01'\n[references]\nr = {{ range = [-1, 1] }}"));
    let verdict = passes(&design, &planted(&design, 0, |z| vec![(z[1] - z[0]) * 0.25]));
    assert!((verdict.tracking[0].value.error - 0.04).abs() < 1e-5, "{verdict}");
    assert!((verdict.stability.spectral_radius - 0.75).abs() < 1e-9);
    // z^d (z − 1) + 0.25 is stable up to d = 5, and the next delay tried after 4 is 6.
    assert_eq!(verdict.margins.unwrap().delay_steps, 4);
}

#[test]
fn kl_rate_of_a_gaussian_loop() {
    let text = LAG.replace("cost = \"x^2 + u^2\"", "");
    let design = design(&format!(
        "{text}[noise]\nx = '0.1'\n[ideal]\nx = {{ mean = 0, std = 0.2 }}\nu = {{ mean = 0, std = 0.5 }}"
    ));
    // The stationary variance is p, and the rate the sum of two divergences between normal densities.
    let p = (0.01 + 0.09) / (1.0 - 0.3_f64.square());
    let divergence = |second: f64, variance: f64, ideal: f64| 0.5 * (second / ideal - 1.0 - (variance / ideal).ln());
    let exact = divergence(p, 0.01, 0.04) + divergence(0.36 * p + 0.09, 0.09, 0.25);
    // A mixture of equal components is the same density.
    for components in [1, 2] {
        let density = Tape::trace(1, |graph, z| {
            [graph.constant(1.0 / components as f64), z[0] * -0.6, graph.constant(0.09)].repeat(components)
        });
        let sample = Tape::trace(3, |_, z| vec![z[0] * -0.6 + z[1] * 0.3]);
        let randomised = Some(Randomised { components, density, sample });
        let rate =
            passes(&design, &Controller { randomised, ..planted(&design, 0, |z| vec![z[0] * -0.6]) }).kl_rate.unwrap();
        assert!(
            rate.standard_error < 0.01 && (rate.value - exact).abs() < 4.0 * rate.standard_error,
            "{rate:?} {exact}"
        );
    }
}

#[test]
fn share_outside_the_data() {
    let mut problem = design(LAG).problem().clone();
    problem.novelty = Some(problem.shape().trace(|graph, at| vec![(at.state[0].abs() - 0.5).max(graph.constant(0.0))]));
    let design = Design::new(&problem).unwrap();
    // Half the starts are outside, for one step of sixty.
    let outside = passes(&design, &planted(&design, 0, |z| vec![z[0] * -0.9])).outside_data.unwrap();
    assert!((outside.share * 120.0 - 1.0).abs() < 0.1 && (outside.farthest - 0.5).abs() < 0.01, "{outside:?}");
}

#[test]
fn a_learner_closes_the_gap_between_frozen_and_retrained() {
    let design = design(&LAG.replace("a = 0.9", "a = 1.5"));
    // It keeps the last state and command, and learns how far `a` is from 1.5.
    let mut learner = planted(&design, 3, |z| {
        let (x, drift, last, command) = (z[0], z[1], z[2], z[3]);
        let drift = drift + (x - (drift + 1.5) * last - command) * last / (last.square() + 0.5);
        let a = drift + 1.5;
        let value = (a.square() + (a.powi(4) + 4.0).sqrt()) * 0.5;
        let command = -x * a * value / (value + 1.0);
        vec![command, drift, x, command]
    });
    learner.memory[0].learnt = true;
    let trials = adaptation(&design, [&learner, &design.linear()], &Design::linear, 0).unwrap();
    let ([frozen, adapted, retrained], gain) =
        (trials[0].costs(), 1.5 * least_lag_cost(1.5) / (least_lag_cost(1.5) + 1.0));
    assert_eq!(trials[0].change(), "`a` = 1.95 instead of 1.5");
    assert!((frozen / retrained / (lag_cost(1.95, gain) / least_lag_cost(1.95)) - 1.0).abs() < 0.01);
    assert!(adapted < 1.02 * retrained && trials[0].adapted[0] > 1.05 * adapted, "{trials:?}");
}

#[test]
fn margins_at_rest_are_those_of_the_characteristic_polynomial() {
    // An integrator under u = −K x, with a share f of a sample more delay, has z² + (K(1 − f) − 1) z + K f.
    let design = design(&LAG.replace("[next]", "[derivatives]").replace("a*x + u", "u"));
    let with_gain = |gain: f64| crate::judge(&design, &planted(&design, 0, move |z| vec![z[0] * -gain]));
    let at_rest = with_gain(1.2).margins.unwrap().at_rest.unwrap();
    // It stands a gain of 2 / 1.2, and a delay of 1 / 1.2.
    assert_eq!((at_rest.gain.high, at_rest.delay), (1.5, 0.75));
    assert!(with_gain(1.73).stability.fragility.is_none());
    let fragility = with_gain(1.75).stability.fragility.unwrap();
    assert_eq!(fragility.gains[0].value, 1.15);
    let growth = if fragility.delay == 0.0 { 1.75 * 1.15 - 1.0 } else { (1.75_f64 * 1.15 / 2.0).sqrt() };
    assert!((fragility.growth - growth).abs() < 1e-6, "{fragility:?}");
}

#[test]
fn half_a_sample_of_delay_on_a_fast_lag_weighs_the_later_command_more() {
    // With x′ = 3 (u − x), the first half of a sample adds e^(−1.5) (1 − e^(−1.5)) = 0.173 of its command.
    let design = design(&LAG.replace("[next]", "[derivatives]").replace("a*x + u", "3*(u - x)"));
    let controller = planted(&design, 0, |z| vec![z[0] * -0.8]);
    let linearised = Robustness::new(&design, &Derivatives::new(&design, &controller).unwrap());
    let (keep, gain) = ((-1.5_f64).exp(), 5.0);
    let (sum, product) = (keep * keep - 0.8 * gain * (1.0 - keep), 0.8 * gain * keep * (1.0 - keep));
    let root = (sum.abs() + (sum * sum - 4.0 * product).sqrt()) / 2.0;
    let exact = linearised.growth(&[gain], 0.5);
    assert!((exact / root - 1.0).abs() < 1e-3, "{exact} {root}");
}

#[test]
fn margins_in_runs_keep_the_limits_and_scale_the_whole_command() {
    // From x = 1, u = −0.8 x overshoots to 0.9 − 0.8 g, which passes −0.25 at g = 1.44.
    let limited = design(&LAG.replace("[-1, 1]", "[0.999, 1], limits = [-0.25, 2]"));
    assert_eq!(passes(&limited, &planted(&limited, 0, |z| vec![z[0] * -0.8])).margins.unwrap().gain.high, 1.4);
    // Resting at 10 takes u = 1. A gain g leaves an offset of (g − 1) / (0.1 + 0.7 g), and half a scale is allowed.
    let raised = design(&LAG.replace("x^2 + u^2", "(x - 10)^2 + (u - 1)^2").replace("[-1, 1]", "[9, 11]"));
    let gain = passes(&raised, &planted(&raised, 0, |z| vec![(z[0] - 10.0) * -0.7 + 1.0])).margins.unwrap().gain;
    assert_eq!((gain.low, gain.high), (1.0 / 1.4, 1.5));
}

#[test]
fn a_simpler_rival_wins_unless_it_costs_more() {
    let design = design(&format!("{LAG}[noise]\nx = '0.1'"));
    let (lqr, slack) = (design.linear(), planted(&design, 0, |z| vec![z[0] * -0.3]));
    let loses = |pair| costate_verify::loses_to(&design, pair, 0).unwrap();
    assert!(loses([&slack, &lqr]) && !loses([&lqr, &slack]) && loses([&lqr, &lqr]));
}

#[test]
fn a_change_of_reference_decides_a_tie() {
    // Every start has died away before a command can act, so only a new set-point is worth answering.
    let design = design(
        "dt = 1\nhorizon = 300\ncost = '(x - goal)^2 + 0.01*change(u)^2'\nstates.x.start = [-1, 1]\n\
         controls.u.delay = 60\nreferences.goal.range = [-1, 1]\nnext.x = '0.8*x + 0.2*u'",
    );
    let (lqr, constant) = (design.linear(), design.controller(|errors, _| vec![errors[0].graph().constant(0.0)]));
    let loses = |pair| costate_verify::loses_to(&design, pair, 0).unwrap();
    assert!(loses([&constant, &lqr]) && !loses([&lqr, &constant]));
}
