//! `--within` and `--fixed`, and the exports for small chips and for other tools.

use costate::autodiff::random;

use crate::{Desk, assert_near, example};

/// A reference, a delay, a rate and `offset_free`. `drivers/fmu.py` has the same equations.
const TROLLEY: &str = r#"
dt = 0.1
horizon = 120
offset_free = true
cost = "(x - goal)^2 + 0.1*v^2 + 0.05*u^2"
states = { x = { start = [-2, 2] }, v = { start = [-1, 1] } }
controls.u = { limits = [-2, 2], rate = 10, delay = 1 }
references.goal = { range = [-1, 1] }
next = { x = "x + dt*v", v = "v + dt*(u - 0.3*v*abs(v))" }
"#;
/// An angle that is seen through a noisy sensor, and a limit.
const TURRET: &str = r#"
dt = 0.05
horizon = 200
cost = "wrap(theta - aim)^2 + 0.1*omega^2 + 0.02*u^2"
states = { theta = { start = [-1, 1], angle = true }, omega = { start = [-0.5, 0.5], limits = [-2, 2] } }
controls.u = { limits = [-3, 3] }
references.aim = { range = [-1, 1] }
measurements.bearing = { value = "theta", noise = 0.002 }
derivatives = { theta = "omega", omega = "u - 0.5*omega - 0.4*sin(theta)" }
"#;
const CIRCLE: &str = include_str!("../trust/circle.toml");
const WARNINGS: &str = "-O2 -Wall -Wextra -Werror -pedantic -Wdouble-promotion -Wconversion -Wshadow";

fn trained(text: &str, options: &str) -> Desk {
    let desk = Desk::with(text);
    assert!(desk.succeed(&format!("train p.toml --out out {options}")).contains("kB of flash"));
    desk
}

fn operations(desk: &Desk) -> u64 {
    desk.json("out/report.json")["footprint"]["operations"].as_u64().unwrap()
}

#[test]
fn within_gives_a_far_shorter_step_at_nearly_the_same_cost() {
    let [full, small, fixed] = ["", "--within 0.5", "--within 0.5 --fixed"].map(|it| trained(example("polecart"), it));
    assert!(8 * operations(&small) < operations(&full), "{} for {}", operations(&small), operations(&full));
    // The verdicts share their seed, and so their starts.
    let cost = |desk: &Desk| desk.json("out/report.json")["verdict"]["cost"].as_f64().unwrap();
    assert_near(cost(&small), cost(&full), 0.006);
    assert_near(cost(&fixed), cost(&full), 0.006);
    assert!(String::from_utf8(fixed.read("out/controller.h")).unwrap().contains("--within 0.5 --fixed"));
    fixed.stop(2, "prove p.toml out/controller.costate", "integer arithmetic");
    fixed.stop(2, "export out/controller.costate --format onnx --out onnx", "integers");
}

#[test]
fn a_generous_allowance_needs_no_network() {
    let notes = trained(example("vanderpol"), "--within 50").json("out/report.json")["notes"].to_string();
    assert!(notes.contains("This is the clipped LQR"), "{notes}");
}

#[test]
fn exported_integers_are_those_that_the_verdict_ran_whatever_the_input() {
    for text in [TROLLEY, TURRET, CIRCLE] {
        let desk = trained(text, "--within 20 --fixed");
        let (controller, rng) = (desk.controller(), &mut random::stream(0, 0));
        let (mut running, mut given, mut wanted) = (controller.start(), String::new(), Vec::new());
        for step in 0..600 {
            let size = [1.0, 0.01, 0.3, 1.0, 30.0, 1e30][step / 100];
            let mut draw = |port: &costate::controllers::Port| {
                f64::from((port.range.middle() + port.range.scale() * size * random::uniform(rng, -1.0, 1.0)) as f32)
            };
            let [mut seen, told] = [&controller.measurements, &controller.references]
                .map(|it| it.iter().map(&mut draw).collect::<Vec<_>>());
            seen[0] = if step % 37 == 36 { f64::NAN } else { seen[0] };
            given.extend(seen.iter().chain(&told).map(|&value| format!("{:e} ", value as f32)));
            wanted.extend(running.step(&seen, &told).into_iter().map(|command| command as f32));
        }
        desk.write("given", given);
        desk.write("out/any.c", include_str!("drivers/any.c"));
        let cc = format!("cc -std=c99 {WARNINGS} -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all");
        let printed = desk.expect(0, &format!("cd out; {cc} controller.c any.c -lm; ./a.out < ../given")).stdout;
        assert_eq!(printed.lines().map(|line| line.parse().unwrap()).collect::<Vec<f32>>(), wanted);

        desk.expect(0, &format!("cd out; {cc} -DCONTROLLER_TEST_MAIN controller.c controller_test.c -lm; ./a.out"));
        desk.succeed("export out/controller.costate --format rust --out out");
        desk.expect(0, "cd out; rustc --edition 2021 --deny warnings --test controller_test.rs; ./controller_test");
    }
}

#[test]
fn integers_leave_no_offset_under_a_load_and_keep_to_the_rate() {
    let mut running = trained(TROLLEY, "--within 5 --fixed").controller().start();
    let (mut x, mut v, mut late) = (-1.5, 0.0_f64, 0.0_f64);
    for _ in 0..600 {
        let u = running.step(&[x, v], &[0.7])[0];
        assert!((u - late).abs() <= 1.0 + 1e-5 && u.abs() <= 2.0, "{u} after {late}");
        (x, v, late) = (x + 0.1 * v, v + 0.1 * (0.9 * late + 0.8 - 0.3 * v * v.abs()), u);
    }
    assert!((x - 0.7).abs() < 2e-3, "{x}");
}

