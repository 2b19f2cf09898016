//! The output folder holds one set of files, which say where they came from.

use crate::Desk;
use crate::files::DOUBLING;

fn text(desk: &Desk, name: &str) -> String {
    String::from_utf8_lossy(&desk.read(name)).into_owned()
}

#[test]
fn every_export_names_its_problem_and_its_seed() {
    let desk = Desk::with(DOUBLING);
    desk.succeed("train p.toml --out out --seed 41 --set growth=1.5");
    desk.succeed("export out/controller.costate --format rust --out again --name law");
    desk.succeed("export out/controller.costate --format onnx --out again --name law");
    // A gzip file ends with the CRC-32 and the length of what it holds.
    let checksum = desk.expect(0, "gzip -c p.toml | tail -c 8 | od -A n -t x4 -N 4").stdout.trim().to_owned();
    for name in ["out/controller.c", "out/controller.h", "again/law.rs", "again/law.onnx"] {
        let text = text(&desk, name);
        assert!(text.contains("costate train p.toml --seed 41 --effort 1.0 --set growth=1.5"), "{name}");
        assert!(text.contains(&checksum), "{name} lacks {checksum}");
    }
    assert_eq!(desk.json("out/report.json")["trained_on"]["crc32"], checksum);
}

#[test]
fn a_linked_file_and_other_formats_follow_each_training() {
    let desk = Desk::trained(DOUBLING);
    desk.succeed("export out/controller.costate --format onnx --out out");
    desk.expect(0, "mkdir src; mv out/controller.c src/law.c; ln -s ../src/law.c out/controller.c");
    desk.write("out/controller.rs", "// mine");
    let follows = |seed: u32| {
        desk.succeed(&format!("train p.toml --out out --seed {seed}"));
        let names_it = |name| text(&desk, name).contains(&format!("--seed {seed} "));
        assert!(names_it("src/law.c") && names_it("out/controller.onnx") && desk.path("out/controller.c").is_symlink());
    };
    follows(1);
    desk.stop(1, "train p.toml --out out --set reach=1.5 --effort 0.1", "last-passed");
    assert!(!desk.path("src/law.c").exists() && !desk.path("out/controller.onnx").exists());
    assert!(text(&desk, "out/last-passed/controller.c").contains("--seed 1 "));
    follows(2);
    assert_eq!(text(&desk, "out/controller.rs"), "// mine");
}

#[test]
fn trainings_into_one_folder_leave_the_files_of_one() {
    let desk = Desk::with(DOUBLING);
    for _ in 0..5 {
        desk.expect(0, "for seed in 1 2 3; do costate train p.toml --out out --effort 0.1 --seed $seed & done; wait");
        let seed = desk.json("out/report.json")["seed"].as_u64().unwrap();
        let saved = costate::export::Traced::load(desk.path("out/controller.costate")).unwrap();
        assert_eq!(saved.origin.unwrap().seed, seed);
        assert!(
            ["c", "h"]
                .iter()
                .all(|end| text(&desk, &format!("out/controller.{end}")).contains(&format!("--seed {seed} ")))
        );
        assert_eq!(desk.expect(0, "ls -A out").stdout.lines().count(), 6);
    }
}

/// The system kills a process that writes past its limit on the size of a file, here in the midst of the set.
#[test]
#[cfg(target_os = "linux")]
fn a_kill_while_writing_leaves_the_earlier_set_and_nothing_else() {
    let desk = Desk::trained(DOUBLING);
    let listing = || desk.expect(0, "cd out; ls -A | xargs cksum").stdout;
    let before = listing();
    let blocks = desk.read("out/report.html").len() / 2048;
    assert!(512 * blocks > desk.read("out/controller.costate").len());
    let killed =
        desk.shell(&format!("ulimit -c 0; ulimit -f {blocks}; costate train p.toml --out out --seed 1 || exit $?"));
    assert!(killed.status > 128, "{}", killed.stderr);
    assert_eq!(listing(), before);
}

#[test]
fn a_check_leaves_no_report_of_an_earlier_check() {
    let desk = Desk::trained(DOUBLING);
    let check = "check p.toml out/controller.costate --out again";
    desk.succeed(check);
    desk.stop(1, &format!("{check} --set growth=2.9"), "failed its verdict");
    assert_eq!(desk.expect(0, "ls -A again").stdout, "failed\n");
    desk.succeed(check);
    assert_eq!(desk.expect(0, "ls -A again").stdout, "report.html\nreport.json\n");
}
