//! Actuators that are a little wrong.

use crate::{Rig, passed, text};

#[test]
fn an_optimum_that_rings_gives_up_a_little_cost_unless_no_margins_are_asked_for() {
    let (robust, optimal) =
        (passed(&text("ringing")), passed(&(text("ringing") + "[margins]\ngain = [1, 1]\ndelay = 0")));
    assert!(robust.verdict.cost < 1.02 * optimal.verdict.cost && robust.trained.notes.concat().contains("margins"));
    let verdict =
        costate::verify::check(&robust.trained.design, &optimal.trained.controller, &Default::default()).unwrap();
    assert!(!verdict.passed() && verdict.causes().concat().contains("`[margins]`"), "{verdict}");

    // Half a sample of delay is two steps of half the length, of which the first has the last command.
    for gain in [0.85, 1.15] {
        let (mut running, mut x, mut v, mut last) = (robust.trained.controller.start(), 1.0, 1.0, 0.0);
        for _ in 0..2000 {
            let command = running.step(&[x, v], &[])[0];
            for force in [gain * last, gain * command] {
                (x, v) = (x + 0.025 * (v + 0.0125 * force), v + 0.025 * force);
            }
            last = command;
        }
        assert!(x.abs() < 1e-4 && last.abs() < 1e-2, "{x} under {last}");
    }
}

#[test]
fn a_robot_balances_on_a_flat_or_a_fresh_battery() {
    let controller = passed(&text("balancing")).trained.controller;
    for battery in [0.9, 1.0, 1.1] {
        let robot = move |[_, spin, tilt, rate]: [f64; 4], duty: &[f64], _: &[f64]| {
            let (body, torque) = (0.316 * 0.023, 0.36 * battery * (duty[0] - (spin - rate) / (29.0 * battery)));
            let (a, b, c) = (53.78e-6 + 0.358 * 0.0016, body * 0.04 * tilt.cos(), 444.43e-6 + body * 0.023);
            let (first, second) = (torque + body * 0.04 * rate * rate * tilt.sin(), body * 9.81 * tilt.sin() - torque);
            [spin, (c * first - b * second) / (a * c - b * b), rate, (a * second - b * first) / (a * c - b * b)]
        };
        let rig = Rig { sense: |[wheel, _, tilt, rate]| vec![wheel - tilt, rate], ..Rig::new(0.01, robot) };
        let run = rig.run(&controller, [0.0, 1.0, 0.2, 0.5], &[(500, &[8.0]), (700, &[-8.0])]);
        // The cost charges for the duty of spin / 29, so the robot rests a little short of its goal.
        run.keeps(2, -1.2, 1.2).ends(1, -8.0 * 0.02 / (0.02 + 29_f64.powi(-2)), 0.15);
    }
}

#[test]
fn a_ball_is_held_at_its_set_point_whatever_its_mass_and_the_coils_warmth() {
    let controller = passed(&text("levitation")).trained.controller;
    for (mass, resistance) in [(0.062, 11.0), (0.074, 12.0)] {
        let magnet = move |[gap, v, i]: [f64; 3], volt: &[f64], _: &[f64]| {
            [v, 9.81 - 6.53e-5 * i * i / (2.0 * mass * gap * gap), (volt[0] - resistance * i) / 0.1]
        };
        let rig = Rig { sense: |[gap, _, i]| vec![gap, i], ..Rig::new(0.002, magnet) };
        let run = rig.run(&controller, [0.009, 0.0, 1.3], &[(300, &[0.007]), (900, &[0.012])]);
        run.keeps(0, 0.002, 0.016).ends(0, 0.012, 1e-5);
    }
}

#[test]
fn law_and_filter_are_tuned_together_where_noise_meets_a_limit() {
    use costate_controllers::closed_loop::{ClosedLoop, Conditions};
    use costate_controllers::design::Design;

    let costate::Trained { design: tuned, notes, .. } = passed(&text("noisy_sensor")).trained;
    let separate = Design::new(tuned.problem()).unwrap();
    let starts = costate_verify::starts_on_nominal_plant(&separate, 7, 1024);
    let [together, apart] = [&tuned, &separate].map(|design| {
        let controller = costate_controllers::observer::complete(design, &design.linear_law()).unwrap();
        let system = ClosedLoop::new(design.problem(), design.sampled(), &controller).unwrap();
        system.costs(&starts, design.problem().horizon, &Conditions::default()).iter().sum::<f64>()
    });
    assert!(together < 0.99 * apart, "{together} against {apart}");
    assert!(!notes.iter().any(|note| note.contains("margins")), "{notes:?}");
}
