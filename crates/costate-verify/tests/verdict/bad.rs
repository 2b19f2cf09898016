//! Planted faults, each of which must fail, and be named.

use costate_autodiff::{Number, Var};
use costate_judge::Ranges;
use costate_plants::Interval;
use costate_verify::{Fault, Named, Settings, check};

use crate::{LAG, MASS, design, fails, judge, planted};

/// One within `radius` of `centre`, and zero elsewhere.
fn within<'g>(z: &[Var<'g>], centre: [f64; 2], radius: f64) -> Var<'g> {
    let distance = ((z[0] - centre[0]).square() + (z[1] - centre[1]).square()).sqrt();
    distance.if_less(distance.constant(radius), distance.constant(1.0), distance.constant(0.0))
}

#[test]
fn unstable_at_rest_though_every_run_stays_within_one_per_cent() {
    let design = design(LAG);
    // Near zero x′ = −1.2 x, which ends in a cycle of radius 0.001.
    let verdict = judge(&design, &planted(&design, 0, |z| vec![z[0] * -0.9 - (z[0] * 1200.0).tanh() * 1e-3]));
    assert!(!verdict.passed() && verdict.failures.is_empty());
    assert!((verdict.stability.spectral_radius - 1.2).abs() < 1e-9);
    assert!(verdict.causes()[0].contains("unstable at rest"));
}

#[test]
fn unstable_through_its_memory() {
    let design = design(LAG);
    // x′ = 0.5 x + m and m′ = 0.6 m + 0.3 x have the eigenvalues 0 and 1.1.
    let verdict = judge(&design, &planted(&design, 1, |z| vec![z[1] - z[0] * 0.4, z[1] * 0.6 + z[0] * 0.3]));
    assert!(!verdict.passed() && (verdict.stability.spectral_radius - 1.1).abs() < 1e-9, "{verdict}");
}

#[test]
fn loses_a_single_corner() {
    let design = design(MASS);
    // It gives up for good if it ever finds itself in one corner, where one start in 500,000 lies.
    let controller = planted(&design, 1, |z| {
        let lost = z[2].max(within(z, [-1.0, 1.0], 0.003));
        vec![(z[0] + z[1] * 2.0) * (lost - 1.0), lost]
    });
    let (verdict, fault) = fails(&design, &controller);
    assert_eq!((verdict.starts.fresh_failed, verdict.starts.searched_failed), (0, 1));
    assert_eq!(fault, Fault::RunsAway { state: "x".into() });
    assert_eq!(verdict.causes()[0], "From `x` = -1, `v` = 1: `x` runs away.");
    assert!(!verdict.recoverable.is_empty());
}

#[test]
fn ascent_finds_a_bad_spot_that_sample_and_corners_miss() {
    // The plant is lost only from the middle of one edge: `y` near zero, and `x` above 0.9995.
    let text = "dt = 1\nhorizon = 60\ncost = 'x^2 + y^2 + u^2'\n[states]\nx = { start = [0, 1] }\ny = { start = [-1, 1] }
        [controls]\nu = { limits = [-1, 1] }\n[next]\nx = '2*x + u + 0.001 - 0.002*y^2 - 0.001*exp(-x^2*100)'\ny = '0.5*y'";
    let design = design(&text.replace("start = [0, 1]", "start = [0, 0.9992]"));
    let controller = planted(&design, 0, |z| vec![(z[0] * -2.0).clamp(z[0].constant(-1.0), z[0].constant(1.0))]);
    let (verdict, _) = fails(&design, &controller);
    assert_eq!(verdict.starts.fresh_failed, 0);
    assert!(verdict.failures.iter().all(|failure| failure.start[1].value.abs() < 0.9), "no corner fails");
    assert_eq!(verdict.recoverable.iter().map(|range| &*range.name).collect::<Vec<_>>(), ["x"]);
}

#[test]
fn the_suggested_range_leaves_out_every_start_that_failed() {
    let design = design(MASS);
    // It gives up if it starts in a small spot on one edge.
    let controller = planted(&design, 2, |z| {
        let lost = z[2].max((-z[3] + 1.0) * within(z, [1.0, 0.5], 0.1));
        vec![(z[0] + z[1] * 2.0) * (lost - 1.0), lost, lost.constant(1.0)]
    });
    let (verdict, _) = fails(&design, &controller);
    for failure in &verdict.failures {
        let excludes = |range: &Named<Interval>| {
            failure.start.iter().any(|at| at.name == range.name && !range.value.contains(at.value))
        };
        assert!(verdict.recoverable.iter().any(excludes), "{:?}", verdict.causes());
    }
}

