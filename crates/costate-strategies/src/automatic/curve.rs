//! The learning curve.

/// Points on the curve of a phase.
const POINTS: usize = 50;

/// Gathers the costs of updates into points.
pub(super) struct Curve {
    pub points: Vec<Progress>,
    cost_scale: f64,
    /// The updates since the last point, and their share of its cost.
    count: usize,
    recent: f64,
}

impl Curve {
    pub fn new(cost_scale: f64) -> Self {
        Self { points: Vec::new(), cost_scale, count: 0, recent: 0.0 }
    }

    /// Takes in the mean cost of one of so many `planned` updates, and tells `observe` of any new point.
    pub fn add(&mut self, cost: f64, planned: usize, observe: &mut dyn FnMut(Progress)) {
        let interval = planned.div_ceil(POINTS);
        (self.count, self.recent) = (self.count + 1, self.recent + cost / interval as f64);
        if self.count >= interval {
            let done = self.points.last().map_or(0.0, |last| last.done) + interval as f64 / planned as f64;
            let point = Progress { done, cost: self.recent * self.cost_scale };
            self.points.push(point);
            observe(point);
            (self.count, self.recent) = (0, 0.0);
        }
    }
}

/// How far training has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// The share of the planned updates that is done. Retries take it past one.
    pub done: f64,
    /// The mean cost of a step in recent training runs, above that at rest, in the problem's units.
    pub cost: f64,
}
