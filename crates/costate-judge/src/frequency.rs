//! The frequency response of a loop that is cut at one actuator, and the classical margins that follow from it.

use std::f64::consts::PI;

use costate_plants::Interval;
use nalgebra::{Complex, DMatrix, DVector, RowDVector};
use serde::Serialize;

/// The frequencies tried, evenly on a logarithmic scale, from this share of Nyquist's up to that.
const POINTS: usize = 400;
const LOWEST: f64 = 1e-5;
const BISECTIONS: usize = 30;

/// The loop at rest, cut at one actuator while the others stay closed. A margin is infinite where there is no bound.
#[derive(Clone, Debug, Serialize)]
pub struct LoopResponse {
    /// The control.
    pub control: String,
    /// The factors on its gain between which the loop is stable.
    pub gain: Interval,
    /// The phase margin, in degrees.
    pub phase: f64,
    /// The delay margin, in units of time.
    pub delay: f64,
    /// Frequencies in radians per unit of time, each with the open loop's magnitude, and its phase in degrees.
    #[serde(skip)]
    pub points: Vec<[f64; 3]>,
}

/// A closed loop `x′ = A x + b v` with the command `c x`, where `v` is added to that command. `A` is upper Hessenberg.
pub(crate) struct Cut<'a> {
    pub a: &'a DMatrix<f64>,
    pub b: DVector<f64>,
    pub c: RowDVector<f64>,
}

impl Cut<'_> {
    /// The open loop `L`, at an angle per sample. The closed loop's answer to `v` is `−L/(1 + L)`.
    fn open_loop(&self, angle: f64) -> Complex<f64> {
        let (size, z) = (self.b.len(), Complex::new(angle.cos(), angle.sin()));
        let row = |row: usize| -> Vec<Complex<f64>> {
            let entry = |column: usize| z * f64::from(row == column) - self.a[(row, column)];
            (0..size).map(entry).chain([self.b[row].into()]).collect()
        };
        let mut rows: Vec<_> = (0..size).map(row).collect();
        for pivot in 1..size {
            let [upper, lower] = rows.get_disjoint_mut([pivot - 1, pivot]).expect("they are two rows");
            if lower[pivot - 1].norm_sqr() > upper[pivot - 1].norm_sqr() {
                std::mem::swap(upper, lower);
            }
            let factor = lower[pivot - 1] / upper[pivot - 1];
            lower.iter_mut().zip(&*upper).skip(pivot).for_each(|(entry, above)| *entry -= factor * above);
        }
        let mut state = vec![Complex::default(); size];
        for (index, row) in rows.iter().enumerate().rev() {
            let known: Complex<f64> = (index + 1..size).map(|column| row[column] * state[column]).sum();
            state[index] = (row[size] - known) / row[index];
        }
        let closed: Complex<f64> = state.iter().zip(&self.c).map(|(state, &weight)| state * weight).sum();
        -closed / (closed + 1.0)
    }

    pub fn response(&self, control: &str, dt: f64) -> LoopResponse {
        let angles = (0..POINTS).map(|index| PI * LOWEST.powf(1.0 - index as f64 / (POINTS - 1) as f64));
        let curve: Vec<(f64, Complex<f64>)> = angles.map(|angle| (angle, self.open_loop(angle))).collect();
        let crossings = |side: fn(Complex<f64>) -> bool| {
            curve.windows(2).filter(move |pair| side(pair[0].1) != side(pair[1].1)).map(move |pair| {
                let halve = |[low, high]: [f64; 2], _| match low.midpoint(high) {
                    middle if side(self.open_loop(middle)) == side(pair[0].1) => [middle, high],
                    middle => [low, middle],
                };
                let angle = (0..BISECTIONS).fold([pair[0].0, pair[1].0], halve)[0];
                (angle, self.open_loop(angle))
            })
        };

        let (mut gain, mut phase, mut delay) = (Interval::new(0.0, f64::INFINITY), f64::INFINITY, f64::INFINITY);
        let on_axis = crossings(|open| open.im < 0.0).chain([curve[0], curve[POINTS - 1]]);
        for (_, open) in on_axis.filter(|(_, open)| open.im.abs() < -0.05 * open.re) {
            match -open.re.recip() {
                factor if factor < 1.0 => gain.low = gain.low.max(factor),
                factor => gain.high = gain.high.min(factor),
            }
        }
        for (angle, open) in crossings(|open| open.norm_sqr() < 1.0) {
            let lag = (-open.im).atan2(-open.re);
            (phase, delay) = (phase.min(lag.abs().to_degrees()), delay.min(lag.rem_euclid(2.0 * PI) / angle * dt));
        }
        let unwrapped = |last: &mut f64, &(angle, open): &(f64, Complex<f64>)| {
            *last += (open.im.atan2(open.re).to_degrees() - *last + 180.0).rem_euclid(360.0) - 180.0;
            Some([angle / dt, open.norm_sqr().sqrt(), *last])
        };
        LoopResponse {
            control: control.to_owned(),
            gain,
            phase,
            delay,
            points: curve.iter().scan(-120.0, unwrapped).collect(),
        }
    }
}
