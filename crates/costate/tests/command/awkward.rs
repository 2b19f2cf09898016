//! Plants that once defeated the design or the trainer, through the library. Each file says what is awkward about it.

use costate::{Checked, Error, Options};

fn solve(name: &str) -> Result<Checked, Error> {
    let problem = costate::read(format!("{}/tests/awkward/{name}.toml", env!("CARGO_MANIFEST_DIR")), &[])?;
    costate::solve(&problem, &Options { effort: 0.5, ..Options::default() })
}

fn passes(name: &str) {
    let verdict = solve(name).unwrap_or_else(|error| panic!("{error}")).verdict;
    assert!(verdict.passed(), "{verdict}\n{}", verdict.causes().join("\n"));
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
    steep_friction
    tied_rest_points
    two_delays
    unbounded_control
    wall
}

#[test]
fn a_dead_zone_is_refused_by_its_control() {
    let Err(Error::Refusal(refusal)) = solve("dead_zone") else { panic!("it should be refused") };
    assert!(refusal.to_string().contains("`u`"), "{refusal}");
}
