//! Passes over an [`Architecture`] for weights that each lane has to itself.
//!
//! The architecture's own passes are tiled so that many samples reuse a weight. Here none is reused and layers have a
//! few units, so choosing tiles would take longer than the sums.

use costate_autodiff::{Activation, LayerSpan, Number, Pack, Simd};

/// Sets a pack to an expression of other packs, one register at a time.
macro_rules! assign {
    ($simd:ident, $to:expr, $($name:ident = $pack:expr),* => $value:expr) => {
        for part in 0..P::parts::<S>() {
            let value = {
                $(let $name = $pack.load($simd, part);)*
                $value
            };
            $to.store(part, value);
        }
    };
}

#[inline(always)]
pub(super) fn scale<S: Simd, P: Pack>(simd: S, from: &P, factor: f64, to: &mut P) {
    assign!(simd, to, value = from => value * factor);
}

/// Turns the signal at a squashing unit's output into that at its sum. `top` is one plus the slope's offset.
#[inline(always)]
pub(super) fn through_unit<S: Simd, P: Pack>(simd: S, signal: &mut P, unit: &P, top: f64) {
    assign!(simd, signal, signal = signal, level = unit => signal * (-level).mul_add(level, level.constant(top)));
}

/// One layer of a network whose frames hold the units in order.
#[derive(Clone, Copy)]
pub(super) struct Layer<'a> {
    pub span: &'a LayerSpan,
    pub biased: bool,
}

impl Layer<'_> {
    #[inline(always)]
    fn ends<P>(self, frame: &mut [P]) -> (&mut [P], &mut [P]) {
        let (below, above) = frame[..self.span.to.end].split_at_mut(self.span.to.start);
        (&mut below[self.span.from.start..], above)
    }

    #[inline(always)]
    pub fn forward<S: Simd, P: Pack>(self, simd: S, weights: &[P], units: &mut [P]) {
        let ((below, above), mut at) = (self.ends(units), self.span.weights.start);
        for unit in above {
            let mut sum = if self.biased { weights[at + below.len()] } else { P::default() };
            for level in &*below {
                let Some(weight) = weights.get(at) else { break };
                assign!(simd, sum, weight = weight, level = level, sum = sum => weight.mul_add(level, sum));
                at += 1;
            }
            if self.span.activation == Activation::Squash {
                assign!(simd, sum, sum = sum => sum.squash());
            }
            (*unit, at) = (sum, at + usize::from(self.biased));
        }
    }

    /// Passes the signals at its sums down to the sums of the layer below, or to the inputs.
    #[inline(always)]
    pub fn dual<S: Simd, P: Pack>(self, simd: S, weights: &[P], units: &[P], signals: &mut [P], top: f64) {
        let (below, above) = self.ends(signals);
        let stride = below.len() + usize::from(self.biased);
        for (column, passed) in below.iter_mut().enumerate() {
            let (mut sum, mut at) = (P::default(), self.span.weights.start + column);
            for signal in &*above {
                assign!(simd, sum, weight = weights[at], signal = signal, sum = sum => weight.mul_add(signal, sum));
                at += stride;
            }
            if self.span.from.start > 0 {
                through_unit(simd, &mut sum, &units[self.span.from.start + column], top);
            }
            *passed = sum;
        }
    }

    /// Changes each weight by the signal above it times the unit below it.
    #[inline(always)]
    pub fn learn<S: Simd, P: Pack>(self, simd: S, change: &mut impl Change<P>, units: &[P], signals: &[P]) {
        let (below, mut at) = (&units[self.span.from.clone()], self.span.weights.start);
        for &signal in &signals[self.span.to.clone()] {
            for level in below {
                change.apply(simd, at, &signal, level);
                at += 1;
            }
            if self.biased {
                change.apply(simd, at, &signal, &P::splat(1.0));
                at += 1;
            }
        }
    }
}

/// A way to add `signal * level` to weight number `at`.
pub(super) trait Change<P> {
    fn apply<S: Simd>(&mut self, simd: S, at: usize, signal: &P, level: &P);
}

pub(super) struct Plain<'a, P>(pub &'a mut [P]);

impl<P: Pack> Change<P> for Plain<'_, P> {
    #[inline(always)]
    fn apply<S: Simd>(&mut self, simd: S, at: usize, signal: &P, level: &P) {
        let weight = &mut self.0[at];
        assign!(simd, weight, weight = weight, signal = signal, level = level => signal.mul_add(level, weight));
    }
}

pub(super) struct WithMomentum<'a, P> {
    pub weights: &'a mut [P],
    pub velocity: &'a mut [P],
    pub momentum: f64,
}

impl<P: Pack> Change<P> for WithMomentum<'_, P> {
    #[inline(always)]
    fn apply<S: Simd>(&mut self, simd: S, at: usize, signal: &P, level: &P) {
        let (weight, velocity) = (&mut self.weights[at], &mut self.velocity[at]);
        for part in 0..P::parts::<S>() {
            let step =
                signal.load(simd, part).mul_add(level.load(simd, part), velocity.load(simd, part) * self.momentum);
            velocity.store(part, step);
            weight.store(part, weight.load(simd, part) + step);
        }
    }
}
