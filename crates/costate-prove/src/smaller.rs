//! Smaller ranges: the start range, shrunk towards a point in it.

use nalgebra::{DMatrix, DVector};

use crate::cells::Region;
use crate::cover::Cover;
use crate::flow::Flow;
use crate::tree::Tree;

/// A range that is narrower than this share of the whole is not worth stating.
const SMALLEST: f64 = 1.0 / 1024.0;
/// The share of the time left that a range may take while none is proved, and afterwards.
const FIRST_SHARE: f64 = 0.03;
const LATER_SHARE: f64 = 0.7;
/// The least and the greatest factor on the work from one range to the next.
const GROWTH: [f64; 2] = [3.0, 100.0];

/// Along each axis of the entry, the middle and the radius of the range at this scale.
pub fn shrunk(anchor: &[f64], scale: f64) -> Vec<[f64; 2]> {
    anchor.iter().map(|at| [at * (1.0 - scale), scale]).collect()
}

/// About the largest scale at which the range lies within what is proved, if there is one.
pub fn within(tree: &Tree, anchor: &[f64]) -> Option<f64> {
    let holds = |scale: f64| tree.holds(&tree.region.locate_box(&shrunk(anchor, scale)));
    let halve = |[low, high]: [f64; 2], _| match (low + high) / 2.0 {
        middle if holds(middle) => [middle, high],
        middle => [low, middle],
    };
    holds(SMALLEST).then(|| (0..10).fold([SMALLEST, 1.0], halve)[0])
}

/// Proves ever larger ranges, each as a whole, until the time is up. Returns the largest, with its scale.
///
/// Halving the whole range would cut each axis through the middle first, which in many dimensions takes all the time.
pub fn largest(flow: &Flow<'_>, anchor: &[f64], observe: &mut dyn FnMut(f64)) -> Option<(f64, Cover)> {
    let (mut best, mut scale, mut failed) = (None::<(f64, Cover)>, 0.25_f64, f64::INFINITY);
    while !flow.is_late() && scale >= SMALLEST && best.as_ref().is_none_or(|best| scale > 1.005 * best.0) {
        let [centre, radii] = [0, 1].map(|it| DVector::from_fn(anchor.len(), |k, _| shrunk(anchor, scale)[k][it]));
        let mut cover = Cover::new(Region::placed(centre, DMatrix::from_diagonal(&radii))?);
        let share = if best.is_none() { FIRST_SHARE } else { LATER_SHARE };
        let (began, attempt) = (flow.watch.now(), flow.lasting(share * flow.time_left()));
        while cover.abandoned == 0 && cover.extend(&attempt) {}
        if cover.is_complete() {
            // A range needs more cells for its volume, and smaller ones too.
            let growth = (flow.time_left() / (4.0 * (flow.watch.now() - began))).clamp(GROWTH[0], GROWTH[1]);
            let next = scale * growth.powf(0.8 / anchor.len() as f64);
            observe(scale);
            (best, scale) = (Some((scale, cover)), if next < failed { next.min(1.0) } else { (scale * failed).sqrt() });
        } else if let Some((proved, _)) = &best {
            (failed, scale) = (scale, (proved * scale).sqrt());
        } else {
            scale /= 2.0;
        }
    }
    best
}
