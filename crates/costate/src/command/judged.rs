//! A controller with its verdict, whether it is a regulator's or a task's.

use costate::export::Saved;
use costate::verify::CAVEAT;
use costate::{Checked, Controller, Options, Progress, Trained, tasks};
use serde_json::{Value, json};

const REST_IS_EVIDENCE: &str = "All else is evidence from simulating the model. Both are only as good as the model.";

/// What the summary and `report.json` are made from.
pub struct Findings<'a> {
    pub controller: &'a Controller,
    pub passed: bool,
    pub summary: String,
    pub causes: Vec<String>,
    pub cautions: &'a [String],
    pub figures: Value,
    /// What is proved, as `proof.json` would have it; or null.
    pub proof: Value,
    pub curve: &'a [Progress],
    pub notes: &'a [String],
    pub options: &'a Options,
}

pub trait Judged {
    fn findings(&self) -> Findings<'_>;
    fn html(&self, title: &str) -> String;
    fn saved(&self) -> Saved;
}

impl Judged for Checked {
    fn findings(&self) -> Findings<'_> {
        let Self { trained: Trained { controller, curve, notes, options, design, .. }, verdict, proof } = self;
        let (passed, mut summary, causes) = (verdict.passed(), verdict.to_string(), verdict.causes());
        if let Some((proof, theorem)) = proof.as_ref().and_then(|proof| Some((proof, proof.theorem()?))) {
            let proved = format!("{} {theorem} report.html lists what that leaves out.", proof.headline());
            summary = summary.replace(CAVEAT, &format!("{proved}\n{REST_IS_EVIDENCE}"));
        }
        Findings {
            controller,
            passed,
            summary,
            causes,
            cautions: &verdict.cautions,
            figures: json!(verdict),
            proof: json!(proof.as_ref().map(|proof| super::prove::summary(proof, design.problem()))),
            curve,
            notes,
            options,
        }
    }

    fn html(&self, title: &str) -> String {
        self.html(title)
    }

    fn saved(&self) -> Saved {
        self.saved()
    }
}

impl Judged for tasks::Checked {
    fn findings(&self) -> Findings<'_> {
        let Self { controller, curve, notes, options, verdict, .. } = self;
        let (passed, summary, causes) = (verdict.passed(), verdict.to_string(), verdict.causes());
        Findings {
            controller,
            passed,
            summary,
            causes,
            cautions: &verdict.cautions,
            figures: json!(verdict),
            proof: Value::Null,
            curve,
            notes,
            options,
        }
    }

    fn html(&self, title: &str) -> String {
        self.html(title)
    }

    fn saved(&self) -> Saved {
        self.saved()
    }
}
