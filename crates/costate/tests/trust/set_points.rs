//! References that change, and dead times.

use costate::Options;

use crate::{Rig, passed, solved, text};

#[test]
fn a_drone_is_sent_between_floor_and_ceiling_even_in_mid_flight() {
    let controller = passed(&text("drone")).trained.controller;
    let rig = Rig::new(0.02, |[_, v]: [f64; 2], u: &[f64], _: &[f64]| [v, (u[0] - 0.3 * v * v.abs()) / 1.2 - 9.81]);
    for gap in [10, 25, 45, 70, 250] {
        let spells: [(usize, &[f64]); 4] = [(250, &[2.8]), (gap, &[0.3]), (gap, &[2.8]), (300, &[0.3])];
        rig.run(&controller, [0.1, -0.1], &spells).keeps(0, 0.0, 3.0).ends(0, 0.3, 0.01);
    }
}

#[test]
fn a_pole_is_carried_from_end_to_end() {
    let controller = passed(&text("far_cart")).trained.controller;
    let rig = Rig::new(0.05, |[_, v, theta, omega]: [f64; 4], u: &[f64], _: &[f64]| {
        let (sin, cos) = theta.sin_cos();
        let push = (u[0] + 0.05 * omega * omega * sin) / 1.1;
        let alpha = (9.8 * sin - cos * push) / (0.5 * (4.0 / 3.0 - 0.1 * cos * cos / 1.1));
        [v, push - 0.05 * alpha * cos / 1.1, omega, alpha]
    });
    rig.run(&controller, [0.2, 0.5, 0.1, 0.5], &[(200, &[5.0]), (240, &[-5.0])]).ends(0, -5.0, 0.05).ends(2, 0.0, 0.01);
}

#[test]
fn a_lag_with_a_dead_time_follows_one_set_point_after_another() {
    let controller = passed(&text("late_setpoint")).trained.controller;
    let rig = Rig {
        in_flight: vec![vec![0.8]; 15],
        ..Rig::new(1.0, |[x]: [f64; 1], u: &[f64], _: &[f64]| [(u[0] - x) / 5.0])
    };
    rig.run(&controller, [0.0], &[(300, &[0.8]), (300, &[0.2])]).ends(0, 0.2, 0.005);
    rig.run(&controller, [1.0], &[(100, &[0.8]), (5, &[0.2]), (300, &[0.7])]).ends(0, 0.7, 0.005);
}

#[test]
fn a_stable_lag_is_no_swing_up_however_long_its_dead_time() {
    for (delay, horizon) in [(40, 200), (250, 400)] {
        let text = text("long_wait").replace("= 40", &format!("= {delay}")).replace("= 200", &format!("= {horizon}"));
        let checked = passed(&text);
        // Nothing can be done in time, so the cost is that of x = e^(−k/5) from a uniform start.
        let idle = 1.0 / 3.0 / (1.0 - (-0.4_f64).exp());
        assert!((checked.verdict.cost / idle - 1.0).abs() < 0.1, "{}", checked.verdict);
        assert!(!checked.trained.notes.concat().contains("swing-up"));
    }
}

#[test]
fn a_belt_with_a_distant_scale_settles_without_offset() {
    let controller = passed(&text("belt_weigher")).trained.controller;
    for gain in [1.8, 1.6, 2.0] {
        let belt = move |[weight]: [f64; 1], u: &[f64], _: &[f64]| [(gain * u[0] - weight) / 3.0];
        let rig = Rig { in_flight: vec![vec![70.0 / 1.8]; 60], ..Rig::new(0.5, belt) };
        rig.run(&controller, [120.0], &[(400, &[70.0]), (1200, &[110.0])]).ends(0, 110.0, 0.3);
    }
}

#[test]
fn no_law_is_kept_that_costs_more_than_a_passing_lqr() {
    // So little training spoils the law that it starts from.
    for (name, effort) in [("flat_cost", 1.0), ("flat_cost", 0.02), ("slow_bed", 0.02)] {
        let verdict = solved(&text(name), Options { effort, ..Options::default() }).verdict;
        let lqr = verdict.lqr.as_ref().unwrap();
        assert!(verdict.passed() && lqr.controller_cost < 1.002 * lqr.cost, "{verdict}");
    }
}

#[test]
fn states_that_the_cost_ignores_may_rest_anywhere() {
    let verdict = passed(&text("uncosted")).verdict;
    let offset = |name: &str| verdict.offsets.iter().find(|it| it.name == name).unwrap().value.abs();
    assert!(offset("TR") > 3.0 && offset("cb") < 0.01, "{verdict}");
}

#[test]
fn a_load_that_shifts_a_valve_past_its_limit_winds_nothing_up() {
    let controller = passed(&text("evaporator")).trained.controller;
    let rig = Rig::new(0.5, |[_, product, pressure]: [f64; 3], u: &[f64], _: &[f64]| {
        let (feed, boiling) = (10.5, 0.5616 * pressure + 0.3126 * product + 48.43);
        let heat = 0.16 * (feed + 50.0) * (0.1538 * u[1] + 90.0 - boiling);
        let vapour = (heat - 0.07 * feed * (boiling - 40.0)) / 38.5;
        let condensed = 6.84 * (0.507 * pressure + 30.0) / (1.0 + 6.84 / (0.14 * u[2])) / 38.5;
        [(feed - vapour - u[0]) / 20.0, (5.0 * feed - u[0] * product) / 20.0, (vapour - condensed) / 4.0]
    });
    let run = rig.run(&controller, [0.8, 28.0, 48.0], &[(400, &[26.0, 50.0]), (800, &[18.0, 60.0])]);
    assert!(run.commands[400..].iter().any(|command| command[2] < 10.01), "the valve reaches its limit");
    run.ends(0, 1.0, 0.002).ends(1, 18.0, 0.04).ends(2, 60.0, 0.05);
}

#[test]
fn a_governor_leads_a_weak_balancer_to_far_goals() {
    // At this effort no trained law stands a reversal in mid-motion.
    let checked = solved(&text("scooter"), Options { effort: 0.25, ..Options::default() });
    assert!(checked.verdict.passed(), "{}", checked.verdict);
    assert!(checked.trained.notes.iter().any(|note| note.contains("reference governor")));
    let rig = Rig::new(0.02, |[_, v, lean, turn]: [f64; 4], u: &[f64], _: &[f64]| {
        [v, u[0], turn, (9.81 * lean.sin() - u[0] * lean.cos()) / 0.6]
    });
    for gap in (2..120).step_by(3) {
        let spells: [(usize, &[f64]); 4] = [(gap, &[-3.0]), (gap, &[3.0]), (gap, &[-3.0]), (700, &[3.0])];
        rig.run(&checked.trained.controller, [1.0, 0.2, 0.05, 0.1], &spells).keeps(2, -0.4, 0.4).ends(0, 3.0, 0.01);
    }
}
