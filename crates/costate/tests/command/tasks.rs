//! Tasks, against closed forms and simulators of the tests' own.

use costate::autodiff::{Pack, random};
use costate::controllers::Running;
use costate::controllers::task::DONE;
use costate::{Controller, Error, Options, ProblemFile, tasks};

use crate::{Desk, assert_near, example};

const DASH: &str = r#"
dt = 0.1
horizon = 80
cost = "dt"
[states]
x = { start = [-1, 1] }
v = { start = [-0.5, 0.5] }
[controls]
u = { limits = [-1, 1] }
[derivatives]
x = "v"
v = "u"
[goal]
x = [-0.05, 0.05]
v = [-0.1, 0.1]
"#;

fn solved(text: &str) -> tasks::Checked {
    let checked =
        tasks::solve(&ProblemFile::from_text("p.toml", text).problem().unwrap(), &Options::default()).unwrap();
    assert!(checked.verdict.passed(), "{}{:?}", checked.verdict, checked.verdict.causes());
    checked
}

fn is_done(controller: &Controller, running: &Running) -> bool {
    running.memory[controller.memory.iter().position(|cell| cell.name == DONE).unwrap()].lane(0) == 1.0
}

#[test]
fn the_finite_linear_quadratic_case_matches_the_riccati_recursion() {
    let checked = solved(include_str!("../tasks/finite_lq.toml"));
    // The value is `p x² + 2 q x v + r v²`.
    let (mut p, mut q, mut r) = (10.0, 0.0, 4.0);
    for _ in 0..20 {
        let form = |[a, b]: [f64; 2], [c, d]: [f64; 2]| p * a * c + q * (a * d + b * c) + r * b * d;
        let [x, v, u] = [[1.0, 0.1], [0.2, 1.02], [0.0, 0.2]];
        let left = |a, b| form(a, b) - form(a, u) * form(b, u) / (0.3 + form(u, u));
        (p, q, r) = (1.0 + left(x, x), left(x, v), 0.5 + left(v, v));
    }
    for (mut x, mut v) in [(1.0, 1.0), (-1.0, 0.3), (0.4, -0.9), (0.0, 0.7), (-0.5, -0.2)] {
        let (least, mut running, mut cost) = (p * x * x + 2.0 * q * x * v + r * v * v, checked.controller.start(), 0.0);
        for _ in 0..20 {
            let u = running.step(&[x, v], &[])[0];
            assert!(!is_done(&checked.controller, &running));
            cost += x * x + 0.5 * v * v + 0.3 * u * u;
            (x, v) = (x + 0.2 * v, 0.1 * x + 1.02 * v + 0.2 * u);
        }
        assert_near(cost + 10.0 * x * x + 4.0 * v * v, least, 1e-3);
        assert!(running.step(&[x, v], &[]) == [0.0] && is_done(&checked.controller, &running));
    }
    assert!(checked.verdict.optimum.unwrap().excess < 1e-3);
}

#[test]
fn a_least_time_move_is_done_in_c_and_judged_on_other_plants() {
    let desk = Desk::trained(DASH);
    desk.write("driver.c", include_str!("../tasks/driver.c"));
    let printed = desk.expect(0, "cc -std=c99 -Wall -Werror -Iout driver.c out/controller.c -lm -o run; ./run").stdout;
    // Full force each way covers 0.95, and leaves a speed of 0.1, in 2√0.955 − 0.1 = 1.85.
    assert!(["19\n19\n", "20\n20\n"].contains(&printed.as_str()), "{printed}");
    let run = desk.simulate("--state 1,0");
    assert_eq!(run.header, ["time", "x", "v", "u", "cost"]);
    assert!(run.last("time") <= 2.0 && run.last("x").abs() <= 0.05);
    desk.succeed("export out/controller.costate --format rust --out rust");

    // From 1 at a speed of 0.5 it takes 2.4 at least.
    desk.write("short.toml", DASH.replace("horizon = 80", "horizon = 12"));
    desk.stop(1, "check short.toml out/controller.costate", "seems impossible");
    // Here it is the controller that is at fault: it rushes where it should creep.
    desk.write("slow.toml", DASH.replace("[-0.5, 0.5] }", "[-0.1, 0.1], limits = [-0.4, 0.4] }"));
    desk.stop(1, "check slow.toml out/controller.costate", "Commands were found");
    desk.write("dear.toml", DASH.replace("\"dt\"", "\"0.01*dt + u^2\""));
    // The optimiser saves about half, so this is near the line between a caution and a failure.
    let said = desk.shell("costate check dear.toml out/controller.costate 2>&1").stdout;
    assert!(said.contains("more than commands that") || said.contains("where other commands cost"), "{said}");
    desk.write("tight.toml", DASH.replace("x = [-0.05, 0.05]", "x = [-0.001, 0.001]"));
    desk.stop(1, "check tight.toml out/controller.costate", "sets `done`");
    desk.write(
        "wide.toml",
        DASH.replace("horizon = 80", "horizon = 3").replace("-0.05, 0.05", "-2, 2").replace("-0.1, 0.1", "-2, 2"),
    );
    desk.stop(1, "check wide.toml out/controller.costate", "`done` is not set");
}

