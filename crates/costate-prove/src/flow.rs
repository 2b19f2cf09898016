//! Follows cells step by step until each has arrived, or has to be given up.

use costate_autodiff::{LANES, Lanes};
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::cells::{Cell, Region};
use crate::clock::Stopwatch;
use crate::engine::{Excess, LARGEST, MOST_DIMENSIONS, Reports, Sets, engine};
use crate::program::Program;
use crate::tree::Tree;

/// The factor on a set's distance from rest that counts as coming nearer.
const PROGRESS: f64 = 0.9;
/// The lanes of a register that [`Program::seconds`] reckons with. Those that are idle cost as much.
const REGISTER: usize = 8;

/// Where a set has arrived.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// In the ball of this radius.
    Ball(f64),
    /// Within the bounds that end a task, after so many steps at most.
    Goal(usize),
    /// The same, after exactly so many.
    Final(usize),
}

/// What cells of starts go through first.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub program: &'a Program,
    /// The steps that it stands for.
    pub lead: usize,
    /// Per axis, whether halving it can help.
    pub wide: &'a [bool],
}

/// Where cells are to go, and by which programs.
#[derive(Clone, Copy)]
pub struct Flow<'a> {
    /// Without it, cells are in the frame's coordinates.
    pub entry: Option<Entry<'a>>,
    pub step: &'a Program,
    pub target: Target,
    /// A set has arrived too if it lies in this part of the frame's coordinates, all of which is known to arrive.
    pub haven: Option<&'a Tree>,
    /// Errors grow with the square of a set's size, so a set that is blurred beyond this does not recover.
    pub most_blur: f64,
    /// A set is stuck if it comes no nearer for so many steps.
    pub patience: usize,
    pub watch: &'a Stopwatch,
    pub deadline: f64,
    /// Whether to add up [`Outcome::metric`].
    pub measures: bool,
}

/// How a cell's run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    /// Every point keeps the bounds, and has arrived after one step or more.
    Arrived,
    /// This share of a bounded value's range was beyond its bounds. Above one, every point fails.
    Breach(f64),
    /// The set grew out of hand, or a value may not be finite.
    Lost,
    /// It has stopped coming nearer, or its time for a goal is over.
    Stuck,
    /// The proof's time ran out.
    Unfinished,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub end: End,
    /// The programs that it went through, and the steps of the loop that they stand for.
    pub steps: usize,
    pub time: usize,
    /// The best axis to halve, if any can help.
    pub axis: Option<usize>,
    /// The radius of a ball that holds all of its images.
    pub farthest: f64,
    /// See [`Reports::metric`].
    pub metric: Option<DMatrix<f64>>,
}

/// A cell on its way.
struct Run {
    number: usize,
    outcome: Outcome,
    blame: [f64; MOST_DIMENSIONS],
    breach: f64,
    /// The least share by which it has missed a goal.
    miss: f64,
    /// The distance at its last progress, and the step of that.
    nearest: (f64, usize),
}

/// What a step has made of one cell.
struct Image<'a> {
    sets: &'a Sets,
    reports: &'a Reports,
    lane: usize,
    axes: usize,
}

impl Run {
    fn new(number: usize, metric: Option<DMatrix<f64>>) -> Self {
        let outcome = Outcome { end: End::Unfinished, steps: 0, time: 0, axis: None, farthest: 0.0, metric };
        let (blame, miss) = ([0.0; MOST_DIMENSIONS], f64::INFINITY);
        Self { number, outcome, blame, breach: 0.0, miss, nearest: (f64::INFINITY, 0) }
    }

