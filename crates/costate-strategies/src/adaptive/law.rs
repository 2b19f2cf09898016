//! Makes the nominal law serve a changed plant, by changing what it is shown.
//!
//! With `e` the error from the changed plant's rest point, the command is `u* + g (π(T e / g) − u₀*)`. `T` gives the law
//! the changed plant's optimal gain at rest, and is as nearly diagonal as can be: to the law, a longer pole is then the
//! old one moving faster. The law's shape far from rest, which no gain matrix has, carries over. The factor `g` leaves
//! the gain at rest alone; below one, it makes the law take errors as larger, and so keep more in reserve.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::Controller;
use costate_controllers::design::{Coordinate, Design, Source};
use costate_controllers::observer::Actuators;
use costate_plants::symbolic::dot;
use nalgebra::DMatrix;

type Matrix = DMatrix<f64>;

/// A gain below about this share of the largest says little about how its state should be scaled.
const SLIGHT: f64 = 0.03;
/// No state is scaled by more than this factor, either way.
const LARGEST_SCALING: f64 = 4.0;

/// The nominal law, and what is needed to retune it.
pub(super) struct ScheduledLaw<'a> {
    pub design: &'a Design,
    /// From the design's errors and references to the commands asked for.
    nominal: &'a Tape,
    /// Its gain at rest: commands by coordinates.
    gain: Matrix,
    /// Per coordinate, whether it may be scaled. Earlier commands and states under a limit must be shown as they are.
    adjustable: Vec<bool>,
    /// From a change of commands to the least change of the adjustable coordinates that brings it about.
    pseudo_inverse: Matrix,
}

/// One retuning. All zeros leave the law as it is, and retunings for separate changes add up.
#[derive(Clone, Debug)]
pub(super) struct Retuning<N> {
    /// `−ln g`.
    pub reserve: N,
    /// Per coordinate, the logarithm of its entry on the diagonal of `T`.
    pub scalings: Vec<N>,
    /// By rows, the part of the wanted gain that the scalings do not give.
    pub remainder: Vec<N>,
}

impl<N: Copy> Retuning<N> {
    pub fn entries(&self) -> Vec<N> {
        [&[self.reserve], &self.scalings[..], &self.remainder].concat()
    }

    pub fn from_entries(entries: &[N], coordinates: usize) -> Self {
        let (scalings, remainder) = entries[1..].split_at(coordinates);
        Self { reserve: entries[0], scalings: scalings.to_vec(), remainder: remainder.to_vec() }
    }
}

impl<'a> ScheduledLaw<'a> {
    pub fn new(design: &'a Design, nominal: &'a Tape) -> Self {
        let limits = design.problem().all_limits();
        let adjustable = design.coordinates().iter().map(|coordinate| match coordinate.source {
            Source::State(state) => !coordinate.free && !limits.iter().any(|limit| limit.value.depends_on([0], state)),
            Source::Command { .. } => false,
        });
        let adjustable: Vec<bool> = adjustable.collect();
        let gain = design.linearised().law.columns(0, adjustable.len()).into_owned();
        let usable = gain.map_with_location(|_, column, entry| if adjustable[column] { entry } else { 0.0 });
        let ridge = Matrix::identity(gain.nrows(), gain.nrows()) * (SLIGHT * gain.amax()).powi(2);
        let inverse = (&usable * usable.transpose() + ridge).try_inverse();
        let pseudo_inverse = inverse.map_or(usable.transpose() * 0.0, |inverse| usable.transpose() * inverse);
        Self { design, nominal, gain, adjustable, pseudo_inverse }
    }

    /// Whether `g` may differ from one. A law that keeps to a rate or to a limit must have its commands obeyed.
    pub fn allows_reserve(&self) -> bool {
        let problem = self.design.problem();
        problem.all_limits().is_empty() && problem.controls.iter().all(|control| control.rate.is_none())
    }

    /// The ordinary controller that sees the states, whose ports are also those of any retuned one.
    pub fn ordinary(&self) -> Controller {
        self.design.controller(|errors, references| errors[0].graph().call(self.nominal, &[errors, references]))
    }

    /// The retuning that changes nothing.
    pub fn neutral(&self) -> Retuning<f64> {
        Retuning { reserve: 0.0, scalings: vec![0.0; self.gain.ncols()], remainder: vec![0.0; self.gain.len()] }
    }

