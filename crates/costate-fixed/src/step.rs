//! A controller's step in integers, with what its counts are worth.

use std::sync::Arc;

use costate_autodiff::{LANES, Lanes, vectorised};
use serde::{Deserialize, Serialize};

use crate::{Bounds, IntegerTape};

/// The count that stands for an input that is missing, as NaN does among floats.
pub const NO_READING: i32 = i32::MIN;
/// A turn of a periodic input has two to this power of counts.
pub const TURN_BITS: u8 = 20;

/// How a measurement, a reference or a command is counted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignalFormat {
    /// What one count is worth: a power of two, or a whole share of a turn.
    pub unit: f64,
    /// Whether only the count modulo a turn matters.
    pub periodic: bool,
    /// The counts that the step tells apart. An input beyond them is taken as the nearest.
    pub range: Bounds,
}

impl SignalFormat {
    /// Counts per unit of the signal.
    pub fn gain(&self) -> f32 {
        self.unit.recip() as f32
    }

    /// The magnitude at which [`SignalFormat::count`] holds a value, so that its count has 32 bits.
    pub fn reach(&self) -> f32 {
        (self.unit * 2_f64.powi(if self.periodic { 50 } else { 30 })) as f32
    }

    /// The nearest count, found in single precision as the exports find it.
    #[inline(always)]
    pub fn count(&self, value: f32) -> i32 {
        let (turn, counts) = ((1 << TURN_BITS) as f32, value.clamp(-self.reach(), self.reach()) * self.gain());
        let counts = if self.periodic { counts - (counts / turn).floor() * turn } else { counts };
        if value.is_finite() { (counts + 0.5_f32.copysign(counts)) as i32 } else { NO_READING }
    }

    /// What a count is worth.
    #[inline(always)]
    pub fn value(&self, count: i32) -> f32 {
        count as f32 * self.unit as f32
    }
}

/// How a cell of the memory is counted. Its values are exact in single precision.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CellFormat {
    /// What one count is worth: a power of two.
    pub unit: f64,
    /// All that the cell is ever given, with zero among it.
    pub range: Bounds,
}

/// A controller in integers, behind its guard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fixed {
    /// The measurements, and then the references.
    pub signals: Vec<SignalFormat>,
    /// The commands.
    pub controls: Vec<SignalFormat>,
    /// The controller's cells, and then its guard's.
    pub cells: Vec<CellFormat>,
    /// The tables that both tapes read.
    pub tables: Vec<Vec<i32>>,
    /// From the signals and the cells to the commands and the next cells.
    pub step: IntegerTape,
    /// From the commands that were really applied, and the cells, to the next cells.
    pub track: IntegerTape,
}

impl Fixed {
    /// The bounds of each operation of the step, and of the tracking.
    ///
    /// There are some only if no sequence of calls overflows, whatever their arguments: each call then leaves the
    /// cells within their ranges, and gives commands within theirs.
    pub fn bounds(&self) -> Option<[Vec<Bounds>; 2]> {
        let cells = || self.cells.iter().map(|cell| cell.range);
        let proved = |tape: &IntegerTape, arguments: usize, commands: &[SignalFormat]| {
            let inputs: Vec<_> = std::iter::repeat_n(Bounds::ALL, arguments).chain(cells()).collect();
            let bounds = tape.bounds(&inputs, &self.tables)?;
            let allowed: Vec<_> = commands.iter().map(|command| command.range).chain(cells()).collect();
            let kept = tape.results.iter().zip(&allowed).all(|(&at, &range)| bounds[at as usize].is_within(range));
            (kept && allowed.len() == tape.results.len()).then_some(bounds)
        };
        let is_usable = |unit: f64| (1e-30..1e20).contains(&unit);
        let sound = cells().all(|range| range.low <= 0 && 0 <= range.high)
            && self.signals.iter().chain(&self.controls).all(|signal| is_usable(signal.unit))
            && self.cells.iter().all(|cell| is_usable(cell.unit))
            && self.tables.iter().all(|table| !table.is_empty());
        let step = proved(&self.step, self.signals.len(), &self.controls).filter(|_| sound)?;
        Some([step, proved(&self.track, self.controls.len(), &[])?])
    }
}

/// An integer step between conversions from and to single precision, on sixteen samples at once.
///
/// It takes the leading cells only. Those of the guard bear on nothing while every reference is finite.
#[derive(Clone, Debug)]
pub struct FixedMachine {
    fixed: Arc<Fixed>,
    /// The signals and the cells, in their own units.
    pub inputs: Vec<Lanes<f32>>,
    /// The commands and the next cells of the last run.
    pub outputs: Vec<Lanes<f32>>,
    counts: Vec<[i32; LANES]>,
    values: Vec<[i32; LANES]>,
}

impl FixedMachine {
    /// For a step that has [bounds](Fixed::bounds), and so many of its `cells`.
    pub fn new(fixed: &Fixed, cells: usize) -> Self {
        Self {
            inputs: vec![Lanes::default(); fixed.signals.len() + cells],
            outputs: vec![Lanes::default(); fixed.controls.len() + cells],
            counts: vec![[0; LANES]; fixed.signals.len() + fixed.cells.len()],
            values: Vec::new(),
            fixed: Arc::new(fixed.clone()),
        }
    }

    /// Runs on the inputs as they stand.
    #[inline(never)]
    pub fn run(&mut self) {
        vectorised!(_ => self.run_inlined());
    }

    #[inline(always)]
    fn run_inlined(&mut self) {
        let Fixed { signals, controls, cells, tables, step, .. } = &*self.fixed;
        for (index, (counts, input)) in self.counts.iter_mut().zip(&self.inputs).enumerate() {
            if let Some(signal) = signals.get(index) {
                counts.iter_mut().zip(input.0).for_each(|(count, value)| *count = signal.count(value));
            } else {
                let CellFormat { unit, range } = cells[index - signals.len()];
                for (count, value) in counts.iter_mut().zip(input.0) {
                    *count = ((value / unit as f32).round_ties_even() as i32).clamp(range.low, range.high);
                }
            }
        }
        step.run(&self.counts, tables, &mut self.values);
        let units = controls.iter().map(|control| control.unit).chain(cells.iter().map(|cell| cell.unit));
        for ((output, &result), unit) in self.outputs.iter_mut().zip(&step.results).zip(units) {
            output
                .0
                .iter_mut()
                .zip(self.values[result as usize])
                .for_each(|(it, count)| *it = count as f32 * unit as f32);
        }
    }
}
