//! A controller that costs many times what can be reached, and what that says of the problem.

use costate_controllers::closed_loop::{ClosedLoop, Conditions, Optimised, Start, discounted_steps};
use costate_controllers::design::Design;
use serde::Serialize;

use crate::short;

/// A controller fails if, above the floor of the cost, it costs this many times what other commands do.
const MANY_TIMES: f64 = 4.0;

/// Commands were found that cost a fraction of the controller's.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    /// From how many starts.
    pub starts: usize,
    /// The controller's mean cost from them.
    pub cost: f64,
    /// That of the commands found.
    pub reachable: f64,
    /// The states that those commands keep farther from rest than the controller does, late in the runs.
    pub restless: Vec<String>,
    /// The free states that the cost reads.
    pub weighed_free: Vec<String>,
}

impl Gap {
    /// The gap that `runs` show, if it is too wide to pass. `tolerances` say how near rest counts as there.
    pub(crate) fn find(
        (design, system): (&Design, &ClosedLoop),
        starts: &[Start],
        runs: &[Optimised],
        tolerances: &[f64],
    ) -> Option<Self> {
        let problem = design.problem();
        let mean = |part: fn(&Optimised) -> f64| runs.iter().map(part).sum::<f64>() / runs.len() as f64;
        let (cost, reachable, floor) = (mean(|run| run.before), mean(|run| run.reachable), mean(|run| run.floor));
        // A run that stays within its tolerances has done its job, however much nearer it could be.
        let nearness = tolerances.iter().zip(design.scales()).map(|(tolerance, scale)| tolerance / scale);
        let allowed = nearness.fold(1.0, f64::min).powi(2) * design.cost_scale() * discounted_steps(problem);
        let too_wide = cost - floor > MANY_TIMES * (reachable - floor).max(allowed);
        if !too_wide {
            return None;
        }

        let own = system.record(starts, problem.horizon, 1, &Conditions::default());
        let rests: Vec<_> = starts.iter().map(|start| design.rest(&start.reference).state).collect();
        let late = problem.horizon / 2..problem.horizon;
        let is_restless = |index: usize| {
            let farther = |(lane, step): (usize, usize)| {
                let distance = |value: f64| problem.states[index].wrapped(value - rests[lane][index]).abs();
                distance(runs[lane].states[index][step]) - distance(own[lane].states[step][index])
            };
            let places = (0..runs.len()).flat_map(|lane| late.clone().map(move |step| (lane, step)));
            places.map(farther).sum::<f64>() > tolerances[index] * (runs.len() * late.len()) as f64
        };
        let names = |chosen: &dyn Fn(usize) -> bool| {
            (0..problem.states.len())
                .filter(|&index| chosen(index))
                .map(|index| problem.states[index].name.clone())
                .collect()
        };
        Some(Self {
            starts: runs.len(),
            cost,
            reachable,
            restless: names(&|index| {
                !problem.states[index].free && !problem.has_moving_references() && is_restless(index)
            }),
            weighed_free: names(&|index| problem.states[index].free && problem.cost().depends_on([0], index)),
        })
    }

    /// What was found, and what may help, a sentence each.
    pub fn causes(&self) -> Vec<String> {
        let quoted = |names: &[String]| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        let (cost, reachable, starts) = (short(self.cost), short(self.reachable), self.starts);
        let mut causes =
            vec![format!("From {starts} starts it costs {cost} on average, where other commands cost {reachable}.")];
        if !self.restless.is_empty() {
            causes.push(format!(
                "Those commands keep {} away from rest, so the cost's optimum is not a rest point. The file describes a \
                 task, such as a deadline or a motion to keep up: state it with `[goal]`, `[final]`, `final_cost` or \
                 `rests = false`.",
                quoted(&self.restless)
            ));
        } else if !self.weighed_free.is_empty() {
            causes.push(format!(
                "The cost weighs {}, which `free = true` leaves out of the rest point. Remove that from each state that \
                 has a goal.",
                quoted(&self.weighed_free)
            ));
        } else {
            causes.push("Train with a higher `--effort`, or another `--seed`.".to_owned());
        }
        causes
    }
}
