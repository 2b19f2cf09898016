//! A regulator, before and after its verdict.

use costate_controllers::design::Design;
use costate_controllers::{Controller, guard, observer};
use costate_export::{File, Format, Saved};
use costate_judge::{Case, Ranges};
use costate_prove::{Proof, prove_quickly};
use costate_strategies::adaptive::{self, Adaptive};
use costate_strategies::automatic::{self, Learnt, Progress};
use costate_verify::{Settings, Verdict};

#[cfg(feature = "report")]
use crate::report::{self, Report};
use crate::{Error, Options};

/// A finished controller that has not been checked.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The problem, with its rest points, scales and LQR.
    pub design: Design,
    /// The controller, with its estimator if it needs one.
    pub controller: Controller,
    /// For an adaptive controller, the same one without its learning.
    pub frozen: Option<Controller>,
    /// How the cost fell during training.
    pub curve: Vec<Progress>,
    /// What the user should know about the design and the training.
    pub notes: Vec<String>,
    /// How it was trained.
    pub options: Options,
}

/// A controller and its verdict, whether passed or failed.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The controller and its problem.
    pub trained: Trained,
    /// What the checks found.
    pub verdict: Verdict,
    /// The proof for the whole range, if [`solve`](crate::solve) found one at little cost.
    pub proof: Option<Proof>,
}

impl Trained {
    pub(crate) fn new(
        design: &Design,
        trained: automatic::Trained,
        frozen: Option<Controller>,
        options: &Options,
    ) -> Self {
        let automatic::Trained { controller, curve, notes } = trained;
        // What an adaptive controller learns hangs on the order of its sums.
        let step =
            if frozen.is_some() { controller.step.clone() } else { costate_device::simplified(&controller.step) };
        let controller = Controller { standby: guard::standby(design), step, ..controller };
        Self {
            design: design.clone(),
            controller,
            frozen,
            curve,
            notes: [design.notes(), &notes].concat(),
            options: *options,
        }
    }

    /// A law with its estimators, or with adaptation.
    pub(crate) fn around(learnt: &Learnt, options: &Options) -> Result<Self, Error> {
        let Learnt { design, law, curve, notes, .. } = learnt;
        if options.adaptive {
            let Adaptive { trained, frozen } = adaptive::around(learnt, options.seed)?;
            return Ok(Self::new(design, trained, Some(frozen), options));
        }
        let (controller, curve, notes) = (observer::complete(design, law)?, curve.clone(), notes.clone());
        Ok(Self::new(design, automatic::Trained { controller, curve, notes }, None, options))
    }

    /// Gives the verdict on the controller as it will be exported. An adaptive one is tried on changed plants too.
    pub fn check(self) -> Result<Checked, Error> {
        self.check_at(Settings::default().risk, &[])
    }

    /// The same, with this [`Settings::risk`] and these [`Settings::suspects`].
    pub(crate) fn check_at(self, risk: f64, suspects: &[Case]) -> Result<Checked, Error> {
        let Self { design, controller, options: Options { seed, effort, .. }, .. } = &self;
        let baseline = controller.randomised.as_ref().and_then(|_| costate_fpd::linearised(design).ok());
        let settings = Settings { seed: *seed, baseline, risk, suspects: suspects.to_vec(), ..Settings::default() };
        // Half the effort comes close enough for a comparison.
        let budget = automatic::Options { seed: *seed, effort: effort / 2.0 };
        let retrain = |changed: &Design| {
            let Learnt { design, law, .. } = automatic::learn(changed, &budget, &mut |_| {});
            observer::complete(&design, &law).unwrap_or_else(|_| controller.clone())
        };
        let adapt = |frozen| costate_verify::adaptation(design, [controller, frozen], &retrain, *seed);
        // Retraining a small plant takes one thread, so it does not wait for the verdict.
        let (adaptation, verdict) =
            rayon::join(|| self.frozen.as_ref().map(adapt), || costate_verify::check(design, controller, &settings));
        let mut verdict = verdict?;
        if let Some((adaptation, frozen)) = adaptation.zip(self.frozen.as_ref()).filter(|_| verdict.passed()) {
            verdict.adaptation = adaptation?;
            verdict.unmodelled = costate_verify::unmodelled(design, [controller, frozen], *seed)?;
            verdict.cautions.extend(verdict.unmodelled.iter().filter_map(costate_verify::Unmodelled::caution));
        }
        Ok(Checked { trained: self, verdict, proof: None })
    }
}

impl Checked {
    /// Proves a controller that has passed, if that is quick. If the proof turns up a start that fails the verdict, the
    /// verdict says so from now on, and that start is returned.
    pub(crate) fn prove(&mut self) -> Result<Option<Case>, Error> {
        let Trained { design, controller, .. } = &self.trained;
        let Some(proof) = self.verdict.passed().then(|| prove_quickly(design, controller)).flatten() else {
            return Ok(None);
        };
        let Some(start) = proof.failure.as_ref().map(|failure| &failure.start) else {
            self.proof = Some(proof);
            return Ok(None);
        };
        let uncertain = design.problem().parameters.iter().zip(&start.parameter).filter(|(it, _)| it.range.is_some());
        let values: Vec<f64> =
            start.state.iter().chain(&start.reference).chain(uncertain.map(|it| it.1)).copied().collect();
        let suspect = Ranges::new(design, self.trained.options.seed, false).given(&values, 0);
        let again = self.trained.clone().check_at(Settings::default().risk, std::slice::from_ref(&suspect))?;
        if again.verdict.passed() {
            return Ok(None);
        }
        *self = again;
        Ok(Some(suspect))
    }

    /// The controller as `controller.costate` holds it.
    pub fn saved(&self) -> Saved {
        Saved { controller: self.trained.controller.clone(), passed: self.verdict.passed() }
    }

    /// The report on it, as a self-contained HTML page.
    #[cfg(feature = "report")]
    pub fn html(&self, title: &str) -> String {
        let Self { trained: Trained { design, controller, curve, notes, .. }, verdict, proof } = self;
        report::with_proof(&Report { title, design, controller, verdict, curve, notes }, proof.as_ref())
    }

    /// The controller as source code or ONNX, with its test vectors. One that failed its verdict is refused.
    pub fn export(&self, format: Format, name: &str) -> Result<Vec<File>, Error> {
        let options = costate_export::Options { name: name.to_owned(), unchecked: false };
        Ok(costate_export::export(&self.saved(), format, &options)?)
    }
}