#[test]
fn a_task_that_idle_commands_do_is_not_called_impossible() {
    const PUSH: &str = r#"
dt = 0.1
horizon = 40
rests = false
cost = "-x"
states.x = { start = [-0.001, 0.001] }
controls.u = { limits = [-1, 1] }
derivatives.x = "u - x"
"#;
    let desk = Desk::trained(PUSH);
    // Outside the groove, no slope leads back to it.
    desk.write("groove.toml", format!("{PUSH}define.off = '1 - exp(-(x/0.005)^2)'\nlimits.off = [-1, 0.5]"));
    desk.stop(1, "check groove.toml out/controller.costate", "Commands were found");
}

#[test]
fn a_goal_is_reached_through_real_hardware() {
    let controller = solved(include_str!("../tasks/real_axis.toml")).controller;
    for (mass, start, target) in [(0.8, -1.0, 0.5), (1.25, 0.9, -0.4), (1.0, 0.0, 0.3)] {
        let (mut running, mut x, mut v, mut seen, mut sent) =
            (controller.start(), start, 0.0_f64, f64::NAN, vec![0.0; 2]);
        while !is_done(&controller, &running) {
            let force = running.step(&[(seen * 1e3_f64).round() / 1e3], &[target])[0];
            assert!((force - sent[sent.len() - 1]).abs() <= 0.25 && v.abs() <= 0.8 && sent.len() < 160);
            assert!(!is_done(&controller, &running) || ((x - target).abs() <= 0.03 && v.abs() <= 0.08));
            sent.push(force);
            seen = x;
            for _ in 0..50 {
                v += 0.001 * (sent[sent.len() - 3] - 0.1 * v) / mass;
                x += 0.001 * v;
            }
        }
    }
}

#[test]
fn a_goal_that_is_flown_through_is_noticed_through_a_noisy_sensor() {
    let (controller, rng) = (solved(include_str!("../tasks/gate.toml")).controller, &mut random::stream(0, 0));
    for start in 0..20 {
        let (mut running, mut x, mut v) = (controller.start(), -3.0 + 0.05 * f64::from(start), 0.25_f64);
        for step in 0.. {
            let u = running.step(&[x + 0.03 * random::normal(rng)], &[])[0];
            if is_done(&controller, &running) {
                break;
            }
            (x, v) = (x + 0.05 * v + 0.00125 * u, v + 0.05 * u);
            assert!(x < 0.6 && step < 120, "it goes on to {x} at step {step}");
        }
        assert!(x.abs() <= 0.1 && (0.3..=1.5).contains(&v), "done at {x} and {v}");
    }
}

#[test]
fn a_limit_that_is_met_only_after_many_horizons_is_kept_and_judged() {
    let text = include_str!("../tasks/well.toml");
    let desk = Desk::trained(text);
    let (mut running, mut level, mut flow) = (desk.controller().start(), 10.0, 1.0);
    for _ in 0..20_000 {
        let pump = running.step(&[level, flow], &[])[0];
        for _ in 0..10 {
            (level, flow) = (level + 0.1 * (0.008 - 0.02 * flow), flow + 0.1 * (pump - flow) / 3.0);
        }
        assert!(level >= 1.0, "{level}");
    }
    // In the long run it pumps what flows in.
    assert_near(flow, 0.4, 0.02);
    // Full pumping takes more than 400 steps to bring the level from 8 to 3.
    desk.write("shallow.toml", text.replace("[1, 12]", "[3, 12]"));
    desk.stop(1, "check shallow.toml out/controller.costate", "by time");
    desk.write("leaky.toml", text.replace("[1, 12]", "[-inf, 12]").replace("0.008 - 0.02*flow", "-0.0002"));
    desk.stop(1, "check leaky.toml out/controller.costate", "`level` runs away");
}

