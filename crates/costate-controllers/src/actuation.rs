//! A controller's dealings with its actuators: making up for dead bands, and being told what really drove the plant.

use std::ops::Range;

use costate_autodiff::Number;
use costate_plants::DeadBand;
use serde::{Deserialize, Serialize};

/// What lies between a controller's program and its actuators. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Actuation {
    /// Per control, or empty: the dead band that is added to the program's command.
    pub dead_bands: Vec<Option<DeadBand>>,
    /// How to track, if it remembers any command.
    pub tracking: Option<Tracking>,
}

/// Where a controller's memory holds its commands, so that those which were really applied can take their place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracking {
    /// The cell that is zero until the commands in memory mean something.
    pub started: usize,
    /// Per control, the cells of its commands, newest first. There may be none.
    pub lines: Vec<Range<usize>>,
    /// Per control, the cells that hold a prediction, each with its slope by the newest command.
    pub slopes: Vec<Vec<(usize, f64)>>,
}

impl Actuation {
    /// The dead band of one control.
    pub fn dead_band(&self, control: usize) -> Option<DeadBand> {
        self.dead_bands.get(control).copied().flatten()
    }

    /// What is sent to an actuator, when the program gives this command.
    pub fn sent<N: Number>(&self, control: usize, command: N) -> N {
        self.dead_band(control).map_or(command, |band| band.command(command))
    }

    /// Whether it suits a controller with so many controls and cells.
    pub(crate) fn fits(&self, controls: usize, cells: usize) -> bool {
        let tracking_fits = |Tracking { started, lines, slopes }: &Tracking| {
            *started < cells
                && [lines.len(), slopes.len()] == [controls; 2]
                && lines.iter().all(|line| line.start <= line.end && line.end <= cells)
                && slopes.iter().flatten().all(|&(cell, slope)| cell < cells && slope.is_finite())
        };
        [0, controls].contains(&self.dead_bands.len())
            && self.dead_bands.iter().flatten().all(|band| band.width.is_finite())
            && self.tracking.as_ref().is_none_or(tracking_fits)
    }

    /// Changes the memory as though the last step had sent `applied`, unless one of those is not finite.
    pub fn track<N: Number>(&self, memory: &mut [N], applied: &[N]) {
        let Some(Tracking { started, lines, slopes }) = &self.tracking else { return };
        let (before, half) = (memory.to_vec(), applied[0].constant(0.5));
        for (control, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
            let command = self.dead_band(control).map_or(applied[control], |band| band.effect(applied[control]));
            for &(cell, slope) in &slopes[control] {
                memory[cell] = memory[cell] + (command - before[line.start]) * slope;
            }
            line.clone().for_each(|cell| memory[cell] = half.if_less(before[*started], before[cell], command));
            memory[line.start] = command;
        }
        memory[*started] = half.constant(1.0);
        let size = applied.iter().fold(half.constant(0.0), |sum, command| sum + command.abs());
        for (cell, before) in memory.iter_mut().zip(before) {
            *cell = size.if_less(half.constant(f64::INFINITY), *cell, before);
        }
    }
}