#[test]
fn a_limit_cycle_around_a_stable_rest() {
    let design = design(MASS);
    // Damping is positive inside radius 0.5 and outside 1, and negative between.
    let controller = planted(&design, 0, |z| {
        let radius = (z[0].square() + z[1].square()).sqrt();
        vec![-z[0] - z[1] * ((radius - 0.5) * (radius - 1.0) * 4.0).tanh()]
    });
    let (verdict, fault) = fails(&design, &controller);
    assert!(verdict.stability.stable);
    assert!(matches!(fault, Fault::KeepsMoving { swing, .. } if (1.5..2.5).contains(&swing)), "{fault}");
    let corner = verdict.recoverable.iter().map(|range| range.value.high.powi(2)).sum::<f64>().sqrt();
    assert!(verdict.recoverable.len() == 2 && (0.2..0.5).contains(&corner), "{:?}", verdict.recoverable);

    let noisy = crate::design(&format!("{MASS}[noise]\nv = '0.002'"));
    assert!(matches!(fails(&noisy, &controller).1, Fault::Astray { .. }));
}

#[test]
fn breaks_a_limit_on_a_state_a_command_or_a_rate() {
    let law = planted(&design(MASS), 0, |z| vec![z[0] * -3.0 - z[1] * 1.5]);
    for (old, new, name) in [
        ("v = { start = [-1, 1]", "v = { start = [-1, 1], limits = [-1.1, 1.1]", "`v`"),
        ("[-5, 5]", "[-4.4, 4.4]", "`u`"),
        ("[-5, 5]", "[-5, 5], rate = 40", "the rate of `u`"),
    ] {
        let (_, fault) = fails(&design(&MASS.replace(old, new)), &law);
        assert!(matches!(&fault, Fault::Limit { name: found, .. } if found == name), "{fault}");
    }
}

#[test]
fn rests_beside_the_rest_point_or_too_late() {
    let design = design(LAG);
    let (verdict, fault) = fails(&design, &planted(&design, 0, |z| vec![z[0] * -0.4 + 0.01]));
    assert!(matches!(fault, Fault::Stuck { distance, .. } if (distance - 0.02).abs() < 1e-6), "{fault}");
    assert!((verdict.offsets[0].value - 0.02).abs() < 1e-6);
    let (verdict, fault) = fails(&design, &planted(&design, 0, |z| vec![z[0] * 0.09]));
    assert!(matches!(fault, Fault::Slow { .. }) && verdict.causes().last().unwrap().contains("`horizon`"));
}

#[test]
fn goes_wrong_long_after_it_has_settled() {
    let design = design(LAG);
    let late =
        planted(&design, 1, |z| vec![z[1].if_less(z[1].constant(200.0), z[0] * -0.5, z[0].constant(0.1)), z[1] + 1.0]);
    assert!(!judge(&design, &late).passed());
}

#[test]
fn gives_a_command_that_is_not_a_number() {
    let design = design(LAG);
    let (_, fault) = fails(&design, &planted(&design, 0, |z| vec![z[0] * -0.5 * (z[0] + 0.9).sqrt()]));
    assert_eq!(fault, Fault::NotANumber);
}

#[test]
fn fails_at_one_corner_of_two_parameters() {
    let uncertain = "a = { value = 0.9, range = [0.8, 1.0] }\nb = { value = 0, range = [-0.1, 0.1001] }";
    let design = design(&LAG.replace("a = 0.9", uncertain).replace("a*x", "(a + b)*x"));
    let verdict = judge(&design, &planted(&design, 0, |z| vec![z[0] * -0.1]));
    assert!(!verdict.stability.stable && !verdict.passed());
    assert!(verdict.causes()[0].contains("`a` = 1, `b` = 0.1001"), "{}", verdict.causes()[0]);
}