    /// Takes in a step, and returns whether the run is over.
    fn ends(
        &mut self,
        flow: &Flow<'_>,
        &Image { sets, reports, lane, axes }: &Image<'_>,
        entry: Option<Entry<'_>>,
    ) -> bool {
        let (outcome, at) = (&mut self.outcome, |lanes: &Lanes<f64>| lanes.0[lane]);
        (outcome.steps, outcome.time) = (outcome.steps + 1, outcome.time + entry.map_or(1, |entry| entry.lead));
        let finite = at(&reports.magnitude) < LARGEST;
        let breach = if finite { at(&reports.breach.share) } else { 0.0 };
        if finite {
            self.blame.iter_mut().zip(&reports.blame).take(axes).for_each(|(sum, blame)| *sum += at(blame));
            outcome.farthest = outcome.farthest.max(at(&reports.distance));
            if let Some(metric) = &mut outcome.metric {
                *metric += DMatrix::from_fn(axes, axes, |i, j| at(&reports.metric[i][j]));
            }
        }
        let widest = |excess: &Excess<Lanes<f64>, MOST_DIMENSIONS>| {
            let blur = at(&excess.blur) / (self.blame.iter().sum::<f64>() + f64::MIN_POSITIVE);
            flow.best(axes, |axis| at(&excess.along[axis]) + blur * self.blame[axis])
        };
        // A breach is followed while it deepens, since a cell that fails as a whole need not be halved.
        let (recovers, deepens) = (self.breach > 0.0 && breach <= self.breach, breach > self.breach);
        if deepens {
            (outcome.axis, self.breach) = (widest(&reports.breach), breach);
        }
        if at(&reports.distance) < PROGRESS * self.nearest.0 {
            self.nearest = (at(&reports.distance), outcome.steps);
        }
        let (lost, miss) = (!finite || at(&reports.blur) > flow.most_blur, at(&reports.miss.share));
        let (arrived, stuck) = match flow.target {
            Target::Ball(radius) => (at(&reports.distance) <= radius, outcome.steps - self.nearest.1 > flow.patience),
            Target::Goal(most) => (miss == 0.0, outcome.time >= most),
            Target::Final(last) => (miss == 0.0 && outcome.time == last, outcome.time >= last),
        };
        let may_end = matches!(flow.target, Target::Goal(_)) || matches!(flow.target, Target::Final(_)) && stuck;
        if may_end && !lost && self.breach == 0.0 && miss < self.miss.min(1.0) {
            (outcome.axis, self.miss) = (widest(&reports.miss), miss);
        }
        // Only the steps of a loop test the bounds that end a task, and a ball's proof begins with a step.
        let may_arrive = entry.is_none_or(|entry| entry.lead > 0 && matches!(flow.target, Target::Goal(_)));
        let sheltered = |haven: &Tree| haven.holds(&haven.region.locate(|form| sets.range(lane, form)));
        outcome.end = match self.breach > 0.0 {
            // On the way to a goal, the runs that breach may have ended before.
            true if self.miss < 1.0 => End::Lost,
            true if lost || recovers || self.breach > 1.0 || stuck => End::Breach(self.breach),
            true => return false,
            false if lost => End::Lost,
            false if may_arrive && (arrived || flow.haven.is_some_and(sheltered)) => End::Arrived,
            false if stuck && matches!(flow.target, Target::Final(_)) => End::Breach(miss),
            false if stuck && self.miss < 1.0 => End::Lost,
            false if stuck => End::Stuck,
            false => return false,
        };
        true
    }

    fn conclude(mut self, flow: &Flow<'_>, cell: &Cell, axes: usize, outcomes: &mut [Outcome]) {
        // With nothing to go by, as after an overflow in the first step, the longest axis is halved.
        let blamed = self.blame.iter().sum::<f64>().is_normal() && self.outcome.steps > 2;
        let score = |axis: usize| if blamed { self.blame[axis] } else { self.fallback(cell, axis) };
        self.outcome.axis = self.outcome.axis.or_else(|| flow.best(axes, score));
        outcomes[self.number] = self.outcome;
    }

    fn fallback(&self, cell: &Cell, axis: usize) -> f64 {
        let total: f64 = self.blame.iter().sum();
        cell.radius(axis) * if total > 1e-3 && total.is_finite() { 0.01 + self.blame[axis] / total } else { 1.0 }
    }
}

