//! What stated margins cost, and what can be had where they cannot.

use costate_controllers::closed_loop::{ClosedLoop, Conditions};
use costate_controllers::design::Design;
use costate_controllers::{Controller, observer};
use costate_plants::{Interval, Margins, Problem, significant};
use costate_strategies::automatic::{self, Learnt};
use costate_verify::{Price, Settings, starts_on_nominal_plant};

/// The effort that is spent on a controller to compare with, at most. It is one attempt, with no check.
const EFFORT_FOR_PRICE: f64 = 0.2;
const STARTS: usize = 128;
/// The shares of the stated margins that are tried after a failure.
const SHARES: [f64; 5] = [0.75, 0.5, 0.3, 0.15, 0.05];

/// What `controller` costs with exact actuators, beside the better of the LQR and a law trained for those alone.
pub fn price(design: &Design, controller: &Controller, options: automatic::Options) -> Option<Price> {
    let free = Design::new(&design.problem().with_margins(Some(Margins::NONE.gain), Some(0.0))).ok()?;
    let options = automatic::Options { effort: options.effort.min(EFFORT_FOR_PRICE), ..options };
    let Learnt { design: free, law, .. } = automatic::learn(&free, &options, &mut |_| {});
    let (problem, conditions) = (free.problem(), Conditions { seed: options.seed, ..Conditions::default() });
    let starts = starts_on_nominal_plant(&free, options.seed, STARTS);
    let cost = |controller: &Controller| {
        let system = ClosedLoop::new(problem, free.sampled(), controller).ok()?;
        Some(system.costs(&starts, problem.horizon, &conditions).iter().sum::<f64>() / STARTS as f64)
    };
    let others = [law, free.linear_law()].into_iter().filter_map(|law| cost(&observer::complete(&free, &law).ok()?));
    let with = cost(controller)?;
    Some(Price { with, without: others.fold(with, f64::min) })
}

/// A sentence on the largest share of the stated margins with which a controller passes.
pub fn attainable(problem: &Problem, options: automatic::Options) -> String {
    let passes = |problem: &Problem| {
        let design = Design::new(problem).ok().filter(automatic::can_have_margins)?;
        let Learnt { design, law, .. } = automatic::learn(&design, &options, &mut |_| {});
        let settings = Settings { seed: options.seed, ..Settings::default() };
        costate_verify::passes(&design, &observer::complete(&design, &law).ok()?, &settings).ok()
    };
    if passes(&narrowed(problem, 0.0)) != Some(true) {
        return "It fails without the stated `[margins]` too, so they are not the cause.".to_owned();
    }
    match SHARES.iter().map(|&share| narrowed(problem, share)).find(|problem| passes(problem) == Some(true)) {
        None => "A controller passes only without the stated `[margins]`.".to_owned(),
        Some(problem) => {
            let (gain, delay) = problem.stated_margins();
            let gain = gain.map(|Interval { low, high }| format!("`gain = [{low}, {high}]`"));
            let keys: Vec<_> = gain.into_iter().chain(delay.map(|delay| format!("`delay = {delay}`"))).collect();
            format!("Smaller margins can be had: a controller passes with {}.", keys.join(" and "))
        }
    }
}

/// The problem with a share of its stated margins, in round numbers.
fn narrowed(problem: &Problem, share: f64) -> Problem {
    let (gain, delay) = problem.stated_margins();
    let factor = |end: f64| significant(end.powf(share), 3);
    let gain = gain.map(|gain| Interval::new(factor(gain.low), factor(gain.high)));
    problem.with_margins(gain, delay.map(|delay| significant(delay * share, 2)))
}
