//! Plants that once defeated the design or the trainer, through the library. Each file says what is awkward about it.

use costate::{Checked, Error, Options};

fn solve(name: &str) -> Result<Checked, Error> {
    let problem = costate::read(format!("{}/tests/awkward/{name}.toml", env!("CARGO_MANIFEST_DIR")), &[])?;
    costate::solve(&problem, &Options { effort: 0.5, ..Options::default() })
}

pub fn passes(name: &str) -> Checked {
    let checked = solve(name).unwrap_or_else(|error| panic!("{error}"));
    assert!(checked.verdict.passed(), "{}\n{}", checked.verdict, checked.verdict.causes().join("\n"));
    checked
}

macro_rules! passing {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            passes(stringify!($name));
        }
    )*};
}

passing! {
    cogging
    compass
    cruise
    discounted_oven
    empty_tanks
    harvest
    hydraulic_ram
    large_offset
    late_converter
    levitation
    no_cost_on_control
    noisy_oscillator
    obstacle
    one_start
    ramp
    rest_on_a_defined_limit
    rest_on_a_limit
    reversing_drive
    steep_friction
    sticky_cart
    sticky_motor
    tied_rest_points
    two_delays
    unbounded_control
    wall
}

#[test]
fn a_quaternion_and_its_negative_get_the_same_torque() {
    let controller = passes("quaternion_flip").trained.controller;
    let torque = |side: f64| controller.start().step(&[0.955 * side, 0.296 * side, 0.0, 0.0, 0.0, 0.0, 0.0], &[])[0];
    assert!(torque(1.0) < -0.4 && (torque(1.0) - torque(-1.0)).abs() < 1e-5);
}

#[test]
fn a_dead_zone_is_refused_by_its_control() {
    let Err(Error::Refusal(refusal)) = solve("dead_zone") else { panic!("it should be refused") };
    assert!(refusal.to_string().contains("`u`"), "{refusal}");
}