#[test]
fn an_offset_on_a_changed_plant_is_bounded_and_offset_free_allows_none() {
    let loaded = |load: f64, top: &str| {
        design(&format!(
            "{top}\n{}",
            LAG.replace("a*x + u", &format!("a*x + u + {load}")).replace("u^2", &format!("(u + {load})^2"))
        ))
    };
    let law = planted(&design(LAG), 0, |z| vec![z[0] * -0.4]);
    let changed = |design| check(&design, &law, &Settings { plant_changed: true, ..Settings::default() }).unwrap();
    let verdict = changed(loaded(0.1, ""));
    assert!(verdict.passed() && (verdict.offsets[0].value - 0.2).abs() < 1e-6, "{verdict}");
    assert!(changed(loaded(0.6, "")).causes().last().unwrap().contains("offset_free"));
    assert!(!changed(loaded(0.1, "offset_free = true")).passed());
    assert!(!judge(&loaded(0.1, ""), &law).passed());
}

#[test]
fn falls_ever_farther_behind_a_moving_reference() {
    let text = LAG.replace("x^2 + u^2", "(x - r)^2 + u^2").replace("u = {}", "u = { limits = [-1, 1] }");
    let design = design(&format!("{text}r = 'r + 0.1'\n[references]\nr = {{ range = [-1, 1] }}"));
    assert_eq!(fails(&design, &design.linear()).1, Fault::CostGrows);
}

#[test]
fn a_controller_for_another_plant_is_refused() {
    assert!(check(&design(MASS), &design(LAG).linear(), &Settings::default()).is_err());
}

#[test]
fn a_limit_cycle_around_a_moving_reference_even_if_every_run_ends_in_it() {
    let text = format!("{MASS}r = '-0.1*r'\n[references]\nr = {{ range = [-1, 1] }}").replace("x^2", "(x - r)^2");
    let design = design(&text);
    let cycling = planted(&design, 0, |z| vec![z[2] - z[0] - z[1] * (z[0].square() + z[1].square() - 0.5).tanh()]);
    assert!(matches!(fails(&design, &cycling).1, Fault::Astray { .. }));
}

#[test]
fn is_lost_to_noise_that_it_cannot_always_answer() {
    // Beyond ±1 nothing brings it back, and noise takes it there now and then.
    let text =
        LAG.replace("a = 0.9", "a = 2").replace("[-1, 1]", "[-0.5, 0.5]").replace("u = {}", "u = { limits = [-1, 1] }");
    let design = design(&format!("{text}[noise]\nx = '0.25'"));
    let (verdict, fault) = fails(&design, &design.linear());
    assert!(verdict.stability.stable && matches!(fault, Fault::RunsAway { .. } | Fault::CostGrows), "{fault}");
}

#[test]
fn breaks_a_limit_only_between_two_samples() {
    // From x = 0 and v = 1, u = −20 brings x back to 0 within the sample, by way of 0.025.
    let text = MASS.replace("x = { start = [-1, 1]", "x = { start = [-0.001, 0], limits = [-1, 0.02]");
    let design =
        design(&text.replace("v = { start = [-1, 1]", "v = { start = [0.999, 1]").replace("limits = [-5, 5]", ""));
    let controller =
        planted(&design, 1, |z| vec![(z[2] - 1.0) * 20.0 - z[2] * (z[0] * 4.0 + z[1] * 4.0), z[2].constant(1.0)]);
    let (_, fault) = fails(&design, &controller);
    assert!(matches!(fault, Fault::Limit { value, .. } if (value - 0.025).abs() < 1.1e-3), "{fault}");
}

#[test]
fn misses_a_change_of_reference_that_a_rate_would_spare_it() {
    let text =
        format!("{LAG}[references]\nr = {{ range = [-1, 1] }}").replace("x^2 + u^2", "(x - r)^2 + (u - 0.1*r)^2");
    // It gives up for good once the reference has moved by more than 0.5 in a step.
    let judged = |design: &costate_controllers::design::Design| {
        judge(
            design,
            &planted(design, 3, |z| {
                let lost = z[4].max(z[3] * z[0].constant(0.5).if_less((z[1] - z[2]).abs(), z[3], z[3] * 0.0));
                vec![(z[1] * 0.6 - z[0] * 0.5) * (-lost + 1.0), z[1], z[1].constant(1.0), lost]
            }),
        )
    };
    let verdict = judged(&design(&text));
    assert!(verdict.starts.fresh_failed == 0 && verdict.failures[0].changes.len() == 1, "{verdict}");
    assert!(judged(&design(&text.replace("range = [-1, 1]", "range = [-1, 1], rate = 0.49"))).passed());
    assert!(!judged(&design(&text.replace("range = [-1, 1]", "range = [-1, 1], rate = 0.51"))).passed());
}

