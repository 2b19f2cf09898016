//! Exports, built and run.

use std::fs;

use costate_autodiff::{Number, Tape};
use costate_controllers::Controller;
use costate_export::{ExportError, Format, Options, Saved, export};
use tempfile::TempDir;

use crate::controllers::{every_operation, tangle, with_memory};
use crate::targets::{CC, Step, attempt, compare, exported, exported_commands, random_steps, run};

fn step_at(controller: &Controller, x: f32, y: f32) -> Step {
    [&[0.0, x, y][..], &vec![0.0; controller.controls.len() + 1]].concat()
}

fn gives_the_librarys_commands(format: Format) {
    let controller = every_operation();
    let values = [f32::NAN, f32::NEG_INFINITY, -20.5, -2.0, -0.3, 0.0, 1e-3, 0.7, 1.0, 2.5, 3.0, 9.0, f32::INFINITY];
    let steps: Vec<_> = values.iter().flat_map(|&x| values.map(|y| step_at(&controller, x, y))).collect();
    // A power carries the rounding of its logarithm, times the exponent: here some fifty last bits.
    compare(&controller, format, &steps, 1e-5);
    for controller in [with_memory(), tangle(0, 600, 100)] {
        compare(&controller, format, &random_steps(&controller, format), 5e-6);
    }
}

#[test]
fn c_gives_the_librarys_commands() {
    gives_the_librarys_commands(Format::C);
}

#[test]
fn rust_gives_the_librarys_commands() {
    gives_the_librarys_commands(Format::Rust);
}

#[test]
#[ignore = "needs python3 with onnxruntime"]
fn onnx_gives_the_librarys_commands() {
    gives_the_librarys_commands(Format::Onnx);
}

#[test]
fn memory_is_updated_in_place_without_losing_a_value() {
    for (seed, operations, cells) in [(1, 1, 2), (2, 10, 17), (3, 20, 500)] {
        let controller = tangle(seed, operations, cells);
        compare(&controller, Format::C, &random_steps(&controller, Format::C), 1e-5);
    }
}

#[test]
fn rusts_own_functions_are_accurate_over_all_magnitudes() {
    let step = Tape::trace(2, |_, x| {
        [Number::sqrt, Number::ln, Number::exp, Number::tanh, Number::atan, Number::floor, Number::sin, Number::cos]
            .map(|f| f(x[0]))
            .to_vec()
    });
    let mut controller = Controller { step, ..every_operation() };
    controller.controls.truncate(8);
    let sizes = (1..f32::INFINITY.to_bits()).step_by(400_009).map(f32::from_bits);
    let steps: Vec<_> = sizes.flat_map(|size| [size, -size]).map(|x| step_at(&controller, x, 0.0)).collect();
    for (step, found) in steps.iter().zip(exported_commands(&controller, Format::Rust, &steps)) {
        let x = f64::from(step[1]);
        for (index, (found, exact)) in found.into_iter().zip(controller.step.evaluate(&[x, 0.0])).enumerate() {
            // Near its zeros a sine has an absolute error, and far out one that is less than the angle's own rounding.
            let (exact, least) = (exact as f32, if index < 6 { f32::MIN_POSITIVE } else { step[1].abs().max(1.0) });
            let least = if index >= 6 && least < 1e4 { 1.0 } else { least };
            let is_near = (found - exact).abs() <= 3.0 * f32::EPSILON * exact.abs().max(least);
            let is_same = found == exact || (found.is_nan() && exact.is_nan());
            assert!(is_same || (is_near && exact.is_finite()), "function {index} of {x:e} is {found:e}, not {exact:e}");
        }
    }
}

