//! The terminal set: balls about rest, each of which is proved to enter the next smaller one.

use costate_autodiff::random;

use crate::cells::Region;
use crate::cover::Cover;
use crate::flow::{Flow, Target};
use crate::forecast::{Forecast, PROBES};

/// The radii tried for the first rung. Rounding rules out small ones, and curvature makes large ones dear.
const FIRST_RADII: [f64; 4] = [1.0 / 256.0, 1.0 / 64.0, 1.0 / 2048.0, 1.0 / 16.0];
/// Steps that count as cheap, and the most that the first rung may take.
pub const CHEAP: usize = 8_000;
const DEAREST: usize = 1 << 25;
const SMALLEST: f64 = 1e-4;
/// The start range has an RMS radius of one.
const LARGEST: f64 = 2.0;

pub struct Ladder<'a> {
    flow: Flow<'a>,
    /// The radius of the largest ball.
    pub top: f64,
    lowest: Rung<'a>,
    /// Near rest the loop is nearly linear, so a set that makes no progress for long makes none at all.
    patience: usize,
    /// The steps of the highest rung, and the budget that the next one has overrun.
    last: usize,
    overrun: usize,
}

/// The proof, perhaps unfinished, that a ball enters a smaller one.
struct Rung<'a> {
    radius: f64,
    flow: Flow<'a>,
    cover: Cover,
}

impl<'a> Rung<'a> {
    fn new(flow: &Flow<'a>, patience: usize, [radius, target]: [f64; 2]) -> Self {
        let flow = Flow {
            entry: None,
            patience,
            target: Target::Ball(target),
            most_blur: flow.most_blur.min(2.0 * radius),
            ..*flow
        };
        let ball = Region::ball(flow.step.held, flow.step.outputs.len() - flow.step.held, radius);
        Self { radius, flow, cover: Cover::new(ball) }
    }

    /// Turns the cells to be thin where the commands change, if that helps. Returns whether it seems within `budget`.
    fn plan(&mut self, budget: f64) -> bool {
        let (ball, mut rng) = (self.cover.region(), random::stream(0, 3));
        let probes: Vec<Vec<f64>> = (0..PROBES).map(|_| ball.draw(&mut rng)).collect();
        let plain = Forecast::new(&self.flow, ball.clone(), &probes, 1e3 * budget);
        let turned = ball.turned(&plain.metric()).map(|ball| Forecast::new(&self.flow, ball, &probes, 1e3 * budget));
        let best = plain.or(turned);
        self.cover = Cover::new(best.region.clone());
        best.share_within(budget) > 0.9
    }

    /// Goes on until it has taken `budget` steps in all, and returns whether it is proved.
    fn holds_within(&mut self, budget: usize) -> bool {
        while self.cover.abandoned == 0 && self.cover.steps < budget && self.cover.extend(&self.flow) {}
        self.cover.is_complete()
    }

    /// The first of some rungs to be proved. Those that lag behind are dropped one by one.
    fn race(mut rungs: Vec<Self>) -> Option<Self> {
        let mut budget = CHEAP;
        while budget <= DEAREST && !rungs.first()?.flow.is_late() {
            if let Some(winner) = rungs.iter_mut().position(|rung| rung.holds_within(budget)) {
                return Some(rungs.swap_remove(winner));
            }
            rungs.retain(|rung| rung.cover.abandoned == 0);
            rungs.sort_by(|a, b| b.cover.volume.total_cmp(&a.cover.volume));
            if budget > CHEAP && rungs.len() > 1 && rungs[0].cover.volume > 2.0 * rungs[rungs.len() - 1].cover.volume {
                rungs.pop();
            }
            budget *= 2;
        }
        None
    }
}

impl<'a> Ladder<'a> {
    /// Finds a ball that returns into itself, and goes down from it for as long as that is cheap.
    pub fn new(flow: &Flow<'a>, half_life: usize) -> Option<Self> {
        let patience = 2 * half_life + 8;
        let lowest = Rung::race(FIRST_RADII.map(|radius| Rung::new(flow, patience, [radius, radius / 2.0])).into())?;
        let (top, last) = (lowest.radius, lowest.cover.steps);
        let mut ladder = Self { flow: *flow, top, lowest, patience, last, overrun: 0 };
        ladder.lower((16 * last).min(2 * last.max(CHEAP)));
        Some(ladder)
    }

    /// Every run that enters the largest ball comes to stay within this radius.
    pub fn tube(&self) -> f64 {
        self.lowest.cover.farthest.max(self.lowest.radius)
    }

    /// Adds rungs at the bottom for as long as each takes fewer steps than `budget`.
    pub fn lower(&mut self, budget: usize) {
        while let radius @ SMALLEST.. = self.lowest.radius
            && let mut lower = Rung::new(&self.flow, self.patience, [radius / 2.0, radius / 4.0])
            && lower.holds_within(budget)
        {
            self.lowest = lower;
        }
    }

    /// Into the largest ball.
    pub fn flow(&self) -> Flow<'a> {
        Flow { target: Target::Ball(self.top), ..self.flow }
    }

    /// Adds rungs at the top for as long as each takes fewer steps than `budget`. Returns whether it got to `height`.
    pub fn raise(&mut self, budget: usize, height: f64) -> bool {
        while self.top < height.min(LARGEST) && 2 * self.last.max(self.overrun) < budget {
            let is_planned = self.last >= CHEAP / 4 && budget >= 8 * CHEAP;
            let attempt = |factor: &f64| {
                let mut rung = Rung::new(&self.flow, self.patience, [self.top * factor, self.top]);
                (!is_planned || rung.plan(budget as f64)).then_some(rung)
            };
            let factors: &[f64] = if 32 * self.last < budget { &[2.0, 1.4] } else { &[1.4] };
            match factors.iter().filter_map(attempt).find_map(|mut rung| rung.holds_within(budget).then_some(rung)) {
                Some(rung) => (self.top, self.last) = (rung.radius, rung.cover.steps),
                None => self.overrun = budget,
            }
        }
        self.top >= height
    }
}
