//! One step of the open-loop problem, forward and backward, each on a tape.

use costate_autodiff::{Graph, Number, Tape, Var};
use costate_plants::Interval;
use costate_plants::symbolic::{Factored, dot};

use crate::observer::{below, select};
use crate::task::TaskDesign;
use crate::task::belief::largest;
use crate::task::prices::beyond_aim;
use crate::task::training::taking;

/// The share of training's room that the optimiser leaves inside limits and bounds.
const ROOM: f64 = 0.1;

/// Both tapes take a *row*: the belief, the commands asked for, and what is held through a run. That is the uncertain
/// parameters, the number of steps, and the price of limits and bounds.
pub(super) struct Stage {
    /// The entries of a belief that commands bear on, and how many it has in all.
    pub varying: Vec<usize>,
    pub size: usize,
    /// From the states and the references to the belief at the start.
    pub entry: Tape,
    /// To the next belief; the cost with penalties; the true cost; the final cost; how far the step goes beyond a limit;
    /// and the largest error in a bound after it.
    pub forward: Tape,
}

impl Stage {
    pub fn new(design: &TaskDesign) -> Self {
        let (problem, shape) = (&design.problem, design.problem.shape());
        let entry = Tape::trace(shape.states + shape.references, |graph, inputs| {
            design.belief_at_start(&inputs[..shape.states], &inputs[shape.states..], graph.constant(0.0)).flattened()
        });
        let (size, mut varying, mut first) = (entry.outputs().len(), design.relevant_states(), entry.inputs());
        varying.retain(|&state| Some(state) != problem.clock());
        for (index, control) in problem.controls.iter().enumerate() {
            varying.extend(first..first + control.delay.max(usize::from(problem.remembers(index))));
            first += control.delay + 1;
        }
        let forward = Tape::trace(size + shape.controls + design.uncertain_parameters() + 2, |graph, row| {
            let (now, (asked, held)) = (design.belief_from(&mut taking(row)), row[size..].split_at(shape.controls));
            let (uncertain, &[steps, price]) = held.split_last_chunk().expect("a row ends with these");
            // Commands are kept within their limits by the optimiser, which needs their slopes there.
            let mut commands = design.commands(&now, asked);
            for (control, command) in
                commands.iter_mut().enumerate().filter(|(it, _)| !problem.controls[*it].is_switched())
            {
                let (origin, unit) = design.command_units(control, now.past[control][0]);
                *command =
                    if problem.controls[control].rate.is_some() { *command } else { origin + asked[control] * unit };
            }
            let (step, zero) =
                (design.transition(&now, [&commands, &now.due(&commands), uncertain]), graph.constant(0.0));
            let ((errors, final_cost), depths) =
                (design.at_end(&step.next, uncertain), design.depths(&step.limited, ROOM).concat());
            let weight = (now.elapsed * problem.discount.ln()).exp();
            let (cost, final_cost) = (step.cost * weight, final_cost * weight * problem.discount);
            let missed = graph.sum(beyond_aim(&errors, ROOM).map(Number::square)) * (10.0 * problem.horizon as f64);
            let ending =
                select(below(steps - now.elapsed, 1.5), final_cost / design.scales.cost + missed * price, zero);
            let soft =
                cost / design.scales.cost + graph.sum(depths.iter().map(|it| it.square())) * price * ROOM + ending;
            let soft = select(below(now.elapsed - steps, -0.5), soft, zero);
            [
                &step.next.flattened()[..],
                &[soft, cost, final_cost, largest(zero, &depths) - 1.0, largest(zero, &errors)],
            ]
            .concat()
        });
        Self { varying, size, entry, forward }
    }

    /// A step of iterative LQR (Li and Todorov, 2004). From a row, a damping, and the next value's slope and curvature:
    /// to each command's change and gains, and this step's slope and curvature. `ranges` bound the commands asked for.
    pub fn backward(&self, ranges: &[Option<Interval>]) -> Tape {
        let (graph, states, controls) = (Graph::new(), self.varying.len(), ranges.len());
        let [row, damping, slope, curvature] =
            [self.forward.inputs(), 1, states, states * states].map(|it| graph.inputs(it));
        let (outputs, zero, asked) =
            (graph.call(&self.forward, &[&row]), graph.constant(0.0), &row[self.size..][..controls]);
        let unknowns: Vec<_> = self.varying.iter().map(|&it| row[it]).chain(asked.iter().copied()).collect();
        let next: Vec<_> = self.varying.iter().map(|&it| outputs[it]).collect();
        let (jacobian, by_cost) = (graph.jacobian(&next, &unknowns), graph.gradient(outputs[self.size], &unknowns));
        let columns: Vec<Vec<_>> = (0..unknowns.len()).map(|it| jacobian.iter().map(|row| row[it]).collect()).collect();
        let product = |a: &[_], b: &[_]| if states == 0 { zero } else { dot(a, b) };
        let q: Vec<Var<'_>> =
            by_cost.iter().zip(&columns).map(|(&own, column)| own + product(column, &slope)).collect();
        let mut qq = graph.jacobian(&by_cost, &unknowns);
        for i in 0..unknowns.len() {
            let bent: Vec<_> = curvature.chunks(states.max(1)).map(|row| product(row, &columns[i])).collect();
            for j in 0..=i {
                qq[i][j] = qq[i][j] + product(&columns[j], &bent);
                qq[j][i] = qq[i][j];
            }
        }

        // A command that presses on its limit stays there, as does a switch.
        let is_free = |(control, range): (usize, &Option<Interval>)| {
            let room =
                |it: Interval| q[states + control].if_less(zero, -asked[control] + it.high, asked[control] - it.low);
            range.map_or(zero, |range| below(-room(range), -1e-9))
        };
        let free: Vec<_> = ranges.iter().enumerate().map(is_free).collect();
        let entry = |i: usize, j: usize| match i == j {
            true => select(free[i], qq[states + i][states + i].abs() + damping[0], zero + 1.0),
            false => qq[states + i][states + j] * free[i] * free[j],
        };
        let matrix = Factored::new((0..controls).map(|i| (0..controls).map(|j| entry(i, j)).collect()).collect());
        let solved = |right: &[_]| {
            matrix.solve(right.iter().zip(&free).map(|(&it, &free): (&Var<'_>, _)| -(it * free)).collect())
        };
        let (change, gains) =
            (solved(&q[states..]), (0..states).map(|it| solved(&qq[it][states..])).collect::<Vec<_>>());
        let slope = (0..states).map(|i| q[i] + dot(&qq[i][states..], &change));
        let bend = |i: usize, j: usize| qq[i][j] + dot(&qq[i][states..], &gains[j]);
        let curvature =
            (0..states * states).map(|it| bend(Ord::min(it / states, it % states), Ord::max(it / states, it % states)));
        graph.finish(
            &change.iter().chain(gains.iter().flatten()).copied().chain(slope).chain(curvature).collect::<Vec<_>>(),
        )
    }
}
