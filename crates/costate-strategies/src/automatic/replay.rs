//! From cases that a law has failed to starts that training can repeat.

use costate_autodiff::{LANES, Lanes, Machine, Pack, Tape};
use costate_judge::{Case, Fault, Outcome, Trial};

use crate::trainer::Start;

/// While a reference keeps moving, the situation is noted at this interval of steps.
const INTERVAL: usize = 16;

/// The situations at each case's start and just after its changes of reference; and where it got stuck, if it did.
pub(super) fn hard_starts(trial: &Trial<'_>, failed: &[&(Case, Outcome)]) -> Vec<Start> {
    let (design, problem, shape) = (trial.design, trial.design.problem(), trial.design.problem().shape());
    let oldest = |control: usize| (problem.controls[control].delay + problem.trained_late_steps()).max(1);
    let ages = |control: usize| (1..=oldest(control)).map(move |age| (control, age));
    let commands: Vec<(usize, usize)> = (0..shape.controls).flat_map(ages).collect();
    let errors = Tape::trace(shape.states + shape.references + commands.len(), |_, inputs| {
        let (state, (reference, earlier)) =
            (&inputs[..shape.states], inputs[shape.states..].split_at(shape.references));
        design.errors(state, reference, |control, age| earlier[commands.partition_point(|&it| it < (control, age))])
    });
    let (mut machine, mut starts) = (Machine::<Lanes<f64>>::new(&errors), Vec::new());

    for failed in failed.chunks(LANES) {
        let cases: Vec<Case> = failed.iter().map(|(case, _)| case.clone()).collect();
        let (mut before, mut last) = (Vec::new(), Vec::new());
        let mut noted = [0; LANES];
        let mut note = |inputs: &[Lanes<f64>], lane: usize| {
            let parameters = problem.parameters.iter().zip(&cases[lane].start.parameter);
            let uncertain = parameters.filter(|(it, _)| it.range.is_some()).map(|(_, &value)| value);
            let own = machine
                .run(&[inputs])
                .iter()
                .chain(&inputs[shape.states..][..shape.references])
                .map(|it| it.lane(lane));
            let start: Start = own.chain(uncertain).chain([1.0]).map(|value| value as f32).collect();
            starts.extend(start.iter().all(|value| value.is_finite()).then_some(start));
        };
        trial.replay(&cases, |block| {
            last.clear();
            last.extend(block.state.iter().chain(&block.reference));
            last.extend(commands.iter().map(|&(control, age)| block.earlier(control, age)));
            for (lane, case) in cases.iter().enumerate() {
                let changed = |index: usize| {
                    problem.references[index].may_change()
                        && block.reference[index].lane(lane) != Lanes::<f64>::lane(&before[index], lane)
                };
                let given = case.changes.iter().any(|change| change.step == block.steps());
                if block.steps() == 0
                    || given
                    || (block.steps() >= noted[lane] + INTERVAL && (0..shape.references).any(changed))
                {
                    noted[lane] = block.steps();
                    note(&last, lane);
                }
            }
            before.clone_from(&block.reference);
        });
        for (lane, (_, outcome)) in failed.iter().enumerate() {
            let near = outcome.offsets.iter().zip(design.scales()).all(|(offset, scale)| offset.abs() < *scale);
            if near
                && matches!(
                    outcome.unsettled,
                    Some(Fault::Stuck { .. } | Fault::Slow { .. } | Fault::KeepsMoving { .. })
                )
            {
                note(&last, lane);
            }
        }
    }
    starts
}
