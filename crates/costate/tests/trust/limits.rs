//! Limits that must hold throughout.

use costate::autodiff::Tape;
use costate::controllers::design::Design;
use costate::strategies::automatic;
use costate::{Controller, Options, ProblemFile};

use crate::{Rig, passed, solved, text};

#[test]
fn a_current_keeps_its_limit_between_the_samples() {
    let controller = passed(&text("buck")).trained.controller;
    let rig =
        Rig::new(1e-4, |[i, v]: [f64; 2], d: &[f64], _: &[f64]| [(24.0 * d[0] - v) / 47e-6, (i - v / 6.0) / 100e-6]);
    let run = rig.run(&controller, [0.0, 0.0], &[(100, &[12.0]), (3, &[3.0]), (100, &[12.0]), (100, &[3.0])]);
    // The rig's own rule is good to about a thousandth.
    run.keeps(0, -5.005, 5.005).keeps(1, -1.0, 13.0).ends(1, 3.0, 0.05);
}

#[test]
fn a_reactor_is_heated_without_igniting() {
    let controller = passed(&text("hot_reactor")).trained.controller;
    let rig = Rig::new(0.05, |[conc, temp]: [f64; 2], u: &[f64], _: &[f64]| {
        let rate = 7.2e10 * (-8750.0 / temp).exp() * conc;
        [1.0 - conc - rate, 350.0 - temp + 209.205 * rate + 2.09205 * (u[0] - temp)]
    });
    for gap in [3, 20, 200] {
        let spells: [(usize, &[f64]); 3] = [(gap, &[365.0]), (gap, &[320.0]), (400, &[365.0])];
        rig.run(&controller, [0.95, 325.0], &spells).keeps(1, 280.0, 400.0).ends(1, 365.0, 0.2);
    }
}

#[test]
fn a_room_is_kept_just_warm_enough_for_any_change_of_weather() {
    let controller = passed(&text("cheap_heat")).trained.controller;
    let rig = Rig::new(0.25, |[air, floor]: [f64; 2], heat: &[f64], outside: &[f64]| {
        [(0.9 * (floor - air) - 0.1 * (air - outside[0])) / 0.6, (heat[0] - 0.9 * (floor - air)) / 2.5]
    });
    // The plant is linear, so the least reserve is the dip from any steady state under full heat in the worst weather.
    let full_heat = Controller { step: Tape::trace(3, |graph, _| graph.constants(&[6.0])), ..controller.clone() };
    let dip = rig
        .run(&full_heat, [20.5, 20.5 + 10.5 / 9.0], &[(20, &[-5.0])])
        .states
        .iter()
        .map(|x| 20.5 - x[0])
        .fold(0.0, f64::max);
    rig.run(&controller, [20.5, 22.0], &[(200, &[10.0])]).ends(0, 20.0 + 1.1 * dip, 0.1 * dip);
    rig.run(&controller, [20.5, 22.0], &[(200, &[10.0]), (200, &[-5.0])]).keeps(0, 20.0, 24.0).ends(0, 20.0, 0.02);
}

#[test]
fn a_limit_on_commands_alone_holds_whatever_the_plant() {
    let controller = passed(&text("circle")).trained.controller;
    let motor = |[id, iq]: [f64; 2], u: &[f64], _: &[f64]| {
        [
            (u[0] - 0.018 * id + 900.0 * 1.44e-3 * iq) / 0.37e-3,
            (u[1] - 0.018 * iq - 900.0 * (0.37e-3 * id + 0.066)) / 1.44e-3,
        ]
    };
    let rig = Rig { in_flight: vec![vec![129.0, 50.0]], ..Rig::new(1e-4, motor) };
    let run = rig.run(&controller, [-20.0, 100.0], &[(200, &[-20.0, -120.0]), (400, &[-120.0, 120.0])]);
    let longest = run.commands.iter().map(|u| u[0].hypot(u[1])).fold(0.0, f64::max);
    assert!((230.0..=231.0).contains(&longest), "{longest}");
    run.ends(1, 120.0, 2.0);
}

#[test]
fn limits_are_kept_under_a_load_that_is_only_estimated() {
    let boiler = |load: f64| {
        Rig::new(1.0, move |[core, temp]: [f64; 2], u: &[f64], _: &[f64]| {
            [(u[0] - 2.0 * (core - temp)) / 20.0, (2.0 * (core - temp) - 0.3 * (temp - 20.0) - load) / 60.0]
        })
    };
    let offset_free = passed(&text("boiler")).trained.controller;
    boiler(20.0).run(&offset_free, [20.0, 20.0], &[(900, &[80.0])]).keeps(0, 0.0, 100.0).ends(1, 80.0, 0.05);

    let text = text("boiler").replace("offset_free = true", "").replace("load = 0", "load = 6");
    let adaptive = solved(&text, Options { adaptive: true, ..Options::default() }).trained.controller;
    boiler(15.0).run(&adaptive, [20.0, 20.0], &[(900, &[80.0])]).keeps(0, 0.0, 100.0).ends(1, 80.0, 0.2);
}

#[test]
fn a_set_point_on_a_limit_is_reached() {
    let controller = passed(&text("no_reverse")).trained.controller;
    let rig = Rig::new(0.1, |_: [f64; 1], a: &[f64], _: &[f64]| [a[0]]);
    rig.run(&controller, [1.2], &[(400, &[0.0])]).keeps(0, -1e-6, 1.2).ends(0, 0.0, 1e-5);
}

