//! Readings and references that are not finite, in every language and under any flags.

use std::fs;
use std::sync::Arc;

use costate_autodiff::{Number, Tape};
use costate_controllers::Controller;
use costate_controllers::guard::BadInputs;
use costate_export::Format;
use tempfile::TempDir;

use crate::controllers::{every_operation, network, with_memory};
use crate::targets::{
    CC, RUSTC, Step, built_commands, exported, exported_commands, library_commands, random_steps, run,
};

const NAN: f32 = f32::NAN;
const INFINITY: f32 = f32::INFINITY;

/// Whether to restart, the first reading, the reference that is told, and the one that must be followed.
const STORY: [(bool, f32, f32, f32); 10] = [
    (false, 0.125, NAN, 0.25),
    (false, 0.375, NAN, 0.25),
    (false, 0.375, -0.75, -0.75),
    (false, 0.0, NAN, -0.75),
    (false, NAN, INFINITY, -0.75),
    (false, 0.0, 3.0, 3.0),
    (false, 0.0, -INFINITY, 3.0),
    (true, 9.0, NAN, 1.0),
    (true, INFINITY, NAN, NAN),
    (false, -0.25, NAN, -0.5),
];

fn story() -> Vec<Step> {
    STORY
        .iter()
        .map(|&(restart, reading, told, _)| vec![f32::from(restart), reading, 0.0, told, 0.0, 0.0, 0.0])
        .collect()
}

#[track_caller]
fn assert_follows_the_story(commands: Vec<Vec<f32>>) {
    let followed: Vec<f32> = commands.iter().map(|commands| commands[1]).collect();
    assert_eq!(format!("{followed:?}"), format!("{:?}", STORY.map(|(.., wanted)| wanted)));
}

#[test]
fn a_bad_reference_leaves_the_last_good_one_or_else_the_nearest() {
    let single = |commands: Vec<f64>| commands.into_iter().map(|command| command as f32).collect();
    assert_follows_the_story(library_commands(&network(), &story()).into_iter().map(single).collect());
    assert_follows_the_story(exported_commands(&network(), Format::C, &story()));
    assert_follows_the_story(exported_commands(&network(), Format::Rust, &story()));
}

#[test]
fn the_caller_is_told() {
    let mut running = network().start();
    running.step(&[f64::NAN, f64::INFINITY], &[f64::NAN]);
    assert_eq!(running.bad_inputs(0), BadInputs { readings: 2, references: 1 });
    running.step(&[0.0, 0.0], &[0.0]);
    assert_eq!(running.bad_inputs(0), BadInputs::default());

    let folder = TempDir::new().unwrap();
    [Format::C, Format::Rust].into_iter().for_each(|format| exported(&network(), format, "law", folder.path()));
    let c = r#"
        #include <math.h>
        #include "law.h"
        int main(void) {
            const float bad[] = {NAN, INFINITY}, good[] = {0, 0};
            float control[2];
            law_memory memory;
            law_init(&memory);
            law_step(&memory, bad, bad, control);
            if (memory.bad_readings != 2 || memory.bad_references != 1) return 1;
            law_step(&memory, good, good, control);
            return memory.bad_readings != 0 || memory.bad_references != 0;
        }
    "#;
    let rust = "mod law;
        fn main() {
            let mut law = law::Controller::new();
            law.step(&[0.0, f32::NAN], &[f32::INFINITY]);
            assert_eq!([law.bad_readings, law.bad_references], [1.0, 1.0]);
        }";
    fs::write(folder.path().join("main.c"), c.trim_end().to_owned() + "\n").unwrap();
    fs::write(folder.path().join("main.rs"), rust).unwrap();
    run(
        &folder,
        &format!("{CC} -ffast-math -c law.c && {CC} law.o main.c -lm && ./a.out && {RUSTC} main.rs && ./main"),
    );
}

/// Every way in which a tape looks at a number that may not be finite.
fn comparisons() -> Controller {
    let step = Tape::trace(2, |graph, inputs| {
        let (x, y, [one, two]) = (inputs[0], inputs[1], [1.0, 2.0].map(|value| graph.constant(value)));
        let (infinity, table) = (graph.constant(f64::INFINITY), Arc::from([3.0, -1.0, 0.25]));
        let of_inputs = [x.if_less(y, one, two), x.min(y), x.max(y), x.clamp(-one, two), x.look_up(&table)];
        let of_results =
            [(x / y).finite_or(two), (x.abs() + y.abs()).if_less(infinity, one, two), x.sqrt().finite_or(-one)];
        [&of_inputs[..], &of_results, &[(x - y).abs().if_less(two, one, two), x.finite_or(one).min(two)]].concat()
    });
    let mut controller = Controller { step, ..every_operation() };
    controller.controls.truncate(10);
    controller
}

fn guards_hold_with(cc: &str) {
    assert_follows_the_story(built_commands(&network(), Format::C, &story(), cc));
    let values = [NAN, -NAN, -INFINITY, -2.0, -0.0, 0.0, 0.25, 1.0, 16.0, INFINITY];
    let pairs = values.iter().flat_map(|&x| values.map(|y| [&[0.0, x, y][..], &[0.0; 11]].concat())).collect();
    for (controller, steps) in [(comparisons(), pairs), (with_memory(), random_steps(&with_memory(), Format::C))] {
        let (found, wanted) =
            (built_commands(&controller, Format::C, &steps, cc), library_commands(&controller, &steps));
        for ((step, found), wanted) in steps.iter().zip(found).zip(wanted) {
            let agree = |(&found, &wanted): (&f32, &f64)| {
                let found = f64::from(found);
                found == wanted || (found - wanted).abs() < 1e-4 || (found.is_nan() && wanted.is_nan())
            };
            assert!(found.iter().zip(&wanted).all(agree), "{cc}: {found:?}, not {wanted:?}, at {:?}", &step[..4]);
        }
    }
}

#[test]
fn guards_hold_when_the_compiler_takes_every_number_for_finite() {
    guards_hold_with(&format!("{CC} -O3 -ffast-math"));
    guards_hold_with(&format!("{CC} -Os -ffinite-math-only"));
}

#[test]
#[ignore = "needs clang"]
fn guards_hold_with_clang() {
    for flags in ["-O2 -fno-honor-nans", "-O2 -fno-honor-infinities", "-O3 -ffast-math", "-O0 -ffast-math"] {
        guards_hold_with(&format!("clang -std=c99 -Wall -Wextra -Werror -pedantic {flags}"));
    }
}