#[test]
fn two_controllers_link_into_one_program_and_public_cells_have_names() {
    let folder = TempDir::new().unwrap();
    exported(&with_memory(), Format::C, "int", folder.path());
    exported(&every_operation(), Format::C, "Left_2", folder.path());
    let main = r#"
        #include "int.h"
        #include "Left_2.h"
        int int_test(int_memory *), Left_2_test(Left_2_memory *);
        int main(void) {
            int_memory one;
            Left_2_memory other;
            if (int_test(&one) || Left_2_test(&other)) return 1;
            one.extra_gain = 2.0f;
            one.value_int = 3.0f;
            int_restart(&one);
            return !(one.extra_gain == 2.0f && one.value_int == 0.0f && INT_REFERENCES == 1 && LEFT_2_STATES == 2);
        }"#;
    fs::write(folder.path().join("main.c"), format!("{main}\n")).unwrap();
    let symbols = run(&folder, &format!("{CC} -c *.c && cc *.o -lm && ./a.out && nm int.o Left_2.o"));
    let symbols = String::from_utf8(symbols).unwrap();
    assert!(![" b ", " B ", " d ", " D ", "alloc"].iter().any(|mark| symbols.contains(mark)), "{symbols}");
}

#[test]
fn test_vectors_catch_a_small_error_in_memory_and_a_lost_guard() {
    for (right, wrong) in [("0.25f", "0.251f"), ("if_finite(", "if_finite(1.0f / 0.0f + "), ("fabsf(", "0 * isnan(")] {
        let folder = TempDir::new().unwrap();
        exported(&with_memory(), Format::C, "controller", folder.path());
        let source = fs::read_to_string(folder.path().join("controller.c")).unwrap();
        let (tables, code) = source.split_once("static void step_part0").unwrap();
        let damaged = format!("{tables}static void step_part0{}", code.replace(right, wrong));
        fs::write(folder.path().join("controller.c"), damaged).unwrap();
        run(&folder, "cc -DCONTROLLER_TEST_MAIN *.c -lm");
        assert_eq!(attempt(&folder, "./a.out").status.code(), Some(1), "{wrong} for {right} went unseen");
    }
}

#[test]
fn a_failed_controller_is_refused_or_marked() {
    let unchecked = Options { unchecked: true, ..Options::default() };
    for format in Format::ALL {
        let mut saved = Saved { controller: every_operation(), passed: false };
        assert_eq!(export(&saved, format, &Options::default()), Err(ExportError::FailedVerdict));
        for passed in [false, true] {
            saved.passed = passed;
            for file in export(&saved, format, &unchecked)
                .unwrap()
                .iter()
                .filter(|file| !file.name.to_lowercase().contains("test"))
            {
                assert_eq!(String::from_utf8_lossy(&file.bytes).contains("UNCHECKED"), !passed, "{}", file.name);
            }
        }
    }
}

#[test]
fn unusable_names_are_refused() {
    let saved = Saved { controller: every_operation(), passed: true };
    for name in ["", "2nd", "_x", "my-cart", "../up", "θ", "a b", "x*/", "math", "Stdio", &"long".repeat(20)] {
        let refusal = export(&saved, Format::C, &Options { name: name.into(), unchecked: false }).unwrap_err();
        assert!(refusal.to_string().contains(name), "{refusal}");
    }
}

#[test]
fn rusts_power_is_as_accurate_as_the_manual_says() {
    let mut controller = Controller { step: Tape::trace(2, |_, x| vec![x[0].powf(x[1])]), ..every_operation() };
    controller.controls.truncate(1);
    let pairs = (-400..=400).flat_map(|at| [-2.0, -0.7, 0.3, 1.5, 2.0].map(|y| ((at as f32 / 40.0).exp(), y)));
    let steps: Vec<_> = pairs.map(|(x, y)| step_at(&controller, x, y)).collect();
    for (step, found) in steps.iter().zip(exported_commands(&controller, Format::Rust, &steps)) {
        let exact = f64::from(step[1]).powf(step[2].into());
        assert!((f64::from(found[0]) / exact - 1.0).abs() < 4e-6, "{found:?} for {exact} at {step:?}");
    }
}
