//! Branch and bound: halves a region's cells, the most promising first, until each arrives.

use crate::cells::{Cell, Region};
use crate::flow::{End, Flow, Outcome};
use crate::tree::Tree;

/// The cells followed between two looks at the queue.
const ROUND: std::ops::RangeInclusive<usize> = 32..=8192;
/// The search ends when so many cells wait, which take about half a gigabyte.
const MOST_WAITING: usize = 6_000_000;
/// Turns in the queue for each halving.
const TURNS: usize = 8;
/// In halvings: how much later the halves of a cell are tried if it was stuck, or if nearly all of it breached.
const STUCK_DELAY: usize = 8;
const BREACH_DELAY: f64 = 6.0;
/// How many cells that seem to fail are kept.
const SUSPECTS: usize = 64;

/// A region, and the part of it that is known to arrive.
#[derive(Clone, Debug)]
pub struct Cover {
    pub tree: Tree,
    /// The cells to try, each with its place in the tree, by their turn.
    waiting: Vec<Vec<(u32, Cell)>>,
    /// Cells that have been given up.
    pub abandoned: usize,
    /// The cells that have arrived, their share of the whole cell, and the ball that holds all their images.
    pub cells: usize,
    pub volume: f64,
    pub farthest: f64,
    /// The most steps that one of them took.
    pub longest: usize,
    /// The steps taken by all cells.
    pub steps: usize,
    /// Cells that were stuck or failed as a whole.
    pub suspects: Vec<Cell>,
}

impl Cover {
    pub fn new(region: Region) -> Self {
        Self {
            tree: Tree::new(region),
            waiting: vec![vec![(0, Cell::default())]],
            abandoned: 0,
            cells: 0,
            volume: 0.0,
            farthest: 0.0,
            longest: 0,
            steps: 0,
            suspects: Vec::new(),
        }
    }

    pub fn region(&self) -> &Region {
        &self.tree.region
    }

    fn left(&self) -> usize {
        self.waiting.iter().map(Vec::len).sum()
    }

    /// Whether every point of the region arrives.
    pub fn is_complete(&self) -> bool {
        self.abandoned == 0 && self.left() == 0
    }

    /// Whether there are cells to try, and room for their halves.
    pub fn can_go_on(&self) -> bool {
        (1..MOST_WAITING).contains(&self.left()) && self.tree.size() < u32::MAX as usize / 2
    }

    /// Some of the cells that wait: the last to be halved, which close in on whatever resists, and others from all over.
    pub fn unresolved(&self) -> impl Iterator<Item = &Cell> {
        let waiting = || self.waiting.iter().rev().flatten().map(|(_, cell)| cell);
        waiting().take(SUSPECTS).chain(waiting().step_by(self.left() / (4 * SUSPECTS) + 1))
    }

    /// Tries some more cells, and returns whether there is any sense in going on.
    pub fn extend(&mut self, flow: &Flow<'_>) -> bool {
        let (places, cells) = self.next_round(self.tree.size() / 8);
        let outcomes = flow.follow(self.region(), &cells);
        self.record(places, cells, outcomes, &|_| 0) && !flow.is_late()
    }

    /// The same, for a cover in the frame's coordinates whose cells may arrive in those that have arrived before.
    /// Each cell waits for `lag` more turns, so that those which it leads to go first.
    pub fn extend_on_itself(&mut self, flow: &Flow<'_>, lag: &dyn Fn(&Cell) -> usize) -> bool {
        let (places, cells) = self.next_round(self.tree.size() / 128);
        let outcomes = Flow { haven: Some(&self.tree), ..*flow }.follow(self.region(), &cells);
        self.record(places, cells, outcomes, lag) && !flow.is_late()
    }

    fn next_round(&mut self, count: usize) -> (Vec<u32>, Vec<Cell>) {
        let (count, mut round) = (count.clamp(*ROUND.start(), *ROUND.end()), Vec::new());
        for turn in &mut self.waiting {
            round.extend(turn.drain(turn.len().saturating_sub(count - round.len())..));
            if turn.is_empty() {
                turn.shrink_to_fit();
            }
        }
        round.into_iter().unzip()
    }

    fn record(
        &mut self,
        places: Vec<u32>,
        cells: Vec<Cell>,
        outcomes: Vec<Outcome>,
        lag: &dyn Fn(&Cell) -> usize,
    ) -> bool {
        for ((place, cell), outcome) in places.into_iter().zip(cells).zip(outcomes) {
            self.steps += outcome.steps;
            let fails = matches!(outcome.end, End::Breach(share) if share > 1.0);
            if (fails || outcome.end == End::Stuck) && self.suspects.len() < SUSPECTS {
                self.suspects.push(cell);
            }
            let delay = match outcome.end {
                End::Arrived => {
                    self.tree.close(place);
                    (self.cells, self.volume) = (self.cells + 1, self.volume + cell.volume());
                    (self.farthest, self.longest) =
                        (self.farthest.max(outcome.farthest), self.longest.max(outcome.time));
                    continue;
                }
                End::Unfinished => {
                    self.wait(place, cell, lag(&cell));
                    continue;
                }
                End::Breach(share) => (BREACH_DELAY * share * share) as usize,
                End::Stuck => STUCK_DELAY,
                End::Lost => 0,
            };
            match outcome.axis.filter(|_| !fails) {
                Some(axis) => self.halve(place, &cell, axis, &|half| TURNS * delay + lag(half)),
                None => self.abandoned += 1,
            }
        }
        self.can_go_on()
    }

    /// A half that has all of the cell's points of the region would fare no better, so it is halved again.
    fn halve(&mut self, place: u32, cell: &Cell, axis: usize, delay: &dyn Fn(&Cell) -> usize) {
        let Some(halves) = cell.halves(axis) else {
            self.abandoned += 1;
            return;
        };
        let inside = halves.map(|half| self.region().fitted(&half).is_some());
        for (side, place) in self.tree.halve(place, cell, axis).into_iter().enumerate() {
            match [inside[side], inside[1 - side]] {
                [false, _] => self.tree.close(place),
                [true, false] => self.halve(place, &halves[side], axis, delay),
                [true, true] => self.wait(place, halves[side], delay(&halves[side])),
            }
        }
    }

    fn wait(&mut self, place: u32, cell: Cell, delay: usize) {
        let turn = TURNS * cell.depth() + delay;
        self.waiting.resize_with(self.waiting.len().max(turn + 1), Vec::new);
        self.waiting[turn].push((place, cell));
    }
}