#[test]
fn is_pumped_past_a_limit_by_many_changes_at_its_own_pace() {
    // Each half period keeps q = 0.855 of a swing. From rest, n jumps of 2 reach 1 + 2 q (1 − qⁿ) / (1 − q): 6.5 for four.
    let text =
        format!("{MASS}[references]\nr = {{ range = [-1, 1] }}").replace("x^2 + v^2 + u^2", "(x - r)^2 + 1e3*u^2");
    let text = text.replace("v = \"u\"", "v = \"u + 10*(r - x) - 0.316*v\"").replace("horizon = 100", "horizon = 200");
    let with_limit = |limit: f64| {
        design(
            &text
                .replace(
                    "x = { start = [-1, 1]",
                    &format!("x = {{ start = [-0.1, 0.1], limits = [{}, {limit}]", -limit),
                )
                .replace("v = { start = [-1, 1]", "v = { start = [-0.1, 0.1], tolerance = 0.1"),
        )
    };
    let fails_at =
        |limit| judge(&with_limit(limit), &planted(&with_limit(limit), 0, |z| vec![z[0] * 0.0])).failures.len();
    assert!(fails_at(9.0) > 0 && fails_at(13.0) == 0);
}

#[test]
fn a_suspect_is_tried_and_handed_on_if_it_fails() {
    let design = design(MASS);
    // It gives up for good if it ever finds itself on one spot, which no sample would find.
    let controller = planted(&design, 1, |z| {
        let lost = z[2].max(within(z, [0.3, 0.7], 1e-5));
        vec![(z[0] + z[1] * 2.0) * (lost - 1.0), lost]
    });
    assert!(judge(&design, &controller).passed());
    let suspects = [[0.3, 0.6], [0.3, 0.7]].map(|start| Ranges::new(&design, 0, false).given(&start, 0)).to_vec();
    let verdict = check(&design, &controller, &Settings { suspects: suspects.clone(), ..Settings::default() }).unwrap();
    assert!(!verdict.passed() && verdict.suspects() == suspects[1..]);
}

/// Two modes ring at different rates, so no steady pace of changes pumps their sum as far as it can go.
#[test]
fn breaks_a_limit_only_if_the_changes_are_timed_to_two_modes() {
    let modes = [[1.85, -0.9], [1.6, -0.85]];
    // Over all references within ±1, the peak of a linear plant is the sum of the sizes of its impulse response.
    let mut responses = modes.map(|[a, b]: [f64; 2]| [1.0 - a - b, 0.0]);
    let mut peak = 0.0;
    for _ in 0..1000 {
        peak += (responses[0][0] + responses[1][0]).abs();
        responses.iter_mut().zip(modes).for_each(|(it, [a, b])| *it = [a * it[0] + b * it[1], it[0]]);
    }
    let passes_within = |limit: f64, seed: u64| {
        let design = design(&format!(
            r#"
            dt = 1
            horizon = 200
            cost = "(slow - goal)^2 + 0.1*(u - goal)^2"
            states.slow.start = [-0.1, 0.1]
            states.was_slow.start = [-0.1, 0.1]
            states.fast.start = [-0.1, 0.1]
            states.was_fast.start = [-0.1, 0.1]
            controls.u = {{}}
            references.goal.range = [-1, 1]
            define.sum = "slow + fast"
            limits.sum = [-{limit}, {limit}]
            [next]
            slow = "1.85*slow - 0.9*was_slow + 0.05*u"
            fast = "1.6*fast - 0.85*was_fast + 0.25*u"
            was_slow = "slow"
            was_fast = "fast"
            "#
        ));
        let settings = Settings { seed, ..Settings::default() };
        check(&design, &planted(&design, 0, |z| vec![z[4]]), &settings).unwrap().passed()
    };
    for seed in 0..4 {
        assert!(passes_within(1.001 * peak, seed) && !passes_within(0.975 * peak, seed), "seed {seed}");
    }
}
