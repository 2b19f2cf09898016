//! A verdict as `train` and `check` hand it over: in reports, in a summary, and in the exit status.

use std::path::Path;

use costate::export::{File, Footprint, Origin};
use serde_json::json;

use super::judged::{Findings, Judged};
use super::{ProblemArgs, Stop, say};

pub const REPORTS: [&str; 2] = ["report.json", "report.html"];

pub struct Outcome<'a> {
    pub source: &'a ProblemArgs,
    pub checked: &'a dyn Judged,
    /// From opening the problem until the controller was final, if it was trained just now.
    pub train_seconds: Option<f64>,
    /// How the controller was trained, if that is known.
    pub origin: Option<&'a Origin>,
}

impl Outcome<'_> {
    pub fn reports(&self) -> Vec<File> {
        let Findings { controller, passed, causes, cautions, figures, proof, curve, notes, options, .. } =
            self.checked.findings();
        let set: serde_json::Map<_, _> = self.source.set.iter().map(|(name, x)| (name.clone(), json!(x))).collect();
        let Footprint { operations, flash, ram, .. } = Footprint::of(controller);
        let mut report = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "problem": self.source.title(),
            "set": set,
            "seed": options.seed,
            "passed": passed,
            "causes": causes,
            "cautions": cautions,
            "notes": notes,
            "fixed": controller.fixed.is_some(),
            "footprint": { "operations": operations, "flash_bytes": flash, "ram_bytes": ram },
        });
        if let Some(seconds) = self.train_seconds {
            report["train_seconds"] = json!(seconds);
            report["effort"] = json!(options.effort);
            report["adaptive"] = json!(options.adaptive);
            report["within"] = json!(options.within);
            report["proof"] = proof;
            report["curve"] = curve.iter().map(|point| json!({ "done": point.done, "cost": point.cost })).collect();
        }
        if let Some(origin) = self.origin {
            report["trained_on"] = json!({ "file": origin.problem, "crc32": format!("{:08x}", origin.checksum) });
        }
        report["verdict"] = figures;
        let [json, html] = REPORTS;
        vec![File::new(json, format!("{report:#}\n")), File::new(html, self.checked.html(&self.source.title()))]
    }

    /// Prints the summary, with the files that were `written` to a folder, and fails if the verdict did.
    pub fn conclude(&self, written: Option<(&Path, &[File])>) -> Result<(), Stop> {
        let Findings { controller, passed, summary, causes, notes, .. } = self.checked.findings();
        let time = self.train_seconds.map(|seconds| format!(", trained in {seconds:.3} s")).unwrap_or_default();
        let footprint = Footprint::of(controller).to_string();
        let mut lines = vec![format!("{}{time}", self.source.title()), summary.trim_end().to_owned(), footprint];
        lines.extend(notes.iter().map(|note| format!("Note: {note}")));
        lines.extend(written.map(|(folder, files)| super::wrote(folder, files)));
        let said = say(lines.join("\n"));
        if passed {
            return said;
        }
        let causes: String = causes.iter().map(|cause| format!("\n  - {cause}")).collect();
        Err(Stop::Failed(format!("the controller failed its verdict:{causes}")))
    }
}
