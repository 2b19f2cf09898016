//! Building and running exports as their users would.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use costate_autodiff::random;
use costate_controllers::Controller;
use costate_export::{Format, Options, Saved, export, write_all};
use tempfile::TempDir;

pub const CC: &str = "cc -std=c99 -O2 -Wall -Wextra -Werror -pedantic -Wdouble-promotion -Wconversion -Wshadow";
pub const RUSTC: &str = "rustc --edition 2021 --deny warnings";

/// What is called: 0, step; 1, restart and then step; 2, sample. Then the inputs, and a sampler's random numbers.
pub type Step = Vec<f32>;

pub fn exported(controller: &Controller, format: Format, name: &str, folder: &Path) {
    let saved = Saved { controller: controller.clone(), passed: true };
    write_all(folder, &export(&saved, format, &Options { name: name.into(), unchecked: false }).unwrap()).unwrap();
}

pub fn attempt(folder: impl AsRef<Path>, script: &str) -> Output {
    Command::new("sh").args(["-c", script]).current_dir(folder).output().unwrap()
}

/// What a script prints. It must succeed.
pub fn run(folder: impl AsRef<Path>, script: &str) -> Vec<u8> {
    let Output { status, stdout, stderr } = attempt(folder, script);
    assert!(status.success(), "{script}\n{}", String::from_utf8_lossy(&[stdout, stderr].concat()));
    stdout
}

/// A run with a restart, bad readings and references and, if the controller has a sampler, samples. ONNX has only steps.
pub fn random_steps(controller: &Controller, format: Format) -> Vec<Step> {
    let rng = &mut random::stream(1, 0);
    let width = controller.measurements.len() + controller.references.len() + controller.controls.len() + 1;
    let step = |step: usize| {
        let mut row: Step = (0..=width).map(|_| random::uniform(rng, -1.0, 1.0) as f32).collect();
        row[0] = match step {
            _ if format == Format::Onnx => 0.0,
            30 => 1.0,
            _ if step % 4 == 3 && controller.randomised.is_some() => 2.0,
            _ => 0.0,
        };
        row[1] = if step == 10 { f32::NAN } else { row[1] };
        if !controller.references.is_empty() && [14, 15, 30].contains(&step) {
            row[1 + controller.measurements.len()] = f32::NAN;
        }
        row
    };
    (0..40).map(step).collect()
}

/// The commands of an export for each step. The export must also pass its own test vectors.
pub fn exported_commands(controller: &Controller, format: Format, steps: &[Step]) -> Vec<Vec<f32>> {
    built_commands(controller, format, steps, CC)
}

/// Like [`exported_commands`], with the controller's C compiled by the command `cc`.
pub fn built_commands(controller: &Controller, format: Format, steps: &[Step], cc: &str) -> Vec<Vec<f32>> {
    let folder = TempDir::new().unwrap();
    exported(controller, format, "controller", folder.path());
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("steps", &steps.iter().flatten().flat_map(|value| value.to_ne_bytes()).collect::<Vec<_>>());
    let if_randomised = |flag| controller.randomised.as_ref().map_or("", |_| flag);
    let (vectors, driver) = match format {
        Format::C => {
            write("driver.c", include_bytes!("drivers/driver.c"));
            run(&folder, &format!("{cc} -c controller.c"));
            let vectors = format!("{cc} -DCONTROLLER_TEST_MAIN controller.o controller_test.c -lm && ./a.out");
            (vectors, format!("{CC} {} controller.o driver.c -lm && ./a.out", if_randomised("-DRANDOMISED")))
        }
        Format::Rust => {
            write("driver.rs", include_bytes!("drivers/driver.rs.in"));
            run(&folder, &format!("{RUSTC} --crate-type lib --emit metadata controller.rs"));
            let vectors = format!("{RUSTC} --test controller_test.rs && ./controller_test");
            (vectors, format!("{RUSTC} {} driver.rs && ./driver", if_randomised("--cfg randomised")))
        }
        Format::Onnx => {
            write("driver.py", include_bytes!("drivers/driver.py"));
            ("python3 controller_test.py".to_owned(), "python3 driver.py".to_owned())
        }
        Format::Arduino | Format::Fmu => unreachable!("they hold the C"),
    };
    let bytes = run(&folder, &format!("{driver} < steps"));
    run(&folder, &vectors);
    let numbers: Vec<_> = bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes)).collect();
    assert_eq!(numbers.len(), steps.len() * controller.controls.len());
    numbers.chunks(controller.controls.len()).map(<[f32]>::to_vec).collect()
}

/// The library's commands for each step.
pub fn library_commands(controller: &Controller, steps: &[Step]) -> Vec<Vec<f64>> {
    let mut running = controller.start();
    let step = |step: &Step| {
        let given: Vec<f64> = step[1..].iter().map(|&value| value.into()).collect();
        let (state, rest) = given.split_at(controller.measurements.len());
        let (reference, chance) = rest.split_at(controller.references.len());
        if step[0] == 1.0 {
            running.restart();
        }
        match chance.split_last() {
            Some((&uniform, normal)) if step[0] == 2.0 => running.sample(state, reference, normal, uniform),
            _ => running.step(state, reference),
        }
    };
    steps.iter().map(step).collect()
}

/// Checks an export against the library, within `tolerance` of the larger of one and each command.
pub fn compare(controller: &Controller, format: Format, steps: &[Step], tolerance: f64) {
    let (found, expected) = (exported_commands(controller, format, steps), library_commands(controller, steps));
    for ((step, found), expected) in steps.iter().zip(found).zip(expected) {
        for (index, (found, expected)) in found.into_iter().map(f64::from).zip(expected).enumerate() {
            let is_near = expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
            let is_same = found == expected || (found.is_nan() && expected.is_nan());
            assert!(is_near || is_same, "{format}: command {index} is {found}, not {expected}, at {:?}", &step[..3]);
        }
    }
}