impl Flow<'_> {
    pub fn is_late(&self) -> bool {
        self.time_left() <= 0.0
    }

    pub fn time_left(&self) -> f64 {
        self.deadline - self.watch.now()
    }

    /// The same, for so many more seconds at most.
    pub fn lasting(&self, seconds: f64) -> Self {
        Self { deadline: self.deadline.min(self.watch.now() + seconds), ..*self }
    }

    fn best(&self, axes: usize, score: impl Fn(usize) -> f64) -> Option<usize> {
        let wide = (0..axes).filter(|&axis| self.entry.is_none_or(|entry| entry.wide[axis]));
        wide.max_by(|&i, &j| score(i).total_cmp(&score(j)))
    }

    /// The outcome of each cell. It does not depend on the threads, or on the other cells.
    pub fn follow(&self, region: &Region, cells: &[Cell]) -> Vec<Outcome> {
        let jobs = if rayon::current_num_threads() > 1 { 2 * rayon::current_num_threads() } else { 1 };
        let share = cells.len().div_ceil(jobs).next_multiple_of(LANES).max(LANES);
        let outcomes: Vec<_> =
            cells.par_chunks(share).flat_map_iter(|cells| self.follow_in_lanes(region, cells)).collect();
        let steps = || outcomes.iter().map(|outcome| outcome.steps);
        let idle = REGISTER / 2 * steps().max().unwrap_or(0);
        self.watch.add((steps().sum::<usize>() + idle) as f64 * self.step.seconds());
        outcomes
    }

    /// A lane takes a new cell as soon as its own ends.
    fn follow_in_lanes(&self, region: &Region, cells: &[Cell]) -> Vec<Outcome> {
        let (axes, mut reports) = (region.axes(), Reports::filled(Lanes::default()));
        let (mut stepper, mut enterer) = (engine(self.step), self.entry.map(|entry| engine(entry.program)));
        let (mut sets, mut entered) = (Sets::new(self.step.inputs), Sets::new(self.step.inputs));
        let mut outcomes = vec![Run::new(0, None).outcome; cells.len()];
        let (mut batches, mut waiting) = (cells.chunks(LANES).enumerate(), Vec::new());
        let mut runs: [Option<Run>; LANES] = Default::default();
        while !self.is_late() {
            for (lane, slot) in runs.iter_mut().enumerate().filter(|(_, slot)| slot.is_none()) {
                while waiting.is_empty()
                    && let Some((batch, cells)) = batches.next()
                {
                    for (lane, cell) in cells.iter().enumerate() {
                        let part = region.fitted(cell).expect("no cell outside the region is followed");
                        entered.place(lane, &region.centre(&part), |axis, k| region.edge(&part, axis, k));
                    }
                    if let Some(enterer) = &mut enterer {
                        let active = std::array::from_fn(|lane| lane < cells.len());
                        enterer.advance(&mut entered, active, &Lanes::default(), &mut reports);
                    }
                    for (lane, cell) in cells.iter().enumerate() {
                        let mut run = Run::new(batch * LANES + lane, self.measures.then(|| DMatrix::zeros(axes, axes)));
                        let image = Image { sets: &entered, reports: &reports, lane, axes };
                        if self.entry.is_some() && run.ends(self, &image, self.entry) {
                            run.conclude(self, cell, axes, &mut outcomes);
                        } else {
                            waiting.push((lane, run));
                        }
                    }
                }
                if let Some((from, run)) = waiting.pop() {
                    sets.copy_lane(lane, &entered, from);
                    *slot = Some(run);
                }
            }
            let active = std::array::from_fn(|lane| runs[lane].is_some());
            if !active.contains(&true) {
                break;
            }
            // Without an entry a cell is no start, and keeps no bound for being one.
            let time = |run: &Run| (run.outcome.time + usize::from(self.entry.is_none())) as f64;
            let time = Lanes(std::array::from_fn(|lane| runs[lane].as_ref().map_or(0.0, time)));
            stepper.advance(&mut sets, active, &time, &mut reports);
            for (lane, slot) in runs.iter_mut().enumerate() {
                let image = Image { sets: &sets, reports: &reports, lane, axes };
                if let Some(run) = slot.take_if(|run| run.ends(self, &image, None)) {
                    let cell = &cells[run.number];
                    run.conclude(self, cell, axes, &mut outcomes);
                }
            }
        }
        outcomes
    }
}
