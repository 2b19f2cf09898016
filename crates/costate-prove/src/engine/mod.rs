//! Pushes sets through a [`Program`], one in each SIMD lane.
//!
//! A step goes [`forward`] to relax each node over the range of its argument, and then [`backward`] to add up the
//! nodes' quadratic terms with their signs, and their errors with their directions.
//!
//! The engine computes in double precision, rounded to nearest. It allows for that with margins which are hundreds of
//! times the worst case and still below the controller's own rounding: on each sum, on each enclosure, and on each
//! ellipsoid. Everything that a step calls is inlined, and avoids closures, so that it stays in vector registers.

#![allow(clippy::needless_range_loop, reason = "the indices are those of the formulas, and unroll reliably")]

mod activation;
mod backward;
mod forward;
mod relax;
mod report;
mod set;
mod sets;
#[cfg(test)]
pub mod tests;

use costate_autodiff::{LANES, Lanes, Number, Pack, Simd, Wide, vectorised};
use forward::Pass;
pub use report::{Excess, Reports};
pub use set::MOST_DIMENSIONS;
use set::Set;
pub use sets::Sets;

use crate::program::Program;

/// A step fails if the magnitudes of its values add up to more than this.
pub const LARGEST: f64 = 1e18;

/// A program with its working memory.
pub trait Engine {
    /// Replaces the sets in the `active` lanes by enclosures of their images. Other lanes may change too.
    ///
    /// `time` counts the steps since the start.
    fn advance(&mut self, sets: &mut Sets, active: [bool; LANES], time: &Lanes<f64>, reports: &mut Reports);
}

/// How many dimensions the engine for so many works in. The spare ones are zero.
pub fn padded(dimensions: usize) -> usize {
    dimensions.next_multiple_of(if dimensions > 8 { 4 } else { 2 })
}

/// The engine for a program whose inputs are [`padded`], in this processor's best instructions.
pub fn engine(program: &Program) -> Box<dyn Engine + '_> {
    vectorised!(simd => sized(simd, program))
}

fn sized<S: Simd>(simd: S, program: &Program) -> Box<dyn Engine + '_> {
    match program.inputs {
        2 => Box::new(Vectorised::<S, 2>::new(simd, program)),
        4 => Box::new(Vectorised::<S, 4>::new(simd, program)),
        6 => Box::new(Vectorised::<S, 6>::new(simd, program)),
        8 => Box::new(Vectorised::<S, 8>::new(simd, program)),
        12 => Box::new(Vectorised::<S, 12>::new(simd, program)),
        16 => Box::new(Vectorised::<S, 16>::new(simd, program)),
        other => unreachable!("no program has {other} inputs"),
    }
}

struct Vectorised<'a, S: Simd, const D: usize> {
    simd: S,
    pass: Box<Pass<'a, Wide<f64, S>, D>>,
    /// The image on each side of a jump.
    images: Vec<Set<Wide<f64, S>, D>>,
}

impl<'a, S: Simd, const D: usize> Vectorised<'a, S, D> {
    /// The largest sets are too large for a stack frame that all sizes share.
    #[inline(never)]
    fn new(simd: S, program: &'a Program) -> Self {
        let zero = Lanes::<f64>::default().load(simd, 0);
        Self { simd, pass: Box::new(Pass::new(program, zero)), images: vec![Set::filled(zero); 2] }
    }

    #[inline(always)]
    fn advance_part(&mut self, part: usize, sets: &mut Sets, time: &Lanes<f64>, reports: &mut Reports) {
        let (held, pass) = (self.pass.program.held, &mut *self.pass);
        sets.load(self.simd, part, &mut pass.set);
        pass.begin();
        // A set that straddles a jump takes each side in turn, as if all of it lay there.
        let mut straddles = Lanes::<f64>::default();
        for side in 0..2 {
            pass.forward(side as f64, time.load(self.simd, part));
            pass.backward(&mut self.images[side]);
            straddles.store::<S>(part, pass.straddles);
            if side == 1 {
                let (image, other) = self.images.split_at_mut(1);
                image[0].join(&mut other[0], pass.straddles, held);
            } else if straddles.sum() == 0.0 {
                break;
            }
        }
        let (image, report) = (&mut self.images[0], &pass.report);
        let blur = image.blur();
        let distance = (image.norm(held) + blur) * (1.0 + 1e-9);
        sets.store(part, image);
        reports.magnitude.store::<S>(part, report.magnitude + distance);
        reports.distance.store::<S>(part, distance);
        reports.blur.store::<S>(part, blur);
        for (to, from) in [(&mut reports.breach, &report.breach), (&mut reports.miss, &report.miss)] {
            to.share.store::<S>(part, from.share);
            to.blur.store::<S>(part, from.blur);
            for i in 0..D {
                to.along[i].store::<S>(part, from.along[i].abs());
            }
        }
        for i in 0..D {
            reports.blame[i].store::<S>(part, report.blame[i]);
            for j in 0..D {
                reports.metric[i][j].store::<S>(part, report.metric[i][j]);
            }
        }
    }
}

impl<S: Simd, const D: usize> Engine for Vectorised<'_, S, D> {
    fn advance(&mut self, sets: &mut Sets, active: [bool; LANES], time: &Lanes<f64>, reports: &mut Reports) {
        let width = LANES / Lanes::<f64>::parts::<S>();
        for (part, _) in active.chunks(width).enumerate().filter(|(_, lanes)| lanes.contains(&true)) {
            self.simd.vectorize(
                #[inline(always)]
                || self.advance_part(part, sets, time, reports),
            );
        }
    }
}
