//! A plant in Rust, run as machine code over dual numbers.

use costate_autodiff::{Dual, Number, Pack, Simd, vectorised};
use costate_plants::{Plant, Signals, Time};

use super::{Model, Simulator, Sizes, Step};

/// A discrete [`Plant`] with `X` states, `U` controls, `R` references and no parameters but its own fields. `X` and
/// `U` are at most 16.
///
/// Mark the plant's methods `#[inline(always)]`: only then are slopes that are always zero left out, and lanes fast.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compiled<T, const X: usize, const U: usize, const R: usize = 0>(pub T);

impl<T: Plant, const X: usize, const U: usize, const R: usize> Compiled<T, X, U, R> {
    /// The next states and the utility.
    #[inline(always)]
    fn run<N: Number>(&self, state: &[N; X], control: &[N; U], reference: &[N; R]) -> ([N; X], N) {
        const { assert!(matches!(T::TIME, Time::Discrete), "a continuous plant needs an integrator: use `Taped`") };
        let at = Signals { state, control, reference, parameter: &[], change: &[] };
        // An equation that the plant forgets stays NaN, which the learner reports.
        let mut next = [state[0].constant(f64::NAN); X];
        self.0.dynamics(at, &mut next);
        (next, self.0.cost(at))
    }

    /// `U + costate · f`.
    #[inline(always)]
    fn hamiltonian<N: Number, const K: usize>(
        &self,
        (state, control): (&[Dual<N, K>; X], &[Dual<N, K>; U]),
        reference: &[N; R],
        costate: &[N; X],
    ) -> Dual<N, K> {
        let (next, utility) = self.run(state, control, &fixed(reference, costate[0]));
        utility.plus_weighted(&next, costate)
    }

    #[inline(always)]
    fn advance<S: Simd, P: Pack>(&self, simd: S, point: &[P], next: &mut [P]) -> P {
        let (point, next, mut utility) = (&point[..X + U + R], &mut next[..X], P::default());
        for part in 0..P::parts::<S>() {
            let (state, control) = (load(simd, point, part), load(simd, &point[X..], part));
            let (after, cost) = self.run(&state, &control, &load(simd, &point[X + U..], part));
            for index in 0..X {
                next[index].store(part, after[index]);
            }
            utility.store(part, cost);
        }
        utility
    }

    #[inline(always)]
    fn differentiate<S: Simd, P: Pack>(&self, simd: S, point: &[P], costate: &[P], slopes: &mut [P]) {
        let (point, costate, slopes) = (&point[..X + U + R], &costate[..X], &mut slopes[..X + U]);
        for part in 0..P::parts::<S>() {
            let (state, control) = (load(simd, point, part), load(simd, &point[X..], part));
            let (reference, costate) = (load(simd, &point[X + U..], part), load(simd, costate, part));
            let zero = state[0].constant(0.0);
            // The compiler computes once what the two passes have in common.
            let by_state = self.hamiltonian((&Dual::variables(&state), &fixed(&control, zero)), &reference, &costate);
            let by_control = self.hamiltonian((&fixed(&state, zero), &Dual::variables(&control)), &reference, &costate);
            for (slope, found) in slopes.iter_mut().zip(&by_state.slopes) {
                slope.store(part, *found);
            }
            for (slope, found) in slopes[X..].iter_mut().zip(&by_control.slopes) {
                slope.store(part, *found);
            }
        }
    }
}

// Plain loops, because the closures of `array::map` would not always be inlined into a vectorised caller.
#[inline(always)]
fn load<S: Simd, P: Pack, const K: usize>(simd: S, packs: &[P], part: usize) -> [P::Register<S>; K] {
    let mut registers = [P::default().load(simd, 0); K];
    for index in 0..K {
        registers[index] = packs[index].load(simd, part);
    }
    registers
}

#[inline(always)]
fn fixed<N: Number, const COUNT: usize, const K: usize>(values: &[N; COUNT], kind: N) -> [Dual<N, K>; COUNT] {
    let mut duals = [Dual::fixed(kind); COUNT];
    for index in 0..COUNT {
        duals[index].value = values[index];
    }
    duals
}

impl<P: Pack, T: Plant, const X: usize, const U: usize, const R: usize> Simulator<P> for Compiled<T, X, U, R> {
    #[inline(never)]
    fn step(&mut self, point: &[P], next: &mut [P]) -> P {
        vectorised!(simd => self.advance(simd, point, next))
    }
}

impl<P: Pack, T: Plant, const X: usize, const U: usize, const R: usize> Model<P> for Compiled<T, X, U, R> {
    fn sizes(&self) -> Sizes {
        Sizes { states: X, controls: U, references: R }
    }

    #[inline(never)]
    fn pull_back(&mut self, step: &Step<P>, costate: &[P], slopes: &mut [P]) {
        vectorised!(simd => self.differentiate(simd, &step.point, costate, slopes));
    }
}
