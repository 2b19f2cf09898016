//! The use of a candidate before it is confirmed, for a plant that may fall over in the meantime.
//!
//! A changed parameter makes an error that lasts, and that the candidate explains better at every step. The error of a
//! lag dies away by itself. So a candidate is used from the first sign of the former, until it first fails to improve.

use costate_autodiff::{Number, Var};
use costate_controllers::Cell;
use costate_controllers::design::Design;
use costate_controllers::observer::{Memory, select};
use costate_plants::Local;

use super::scores::{Scores, positive};

/// A candidate is promising if it leaves under this share of the nominal model's squared error.
const PROMISING: f64 = 0.7;
/// Under this share, it need not go on improving.
const GOOD: f64 = 0.25;
/// The nominal error lasts if it keeps this share of its square in a step.
const LASTING: f64 = 0.95;
/// A plant is unstable if an error grows by this factor in a horizon, with the controls held.
const GROWTH: f64 = 100.0;

/// Whether the plant runs away from rest when left alone.
pub(super) fn is_unstable(design: &Design) -> bool {
    let (problem, reference) = (design.problem(), design.problem().middle_references());
    let (states, rest) = (problem.states.len(), design.rest(&reference));
    let slopes =
        Local::new(&design.sampled().step, states).jacobian(&problem.point(&rest.state, &rest.control, &reference));
    let schur = slopes.rows(0, states).map(|slope| slope.finite_or(0.0)).try_schur(1e-12, 10_000);
    let radius = GROWTH.powf(1.0 / problem.horizon as f64);
    schur.is_some_and(|it| it.complex_eigenvalues().iter().any(|pole| pole.re.hypot(pole.im) > radius))
}

/// The flags that the candidate is to be used, and that one so used is to be withdrawn. The flags given say that a
/// candidate has been confirmed, that any is rejected, and that the record is cleared.
pub(super) fn review<'g>(
    memory: &mut Memory<'g>,
    scores: &Scores<'g>,
    [confirmed, rejected, cleared]: [Var<'g>; 3],
) -> (Var<'g>, Var<'g>) {
    let (zero, one) = (cleared.constant(0.0), cleared.constant(1.0));
    let used = memory.recall(Cell::new("provisional"));
    let cells @ [_, barred] = [used, memory.recall(Cell { learnt: true, ..Cell::new("provisional use barred") })];
    let last = ["last share unexplained", "last nominal error"].map(|name| memory.recall(Cell::new(name)));

    let (significant, share) = (positive(scores.nominal - scores.significant()), scores.held / scores.nominal);
    let compared = significant * positive(last[1]);
    let stalled = compared * positive(share - GOOD) * (one - positive(last[0] - share));
    let barred = barred.max(stalled).max(rejected) * (one - cleared);
    let better = positive(scores.adopted * PROMISING - scores.held) * positive(scores.adopted - scores.significant());
    let begins = better * positive(scores.nominal - last[1] * LASTING);
    let adopt = compared * (one - barred) * positive(-share + PROMISING) * used.max(begins);

    memory.store_if_finite(&last, &[select(significant, share, last[0]), select(significant, scores.nominal, last[1])]);
    memory.store_many(&cells, [select(confirmed.max(barred), zero, used.max(adopt)), barred]);
    (adopt, used * barred * (one - confirmed))
}