#[test]
fn a_limit_is_kept_where_breaking_it_would_pay_well() {
    let mut running = solved(include_str!("../tasks/sounding.toml")).controller.start();
    let (mut h, mut v, mut m) = (0.0_f64, 0.0_f64, 1.0);
    for _ in 0..100 {
        let thrust = running.step(&[h, v, m], &[])[0];
        for _ in 0..100 {
            let rising = (thrust - 310.0 * v * v * (-5.0 * h).exp()) / m - (1.0 + h / 100.0).powi(-2);
            (h, v, m) = (h + 2e-3 * v, v + 2e-5 * rising, m - 4e-5 * thrust);
        }
    }
    // With this fuel, IPOPT reaches about 1.28.
    assert!(m >= 0.6 && h > 1.2, "{h} with {m}");
}

#[test]
fn a_head_that_could_wait_for_the_next_move_still_comes_to_rest_on_its_path() {
    let desk = Desk::trained(include_str!("../tasks/plotter.toml"));
    let x = desk.simulate("--state 0,0 --reference 0.85 --steps 200").last("x");
    assert!((x - 0.85).abs() < 0.015, "{x}");
}

#[test]
fn a_task_is_done_by_a_few_units_in_integers() {
    let (full, desk) = (solved(DASH), Desk::with(DASH));
    desk.succeed("train p.toml --out out --within 3 --fixed");
    desk.expect(0, "cd out; cc -std=c99 -DCONTROLLER_TEST_MAIN controller.c controller_test.c -lm; ./a.out");
    let (controller, operations) = (desk.controller(), |it: &Controller| costate::export::Footprint::of(it).operations);
    assert!(controller.fixed.is_some() && 3 * operations(&controller) < operations(&full.controller));
    let (mut running, mut x, mut v, mut steps) = (controller.start(), 1.0_f64, 0.0_f64, 0);
    let mut u = running.step(&[x, v], &[])[0];
    while !is_done(&controller, &running) && steps < 80 {
        (x, v, steps) = (x + 0.1 * v + 0.005 * u, v + 0.1 * u, steps + 1);
        u = running.step(&[x, v], &[])[0];
    }
    assert!(steps <= 21 && x.abs() <= 0.05 && v.abs() <= 0.1, "{x} and {v} after {steps} steps");
    Desk::with(include_str!("../tasks/gate.toml")).stop(2, "train p.toml --out out --fixed", "`[measurements]`");
}

#[test]
fn a_deadline_is_kept_with_noise_and_margins() {
    let controller = solved(include_str!("../tasks/gusty_dock.toml")).controller;
    for gain in [0.8, 1.2] {
        let (mut running, mut x, mut v, mut last) = (controller.start(), -2.0_f64, -0.2_f64, 0.0);
        for step in 0..60 {
            let change = gain * last - 0.005 * (f64::from(step) + 0.5);
            last = running.step(&[x, v], &[])[0];
            (x, v) = (x + 0.1 * v + 0.005 * change, v + 0.1 * change);
        }
        assert!(x.abs() <= 0.05 && v.abs() <= 0.1, "{x} and {v} with a gain of {gain}");
    }
}

#[test]
fn a_previewed_step_is_anticipated() {
    let desk = Desk::trained(example("cutter"));
    assert_eq!(desk.controller().references.len(), 21);
    let row = |step: u32| format!("{:.2},{}\n", 0.05 * f64::from(step), if step < 40 { 0.0 } else { 0.8 });
    desk.write("path.csv", format!("time,path\n{}", (0..100).map(row).collect::<String>()));
    let x = desk.simulate("--state 0,0 --reference-file path.csv 2> notes").column("x");
    // The optimum is symmetric about the step, so it is halfway there when that comes.
    assert!(x[15].abs() < 0.02 && (0.35..0.5).contains(&x[40]) && (x[99] - 0.8).abs() < 0.01, "{x:?}");
}

