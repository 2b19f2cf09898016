//! The user's own equations against a log: estimating their parameters, and predicting with them.

mod dead_time;
mod diagnosis;
mod equations;
mod estimate;
mod precision;
mod rig;

use costate_autodiff::Tape;
pub use equations::Equations;
pub use estimate::{Estimation, MAX_ESTIMATED};
pub use precision::ParameterEstimate;
use rig::Rig;

pub use crate::method::Method;
use crate::predict::{Prediction, predict};
use crate::shooting::Estimate;
use crate::{FitError, Log, Observer, Record};

impl Equations<'_> {
    /// Estimates the named parameters from logs that were read with [`Equations::columns`].
    pub fn estimate(self, logs: &[Log], parameters: &[String]) -> Result<Estimation, FitError> {
        self.estimate_observed(logs, parameters, None, &|_| {})
    }

    /// Like [`Equations::estimate`], and tells `observe` what it is doing.
    ///
    /// `delays` takes the problem's signals to each control's delay in steps. With it, dead times are estimated too.
    pub fn estimate_observed(
        self,
        logs: &[Log],
        parameters: &[String],
        delays: Option<&Tape>,
        observe: Observer<'_>,
    ) -> Result<Estimation, FitError> {
        crate::error::sized("logs", logs.len(), usize::MAX)?;
        let record = Record::new(logs, &self.inputs(), &self.outputs(logs)?, self.sampling(&logs[0])?)?;
        estimate::estimate(self, &record, (parameters, delays), observe)
    }

    /// The outputs at each row of a log, from its inputs and the outputs of its first `warmup` rows.
    pub fn predict(self, log: &Log, warmup: usize) -> Result<Prediction, FitError> {
        let outputs = self.outputs(std::slice::from_ref(log))?;
        let (record, places) = Record::for_prediction(log, [&self.inputs(), &outputs], self.sampling(log)?, warmup)?;
        let rig = Rig::new(self, &record, &[], None)?;
        let noise: Vec<f64> = (0..outputs.len()).map(|output| self.noise(&record, output)).collect();
        let first = |output: usize| record.outputs.column(output).find(|value| !value.is_nan());
        let belief = rig.belief(|output| Some((first(output)?, 1e3 * noise[output])));
        let estimate = Estimate { parameters: Vec::new(), belief, noise, drift: 1e-8 };
        predict(&rig.system(&[])?, &estimate, (log, rig.record, &places), warmup)
    }
}
