//! Rest maps of one reference as straight pieces, which follow the kinks where a limit takes hold.

use costate_autodiff::{Number, Tape};

use super::survey::{Fit, GOAL, Survey, joined};
use crate::design::Refusal;

const MOST_KNOTS: usize = 160;

/// A scaled reference, and the states and controls at rest there.
type Knot = (f64, Vec<f64>);

impl Survey<'_> {
    /// Halves the worst piece until all fit.
    pub fn broken_line(&mut self) -> Result<Fit, Refusal> {
        let mut knots = Vec::new();
        for step in 0..=8 {
            knots.push(self.value_at(f64::from(step) / 4.0 - 1.0)?);
        }
        let mut pieces = Vec::new();
        for pair in knots.windows(2) {
            pieces.push(self.sag(&pair[0], &pair[1])?);
        }
        let error = loop {
            let worst = (0..pieces.len()).max_by(|&a, &b| pieces[a].0.total_cmp(&pieces[b].0)).unwrap_or(0);
            // A kink can hide up to twice the error that the middle of its piece shows.
            if pieces[worst].0 <= 3.0 * GOAL || knots.len() == MOST_KNOTS {
                break 2.0 * pieces[worst].0;
            }
            knots.insert(worst + 1, pieces[worst].1.clone());
            let halves = [self.sag(&knots[worst], &knots[worst + 1])?, self.sag(&knots[worst + 1], &knots[worst + 2])?];
            pieces.splice(worst..=worst, halves);
        };
        let tape = Tape::trace(1, |graph, references| {
            let place = self.placed(references)[0];
            let share = |pair: &[Knot]| (place - pair[0].0) / (pair[1].0 - pair[0].0);
            let ramps = knots.windows(2).map(|pair| share(pair).clamp(graph.constant(0.0), graph.constant(1.0)));
            let rise = |output: usize, piece: usize| knots[piece + 1].1[output] - knots[piece].1[output];
            self.combined(graph, &ramps.collect::<Vec<_>>(), &knots[0].1, rise)
        });
        Ok((error, tape))
    }

    fn value_at(&mut self, place: f64) -> Result<Knot, Refusal> {
        Ok((place, joined(&self.visit(vec![place])?.rest)))
    }

    /// How far the middle of a piece is from the true rest point, and that point. A jump is left once it is narrow.
    fn sag(&mut self, left: &Knot, right: &Knot) -> Result<(f64, Knot), Refusal> {
        let middle = self.value_at((left.0 + right.0) / 2.0)?;
        let gap = |output: usize| (middle.1[output] - (left.1[output] + right.1[output]) / 2.0) / self.scales[output];
        let sag = (0..middle.1.len()).map(|output| gap(output).abs()).fold(0.0, f64::max);
        Ok((if right.0 - left.0 < 1e-5 { 0.0 } else { sag }, middle))
    }
}