#[test]
fn a_switch_keeps_its_values_and_its_dwell_beside_a_valve() {
    let mut running = solved(include_str!("../tasks/heat_pump.toml")).controller.start();
    let (mut room, mut store, mut changes, mut last) = (18.0_f64, 30.0, Vec::new(), 0.0);
    for step in 0..600 {
        let [on, valve] = running.step(&[room, store], &[21.0])[..] else { panic!("there are two controls") };
        assert!([0.0, 1.0].contains(&on) && (0.0..=1.0).contains(&valve) && (step < 100 || (room - 21.0).abs() < 0.4));
        changes.extend((on != last).then_some(step));
        let flow = valve * (store - room);
        (room, store, last) = (room + flow / 50.0 - (room - 8.0) / 60.0, store + 1.5 * on - flow / 15.0, on);
    }
    assert!(changes.len() > 4 && changes.windows(2).all(|pair| pair[1] - pair[0] >= 5), "{changes:?}");
}

#[test]
fn the_mountain_car_returns_94() {
    let controller = solved(example("hilltop")).controller;
    let run = |start: i32| {
        let (mut running, mut position, mut velocity, mut reward) =
            (controller.start(), -0.6 + 0.02 * f64::from(start), 0.0_f64, 0.0);
        for _ in 0..999 {
            let push = running.step(&[position, velocity], &[])[0];
            velocity = (velocity + 0.0015 * push - 0.0025 * (3.0 * position).cos()).clamp(-0.07, 0.07);
            position = (position + velocity).clamp(-1.2, 0.6);
            velocity = if position == -1.2 { velocity.max(0.0) } else { velocity };
            reward -= 0.1 * push * push;
            if position >= 0.45 && velocity >= 0.0 {
                return reward + 100.0;
            }
        }
        reward
    };
    let mean = (0..=10).map(run).sum::<f64>() / 11.0;
    assert!(mean >= 94.0, "{mean}");
}

#[test]
fn what_a_task_cannot_have_is_refused_by_name() {
    let never = example("thermostat");
    for (text, words) in [
        (format!("{DASH}[final]\nx = [0, 1]"), "together with `goal`"),
        (format!("{DASH}u = [0, 1]"), "`u` is no state"),
        (format!("rests = true\n{DASH}"), "does not come to rest"),
        (format!("offset_free = true\n{DASH}"), "`offset_free` is not implemented"),
        (DASH.replace("x = [-0.05, 0.05]", "x = [-inf, inf]"), "finite at one end"),
        (DASH.replace("0.5] }", "0.5], limits = [0.2, 1] }"), "beyond its own limits"),
        (DASH.replace("[-1, 1] }\n[d", "[-1, 1], dwell = 2 }\n[d"), "`dwell` needs `values`"),
        (DASH.replace("horizon = 80", "horizon = 900000"), "`horizon` of 20000 steps at most"),
        (never.replace("[0, 1] }", "[1, 1] }"), "different `values`"),
        (never.replace("[0, 1] }", "[0, 1], rate = 1 }"), "together with `values`"),
        (never.replace("5*on", "5*on*time"), "except as `time` in a task"),
        (format!("discount = 0.9\n{never}"), "no `discount`"),
        (format!("{never}r = \"0\"\n[references]\nr = {{ range = [0, 1], preview = 3 }}"), "takes no `preview`"),
    ] {
        Desk::with(&text).stop(2, "train p.toml --out out", words);
    }
    Desk::with(DASH).stop(2, "train p.toml --out out --adaptive", "`--adaptive` is not implemented");
    let problem = ProblemFile::from_text("p.toml", DASH).problem().unwrap();
    assert!(matches!(costate::solve(&problem, &Options::default()), Err(Error::Refusal(_))));

    // Without its goal, the car is a regulator's problem that has no answer.
    let parking =
        example("parking").split("[goal]").next().unwrap().replace("dt*(1 +", "(x^2 + y^2 + sin(heading/2)^2 +");
    Desk::with(&parking).stop(2, "train p.toml --out out", "`[goal]`");
}
