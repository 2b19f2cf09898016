//! Trained controllers on plants that stick, in a simulation that stops at each zero of the speed.

use costate::Controller;

use crate::awkward::passes;

/// `mass·v′ = gain·u − load − dry·sign(v) − viscous·v`.
#[derive(Clone, Copy)]
struct Slider {
    dt: f64,
    mass: f64,
    gain: f64,
    load: f64,
    dry: f64,
    viscous: f64,
}

const TURRET: Slider = Slider { dt: 0.01, mass: 0.05, gain: 1.0, load: 0.0, dry: 0.25, viscous: 0.02 };
const LIFT: Slider = Slider { dt: 0.02, mass: 0.4, gain: 1.0, load: 0.6, dry: 0.35, viscous: 4.5 };

impl Slider {
    /// The position, the speed and the command at each of the last hundred of 800 steps.
    fn late(self, controller: &Controller, start: f64, goal: f64) -> Vec<[f64; 3]> {
        let (mut running, mut x, mut v, h) = (controller.start(), start, 0.0_f64, self.dt / 100.0);
        let step = |_| {
            let command = running.step(&[x, v], &[goal])[0];
            let force = self.gain * command - self.load;
            for _ in 0..100 {
                if v != 0.0 || force.abs() > self.dry {
                    let way = if v == 0.0 { force.signum() } else { v.signum() };
                    let next = v + h * (force - self.dry * way - self.viscous * v) / self.mass;
                    let next = if next * way > 0.0 { next } else { 0.0 };
                    (x, v) = (x + h * (v + next) / 2.0, next);
                }
            }
            [x, v, command]
        };
        (0..800).map(step).collect::<Vec<_>>().split_off(700)
    }

    /// It stands still within `tolerance` of the goal, and the command no longer leans on the friction.
    #[track_caller]
    fn assert_arrives(self, controller: &Controller, start: f64, goal: f64, tolerance: f64) {
        for [x, v, command] in self.late(controller, start, goal) {
            let idle = (command - self.load).abs() < 0.01 * self.dry;
            assert!((x - goal).abs() < tolerance && v == 0.0 && idle, "from {start}: {x}, {v} under {command}");
        }
    }
}

#[test]
fn a_turret_arrives_and_does_not_hunt_with_less_friction_or_more_gain() {
    let controller = passes("dry_turret").trained.controller;
    for turret in [TURRET, Slider { dry: 0.85 * TURRET.dry, ..TURRET }, Slider { gain: 1.15, ..TURRET }] {
        for start in [-1.0, 0.2, 0.26, 0.35, 1.0] {
            turret.assert_arrives(&controller, start, 0.3, 0.01);
        }
    }
}

#[test]
fn a_lift_that_friction_and_a_command_hold_together_arrives() {
    let controller = passes("sticky_lift").trained.controller;
    for start in [0.0, 0.5, 0.59, 0.7, 1.2] {
        LIFT.assert_arrives(&controller, start, 0.6, 0.006);
    }
}
