//! Decisions on a tape, which has no branches: a flag is a number that is zero or one.

use costate_autodiff::{Graph, Number, Var};

/// `yes` where `flag` is one, and `no` where it is zero, even if the other is NaN.
pub fn select<N: Number>(flag: N, yes: N, no: N) -> N {
    flag.constant(0.5).if_less(flag, yes, no)
}

/// One where `value` is below `bound`, and zero elsewhere, which includes NaN.
pub fn below<N: Number>(value: N, bound: f64) -> N {
    value.if_less(value.constant(bound), value.constant(1.0), value.constant(0.0))
}

/// One where all the values are finite and far from overflow.
pub fn all_finite<'g>(graph: &'g Graph, values: impl IntoIterator<Item = Var<'g>>) -> Var<'g> {
    below(graph.sum(values.into_iter().map(Number::abs)), 1e30)
}
