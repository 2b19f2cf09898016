//! A reference governor: the last resort for a law that far set-points throw off balance.
//!
//! Of all set-points, one makes the LQR's value of the present state least: it is where the plant could most cheaply
//! stop. The law is shown a set-point no more than a *leash* from that one, so it never meets a large error, however the
//! true one jumps. Near rest the leash is slack, and the law is unchanged.

use costate_autodiff::{Number, Tape};
use costate_controllers::design::Design;
use costate_plants::Local;
use nalgebra::DMatrix;

use super::check::{Check, Rigour};
use super::setup::Setup;

/// The leashes that are tried, in half ranges of the set-points. A longer one costs less.
const LEASHES: [f64; 9] = [1.0, 0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05];

struct Governor<'a> {
    design: &'a Design,
    /// The references that may jump, and that the plant's equations do not read. A disturbance must be told truly.
    set_points: Vec<usize>,
    /// From the errors to how far the cheapest stop lies from each of those, in half ranges.
    to_stop: DMatrix<f64>,
}

/// The cheapest of the `laws` that passes a check on some leash, with the longest such.
pub(super) fn governed(setup: &Setup<'_>, laws: &[Tape]) -> Option<(Tape, Check)> {
    let governor = Governor::new(setup.design)?;
    let on_longest_leash = |law: &Tape| {
        let mut suspects = setup.suspects.to_vec();
        for leash in LEASHES {
            let law = governor.around(law, leash);
            let check = Check::new(setup, &law, Rigour::Round(1), &suspects);
            if check.failures == 0.0 {
                return Some((law, check));
            }
            suspects = check.suspects;
        }
        None
    };
    laws.iter().filter_map(on_longest_leash).min_by(|a, b| a.1.cost.total_cmp(&b.1.cost))
}

impl<'a> Governor<'a> {
    /// Nothing, unless the problem has set-points.
    pub fn new(design: &'a Design) -> Option<Self> {
        let (problem, errors) = (design.problem(), design.layout().errors);
        let (shape, middle) = (problem.shape(), problem.middle_references());
        let is_read = |index: usize| {
            problem.dynamics.equations.depends_on(0..shape.states, shape.states + shape.controls + index)
        };
        let set_points: Vec<usize> =
            (0..shape.references).filter(|&it| problem.references[it].may_change() && !is_read(it)).collect();
        if set_points.is_empty() {
            return None;
        }
        let rebasing = design.rebasing();
        let slopes =
            Local::new(&rebasing, rebasing.inputs()).jacobian(&[&vec![0.0; errors][..], &middle, &middle].concat());
        let by_set_point = DMatrix::from_fn(errors, set_points.len(), |row, column| {
            slopes[(row, errors + shape.references + set_points[column])]
                * problem.references[set_points[column]].range.radius()
        });
        let weighed = by_set_point.tr_mul(&design.linearised().costate.columns(0, errors));
        let to_stop = -(&weighed * &by_set_point).lu().solve(&weighed)?;
        Some(Self { design, set_points, to_stop })
    }

    /// The law on a leash. Like any law, it takes the errors and the references, and asks for commands.
    fn around(&self, law: &Tape, leash: f64) -> Tape {
        let design = self.design;
        Tape::trace(law.inputs(), |graph, inputs| {
            let (errors, told) = inputs.split_at(design.layout().errors);
            let (mut shown, leash) = (told.to_vec(), graph.constant(leash));
            for (&index, slopes) in self.set_points.iter().zip(self.to_stop.row_iter()) {
                let (range, away) = (
                    design.problem().references[index].range,
                    graph.sum(errors.iter().zip(&slopes).map(|(&it, &slope)| it * slope)),
                );
                let nearer = told[index] + (away - away.clamp(-leash, leash)) * range.radius();
                // The rest map holds only within the range; but a set-point beyond it is left as it is.
                shown[index] = nearer
                    .clamp(told[index].min(graph.constant(range.low)), told[index].max(graph.constant(range.high)));
            }
            let asked = graph.call(law, &[&graph.call(&design.rebasing(), &[errors, told, &shown]), &shown]);
            let [holding, holding_shown] = [told, &shown].map(|reference| design.mapped_rest(leash, reference).1);
            (0..asked.len()).map(|it| asked[it] + (holding_shown[it] - holding[it]) / design.reach()[it]).collect()
        })
    }
}
