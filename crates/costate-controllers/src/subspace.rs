//! What a linear plant's controls cannot reach, and by duality what its sensors cannot see.

use nalgebra::{DMatrix, DVector};

/// A direction counts as reached if this share of it is new.
const REACHED: f64 = 1e-9;

/// The projection onto what `a` never carries the `directions` into. Each comes with the size that it is judged by.
pub(crate) fn unreached(a: &DMatrix<f64>, mut directions: Vec<(DVector<f64>, f64)>) -> DMatrix<f64> {
    let mut unreached = DMatrix::identity(a.nrows(), a.nrows());
    // On a finely sampled plant, the identity would drown what is new in each step.
    let change = a - &unreached;
    while let Some((direction, size)) = directions.pop() {
        let new = &unreached * (&unreached * direction);
        if new.norm() > REACHED * size {
            let new = new.normalize();
            unreached -= &new * new.transpose();
            directions.insert(0, (&change * new, change.amax()));
        }
    }
    unreached
}