#[test]
fn what_cannot_be_made_smaller_is_refused_by_name() {
    let desk = Desk::with(TROLLEY);
    desk.stop(2, "train p.toml --out out --within -1", "`--within` is -1");
    desk.stop(2, "train p.toml --out out --fixed --adaptive", "`--adaptive`");
    desk.write("p.toml", TROLLEY.replace("rate = 10", "dead_band = 0.1"));
    desk.stop(2, "train p.toml --out out --fixed", "`dead_band`");
    desk.write("p.toml", example("two_ways"));
    desk.stop(2, "train p.toml --out out --within 1", "`[ideal]`");
}

#[test]
fn training_again_renews_the_exports_and_removes_one_that_integers_lack() {
    let desk = Desk::trained(example("vanderpol"));
    for format in ["onnx", "fmu", "arduino"] {
        desk.succeed(&format!("export out/controller.costate --format {format} --out out"));
    }
    desk.succeed("train p.toml --out out --within 50 --fixed");
    assert!(
        !desk.path("out/controller.onnx").exists()
            && desk.read("out/src/controller.c") == desk.read("out/controller.c")
    );
    assert!(String::from_utf8_lossy(&desk.read("out/controller.fmu")).contains("controller_step_fixed"));
}

/// Between them: layers in loops and unrolled, estimators, adaptation, a sampler, and integers.
fn every_kind() -> impl Iterator<Item = Desk> {
    let kinds = [
        (example("polecart"), ""),
        (example("pendulum"), "--within 3 --fixed"),
        (example("vanderpol"), "--adaptive"),
        (example("two_ways"), ""),
        (TURRET, ""),
        (CIRCLE, "--within 20 --fixed"),
    ];
    kinds.into_iter().map(|(text, options)| trained(text, options))
}

#[test]
#[ignore = "needs cppcheck and g++"]
fn cppcheck_finds_only_what_the_manual_lists_and_the_c_is_also_cpp() {
    let manual = include_str!("../../../../docs/small-controllers.md");
    for desk in every_kind() {
        let cpp = format!("g++ -x c++ -std=c++11 {WARNINGS} -DCONTROLLER_TEST_MAIN controller.c controller_test.c");
        desk.expect(0, &format!("cd out; {cpp}; ./a.out"));
        let found = desk
            .expect(0, "cd out; cppcheck --quiet --addon=misra --std=c99 --enable=style --template={id} controller.c");
        let rules: Vec<_> = found.stderr.lines().filter_map(|line| line.strip_prefix("misra-c2012-")).collect();
        assert!(rules.contains(&"19.2"), "the addon did not run: {}", found.stderr);
        assert_eq!(rules.iter().find(|rule| !manual.contains(&format!("| {rule} |"))), None);
    }
}

#[test]
#[ignore = "needs arduino-builder, arduino-core-avr and simavr"]
fn arduino_sketches_build_for_an_uno_and_its_vectors_pass_there() {
    let builder = "arduino-builder -compile -hardware /usr/share/arduino/hardware -tools /usr/bin -libraries libraries \
        -fqbn arduino:avr:uno -hardware /usr/share/arduino-builder -prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=17";
    for options in ["", "--within 0.5 --fixed"] {
        let desk = trained(example("polecart"), options);
        desk.succeed("export out/controller.costate --format arduino --name cart --out libraries/cart");
        for sketch in ["Loop", "SelfTest"] {
            let path = format!("libraries/cart/examples/{sketch}/{sketch}.ino");
            desk.expect(0, &format!("mkdir {sketch}; {builder} -build-path $PWD/{sketch} {path}"));
        }
        // A sketch never ends, so the emulator is stopped by the first line that it prints.
        let said = desk.shell("timeout 20 simavr -m atmega328p -f 16000000 SelfTest/SelfTest.ino.elf 2>&1 || true");
        assert!(said.stdout.contains("All test vectors match"), "{}", said.stdout);
    }
}

#[test]
#[ignore = "needs python3 with fmpy, and make"]
fn fmpy_validates_the_fmu_and_a_loop_through_it_matches_simulate() {
    for options in ["", "--within 5 --fixed"] {
        let desk = trained(TROLLEY, options);
        desk.succeed("export out/controller.costate --format fmu --out .");
        desk.write("drive.py", include_str!("drivers/fmu.py"));
        desk.expect(0, "python3 drive.py");
        let run = desk.simulate("--state 1,0 --reference 0.5 --steps 60");
        let wanted: Vec<_> = run.column("x").into_iter().zip(run.column("u")).flat_map(<[f64; 2]>::from).collect();
        let text = String::from_utf8(desk.read("runs.txt")).unwrap();
        let found: Vec<f64> = text.split_whitespace().map(|word| word.parse().unwrap()).collect();
        assert_eq!((found.len(), wanted.len()), (360, 120));
        for (at, (found, wanted)) in found.iter().zip(wanted.iter().cycle()).enumerate() {
            assert!((found - wanted).abs() < 1e-3, "{found} for {wanted}, at {at}");
        }
    }
}
