//! A verdict as `train` and `check` hand it over: in reports, in a summary, and in the exit status.

use std::path::Path;

use costate::export::File;
use costate::{Checked, Trained};
use serde_json::json;

use super::{ProblemArgs, Stop, say};

pub const REPORTS: [&str; 2] = ["report.json", "report.html"];

pub struct Outcome<'a> {
    pub source: &'a ProblemArgs,
    pub checked: &'a Checked,
    /// From opening the problem until the controller was final, if it was trained just now.
    pub train_seconds: Option<f64>,
}

impl Outcome<'_> {
    pub fn reports(&self) -> Vec<File> {
        let Checked { trained: Trained { curve, notes, options, .. }, verdict } = self.checked;
        let set: serde_json::Map<_, _> = self.source.set.iter().map(|(name, x)| (name.clone(), json!(x))).collect();
        let mut report = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "problem": self.source.title(),
            "set": set,
            "seed": options.seed,
            "passed": verdict.passed(),
            "causes": verdict.causes(),
            "notes": notes,
        });
        if let Some(seconds) = self.train_seconds {
            report["train_seconds"] = json!(seconds);
            report["effort"] = json!(options.effort);
            report["adaptive"] = json!(options.adaptive);
            report["curve"] = curve.iter().map(|point| json!({ "done": point.done, "cost": point.cost })).collect();
        }
        report["verdict"] = json!(verdict);
        let [json, html] = REPORTS;
        vec![File::new(json, format!("{report:#}\n")), File::new(html, self.checked.html(&self.source.title()))]
    }

    /// Prints the summary, with the files that were `written` to a folder, and fails if the verdict did.
    pub fn conclude(&self, written: Option<(&Path, &[File])>) -> Result<(), Stop> {
        let Checked { trained, verdict } = self.checked;
        let time = self.train_seconds.map(|seconds| format!(", trained in {seconds:.3} s")).unwrap_or_default();
        let mut lines = vec![format!("{}{time}", self.source.title()), verdict.to_string().trim_end().to_owned()];
        lines.extend(trained.notes.iter().map(|note| format!("Note: {note}")));
        lines.extend(written.map(|(folder, files)| super::wrote(folder, files)));
        let said = say(lines.join("\n"));
        if verdict.passed() {
            return said;
        }
        let causes: String = verdict.causes().iter().map(|cause| format!("\n  - {cause}")).collect();
        Err(Stop::Failed(format!("the controller failed its verdict:{causes}")))
    }
}