    /// The retuning, without reserve, that gives the law the optimal gain of a changed plant.
    pub fn matching(&self, changed: &Design) -> Option<Retuning<f64>> {
        let (own, other) = (self.design.coordinates(), changed.coordinates());
        if !own.iter().map(|it| it.source).eq(other.iter().map(|it| it.source)) {
            return None;
        }
        let wanted = Matrix::from_fn(self.gain.nrows(), own.len(), |row, column| {
            let units = changed.reach()[row] / self.design.reach()[row] * own[column].unit / other[column].unit;
            changed.linearised().law[(row, column)] * units
        });
        let ridge = (SLIGHT * self.gain.amax()).powi(2) + f64::MIN_POSITIVE;
        let factor = |column: usize| {
            let nominal = self.gain.column(column);
            let best = (nominal.dot(&wanted.column(column)) + ridge) / (nominal.norm_squared() + ridge);
            if self.adjustable[column] { best.clamp(LARGEST_SCALING.recip(), LARGEST_SCALING) } else { 1.0 }
        };
        let remainder =
            wanted.map_with_location(|row, column, entry| entry - self.gain[(row, column)] * factor(column));
        let scalings = (0..own.len()).map(|column| factor(column).ln()).collect();
        Some(Retuning { reserve: 0.0, scalings, remainder: remainder.transpose().as_slice().to_vec() })
    }

    /// The commands, and the largest error of a resting state in scales. `shift` moves the rest of each state and
    /// then each control.
    pub fn commands<'g>(
        &self,
        actuators: &Actuators<'g>,
        retuning: &Retuning<Var<'g>>,
        [state, reference, shift]: [&[Var<'g>]; 3],
    ) -> (Vec<Var<'g>>, Var<'g>) {
        let (graph, coordinates) = (state[0].graph(), self.design.coordinates());
        let ((resting, holding), by_control) = (self.design.mapped_rest(state[0], reference), &shift[state.len()..]);
        let mut shown: Vec<_> = state.iter().zip(shift).map(|(&state, &shift)| state - shift).collect();
        let command_gap =
            |control: usize, age| actuators.earlier(control, age) - by_control[control] - holding[control];
        let gap = |coordinate: &Coordinate| match coordinate.source {
            Source::State(index) => shown[index] - resting[index],
            Source::Command { control, age } => command_gap(control, age),
        };
        let gaps: Vec<_> = coordinates.iter().map(gap).collect();
        // An angle is scaled along its sine, which leaves the circle whole.
        let error = |(it, &gap): (&Coordinate, &Var<'g>)| if it.angle { gap.sin() } else { gap / it.unit };
        let errors: Vec<_> = coordinates.iter().zip(&gaps).map(error).collect();
        let missing: Vec<_> = retuning.remainder.chunks(errors.len()).map(|row| dot(row, &errors)).collect();

        let bounded = |logarithm: Var<'g>| {
            logarithm.clamp(graph.constant(-LARGEST_SCALING.ln()), graph.constant(LARGEST_SCALING.ln())).exp()
        };
        let magnifier = bounded(retuning.reserve);
        let mut distance = graph.constant(0.0);
        for (index, coordinate) in coordinates.iter().enumerate().filter(|(_, coordinate)| !coordinate.free) {
            let Source::State(place) = coordinate.source else { continue };
            let gap = if coordinate.angle { gaps[index].wrap() } else { gaps[index] };
            distance = distance.max(gap.abs() / self.design.scales()[place]);
            let extra = graph.sum(missing.iter().zip(&self.pseudo_inverse.row(index)).map(|(&u, &by)| u * by));
            let wanted = (errors[index] * bounded(retuning.scalings[index]) + extra) * magnifier;
            shown[place] = shown[place] + (wanted - errors[index]) * coordinate.unit;
        }
        // The law is told the commands that were really given, and not those that it asked for.
        let earlier = |control: usize, age| holding[control] + command_gap(control, age) * magnifier;
        let (asked, gain) =
            (self.design.wanted(self.nominal, [&shown, reference], earlier), graph.constant(1.0) / magnifier);
        let mut wanted = actuators.shifted(&asked, &holding, by_control, gain);
        // A law that builds on its last command would add the stretch toward a limit up, step after step.
        for control in (0..asked.len()).filter(|&control| self.design.problem().remembers(control)) {
            wanted[control] = asked[control] + by_control[control] + (asked[control] - holding[control]) * (gain - 1.0);
        }
        (wanted, distance)
    }
}