#[test]
fn a_rocket_lands_within_its_cones() {
    let controller = passed(&text("rocket")).trained.controller;
    let rig = Rig::new(0.05, |x: [f64; 6], f: &[f64], _: &[f64]| {
        [x[3], x[4], x[5], f[0] / 10.0, f[1] / 10.0, f[2] / 10.0 - 9.81]
    });
    let run = rig.run(&controller, [4.4, 2.2, 22.0, -3.3, 2.2, -4.95], &[(600, &[])]);
    assert!(run.commands.iter().all(|f| f[0].hypot(f[1]) <= 0.25 * f[2]));
    assert!(run.states.iter().all(|x| x[0].hypot(x[1]) <= 0.5 * x[2]));
    run.ends(2, 0.0, 0.05);
}

#[test]
fn a_run_beyond_a_table_is_cautioned_under_the_headline() {
    let verdict = passed(&text("table_edge")).verdict;
    let summary = verdict.to_string();
    assert!(summary.lines().nth(1).unwrap().starts_with("Caution: The argument of `lift(a)` spans [-10."), "{summary}");
    assert!(verdict.states.len() == 2 && verdict.states[1].value.high > 10.0);
    assert!(passed(&text("table_edge").replace("-1, 0, 1]", "-20, 0, 20]")).verdict.cautions.is_empty());
}

#[test]
fn a_crane_keeps_its_speed_though_a_strong_drive_has_commands_in_flight() {
    for delay in [0, 2] {
        let controller = passed(&text("crane").replace("delay = 2", &format!("delay = {delay}"))).trained.controller;
        for (gain, cable) in [(1.3, 2.0), (1.3, 4.0), (1.0, 3.0)] {
            let slope = |[_, v, angle, turn]: [f64; 4], a: &[f64], _: &[f64]| {
                [v, gain * a[0], turn, -(9.81 * angle.sin() + gain * a[0] * angle.cos()) / cable]
            };
            let rig = Rig { in_flight: vec![vec![0.0]; delay], ..Rig::new(0.05, slope) };
            let run = rig.run(&controller, [-3.0, 0.3, 0.1, -0.1], &[(200, &[3.0]), (1200, &[-2.6])]);
            run.keeps(1, -1.0, 1.0).ends(0, -2.6, if gain == 1.0 { 0.03 } else { 0.3 });
        }
    }
}

#[test]
fn a_lift_keeps_its_speed_though_its_force_can_only_ramp() {
    let controller = passed(&text("lift")).trained.controller;
    for mass in [420.0, 600.0] {
        let slope = |[_, v]: [f64; 2], force: &[f64], _: &[f64]| [v, force[0] / mass - 9.81];
        let rig = Rig { in_flight: vec![vec![500.0 * 9.81]], ..Rig::new(0.05, slope) };
        let run = rig.run(&controller, [12.0, 0.0], &[(160, &[0.0]), (30, &[12.0]), (40, &[0.0]), (600, &[10.0])]);
        run.keeps(0, -0.5, 13.0).keeps(1, -1.6, 1.6).ends(0, 10.0, 0.06);
        assert!(run.commands.windows(2).all(|pair| (pair[1][0] - pair[0][0]).abs() <= 200.01));
    }
}

#[test]
fn a_ram_keeps_its_pressure_though_its_goal_is_reversed_at_any_pace() {
    let mut attempts = (0..3).map(|seed| solved(&text("ram"), Options { seed, ..Options::default() }));
    let controller = attempts.find(|checked| checked.verdict.passed()).unwrap().trained.controller;
    let rig = Rig::new(0.002, |[_, v, pressure, spool]: [f64; 4], u: &[f64], _: &[f64]| {
        let flow = 1.3e-7 * spool * (1.6e7 - (50.0 * spool).tanh() * pressure).max(1e4).sqrt();
        [
            v,
            (1e-3 * pressure - 800.0 * v) / 150.0,
            2.8e12 * (flow - 1e-3 * v - 3e-12 * pressure),
            (u[0] - spool) / 0.008,
        ]
    });
    for paces in (6..90).step_by(3).flat_map(|out| (6..90).step_by(7).map(move |back| [out, back])) {
        let spells: Vec<(usize, &[f64])> = (0..10).map(|it| (paces[it % 2], &[[0.12], [-0.12]][it % 2][..])).collect();
        rig.run(&controller, [-0.1, 0.0, 0.0, 0.0], &spells).keeps(2, -1.4e7, 1.4e7);
    }
}

#[test]
fn the_verdict_repeats_what_training_saw_fail() {
    let mut problem = ProblemFile::from_text("test.toml", text("drone")).problem().unwrap();
    // From the highest speeds there is no room to brake.
    problem.states[1].start.low = -6.0;
    let options = Options { effort: 0.25, ..Options::default() };
    let checked = costate::solve(&problem, &options).unwrap();
    let design = Design::new(&problem).unwrap();
    let budget = automatic::Options { seed: options.seed, effort: options.effort };
    let known = automatic::learn(&design, &budget, &mut |_| {}).suspects;
    let tried = |case| checked.verdict.evidence.cases.iter().any(|(it, _)| it == case);
    assert!(!checked.verdict.passed() && !known.is_empty() && known.iter().all(tried));
}
