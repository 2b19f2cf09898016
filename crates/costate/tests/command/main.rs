//! The command, run as its users run it.

mod awkward;
mod cases;
mod changed;
mod device;
mod files;
mod fit;
mod folder;
mod hardware;
mod jobs;
mod progress;
mod prove;
mod report;
mod runs;
mod small;
mod sticking;
mod tasks;

use std::path::PathBuf;
use std::process::Command;

use costate::{Controller, Example};
use serde_json::Value;
use tempfile::TempDir;

/// A folder to work in.
struct Desk(TempDir);

struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

/// A run as `simulate` prints it.
struct Run {
    header: Vec<String>,
    rows: Vec<Vec<f64>>,
}

fn example(name: &str) -> &'static str {
    Example::named(name).unwrap().text
}

impl Desk {
    /// A folder that holds `text` as `p.toml`.
    fn with(text: &str) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("p.toml", text);
        desk
    }

    /// A folder that holds `text` as `p.toml`, and its controller, which passed, in `out`.
    #[track_caller]
    fn trained(text: &str) -> Self {
        let desk = Self::with(text);
        desk.succeed("train p.toml --out out");
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    fn controller(&self) -> Controller {
        costate::export::load(self.path("out/controller.costate")).unwrap().controller
    }

    /// Runs a shell script in which `costate` is the command under test.
    fn shell(&self, script: &str) -> Output {
        let script = format!("costate() {{ \"$COSTATE\" \"$@\"; }}\n{script}");
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).env("COSTATE", env!("CARGO_BIN_EXE_costate")).current_dir(&self.0);
        let output = shell.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Output { status: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    fn expect(&self, status: i32, script: &str) -> Output {
        let output = self.shell(script);
        assert_eq!(output.status, status, "{script}\n{}{}", output.stdout, output.stderr);
        output
    }

    /// Standard output. Nothing else may be printed but, on a slow machine, progress.
    #[track_caller]
    fn succeed(&self, arguments: &str) -> String {
        let output = self.expect(0, &format!("costate {arguments}"));
        assert!(output.stderr.lines().all(|line| line.starts_with("progress: ")), "{}", output.stderr);
        output.stdout
    }

    /// Standard error, which must say `words`.
    #[track_caller]
    fn stop(&self, status: i32, arguments: &str, words: &str) -> String {
        let said = self.expect(status, &format!("costate {arguments}")).stderr;
        assert!(said.contains(words), "{arguments}\n{said}");
        said
    }

    #[track_caller]
    fn simulate(&self, flags: &str) -> Run {
        let text = self.succeed(&format!("simulate p.toml out/controller.costate {flags}"));
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let header = reader.headers().unwrap().iter().map(String::from).collect();
        Run { header, rows: reader.deserialize().map(Result::unwrap).collect() }
    }
}

impl Run {
    fn column(&self, name: &str) -> Vec<f64> {
        let index = self.header.iter().position(|header| header == name).unwrap();
        self.rows.iter().map(|row| row[index]).collect()
    }

    fn last(&self, name: &str) -> f64 {
        self.column(name).pop().unwrap()
    }

    fn peak(&self, name: &str) -> f64 {
        self.column(name).into_iter().map(f64::abs).fold(0.0, f64::max)
    }

    fn cost(&self) -> f64 {
        self.column("cost").iter().sum()
    }
}

#[track_caller]
fn assert_near(found: f64, wanted: f64, share: f64) {
    assert!((found - wanted).abs() <= share * wanted.abs(), "{found} is not within {share} of {wanted}");
}
