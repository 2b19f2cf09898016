//! One move ahead in the model, for a policy that chooses among a few commands by a critic of values.

use costate_autodiff::{Number, Tape, Var};
use costate_plants::{Control, Ending};

use super::belief::{Belief, largest};
use super::{Strictness, TaskDesign};
use crate::observer::below;

/// The most continuous controls for which every combination of low, middle and high is tried.
const MOST_COMBINED: usize = 3;
/// The model's run counts as arrived so far inside the goal's bounds, in their units.
const ARRIVAL_ROOM: f64 = 0.1;
/// In typical steps: the price of a move that changes nothing, and would be chosen for ever.
const STANDSTILL: f64 = 1e4;
const UNCHANGED: f64 = 2e-5;

/// How a choosing policy weighs the future.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lookahead {
    /// The steps for which a move holds its commands in training. The controller chooses anew at each step.
    pub hold: usize,
    /// The factor on the problem's discount per step.
    pub discount: f64,
}

/// What a policy chooses among. An option is worth `known + weight × max(guess + V(observation), floor)`.
#[derive(Clone, Debug)]
pub struct Choices {
    /// Per option and control, what is asked for; or nothing, where the actor's next output is.
    pub options: Vec<Vec<Option<f64>>>,
    /// From the commands asked for and the errors: to the observation after the move, `known`, `weight` and `guess`.
    pub outlook: Tape,
    /// No future is worth less.
    pub floor: f64,
}

impl Choices {
    /// How many outputs the actor has.
    pub fn open(&self) -> usize {
        self.options.iter().flatten().filter(|asked| asked.is_none()).count()
    }
}

impl TaskDesign {
    /// Every combination of the switches' values. Without switches: the ends and the middle of each control's range.
    pub(super) fn options(&self) -> Vec<Vec<Option<f64>>> {
        let (controls, count) = (&self.problem.controls, self.problem.controls.len());
        if !self.has_switches() && count > MOST_COMBINED {
            let alone = |option: usize| {
                (0..count).map(|it| Some(if it == option / 2 { [-1.0, 1.0][option % 2] } else { 0.0 })).collect()
            };
            return (0..=2 * count).map(alone).collect();
        }
        let levels = |control: &Control| match () {
            () if control.is_switched() => control.values.iter().copied().map(Some).collect(),
            () if self.has_switches() => vec![None],
            () if count == 1 => [0.0, -1.0, 1.0, -0.4, 0.4].map(Some).to_vec(),
            () => [0.0, -1.0, 1.0].map(Some).to_vec(),
        };
        controls.iter().map(levels).fold(vec![Vec::new()], |options, levels: Vec<_>| {
            options
                .iter()
                .flat_map(|option| levels.iter().map(move |&level| [&option[..], &[level]].concat()))
                .collect()
        })
    }

    /// See [`Choices::floor`].
    pub(super) fn floor(&self) -> f64 {
        if self.task.ending == Ending::Goal { 0.0 } else { f64::NEG_INFINITY }
    }

    /// What a choosing policy's networks see. Its discount hurries it to a goal, so it needs no time for that.
    pub(super) fn chooser_sees<'g>(&self, belief: &Belief<'g>) -> Vec<Var<'g>> {
        self.observation(belief, self.task.ending == Ending::Horizon)
    }

    /// The outputs of [`Choices::outlook`], in typical costs of a step. Any `doubts` narrow the goal.
    pub(super) fn outlook<'g>(
        &self,
        from: &Belief<'g>,
        doubts: Option<&[Var<'g>]>,
        asked: &[Var<'g>],
        lookahead: Lookahead,
        strictness: Strictness,
    ) -> Vec<Var<'g>> {
        let (zero, scales, ending) = (from.elapsed.constant(0.0), &self.scales, self.task.ending);
        let (mut now, mut known, mut weight, mut guess) = (from.clone(), zero, zero + 1.0, zero);
        // On the way to a goal every step must cost something, and the end nothing less than zero.
        let (toll, refund) =
            if ending == Ending::Goal { (scales.time_price, scales.least_final_cost) } else { (0.0, 0.0) };
        for _ in 0..lookahead.hold {
            let commands = self.commands(&now, asked);
            let step = self.transition(&now, [&commands, &now.due(&commands), &[]]);
            known =
                known + weight * ((step.cost + toll) / scales.cost + self.limit_price(zero, &step.limited, strictness));
            (now, weight) = (step.next, weight * (self.problem.discount * lookahead.discount));
            let (errors, final_cost) = self.at_end(&now, &[]);
            let (mut paid, mut ends) = ((final_cost - refund) / scales.cost, zero);
            match ending {
                Ending::Goal => {
                    let errors = doubts.map_or(errors, |doubts| self.errors_in_doubt(&now, doubts));
                    ends = below(largest(zero, &errors), (1.0 - ARRIVAL_ROOM * strictness.room.powi(2)).max(0.3))
                }
                Ending::Horizon => {
                    (guess, ends) = (paid, below(-now.elapsed, 0.5 - self.problem.horizon as f64));
                    paid = paid
                        + self.final_price(zero, &errors, Strictness { price: 0.1 * strictness.price, ..strictness });
                }
                // With the next step's cost known, an untrained critic already gives a one-step predictive controller.
                Ending::Never | Ending::AtRest => {
                    guess = self.transition(&now, [&commands, &now.due(&commands), &[]]).cost / scales.cost
                }
            }
            (known, weight) = (known + weight * ends * paid, weight * (-ends + 1.0));
        }
        let seen = self.chooser_sees(&now);
        if self.must_move() {
            known = known + price_of_returning(&seen, &self.chooser_sees(from));
        }
        [&seen[..], &[known, weight, guess]].concat()
    }

    /// Whether a choosing policy gains nothing by being where it has been.
    pub(super) fn must_move(&self) -> bool {
        self.task.ending == Ending::Goal && !self.has_switches()
    }
}

/// What is paid for a move that leads to an `earlier` observation.
pub(super) fn price_of_returning<'g>(seen: &[Var<'g>], earlier: &[Var<'g>]) -> Var<'g> {
    let changes: Vec<_> = seen.iter().zip(earlier).map(|(&after, &before)| after - before).collect();
    below(largest(seen[0], &changes), UNCHANGED) * STANDSTILL
}
