//! What a proof has found.

use costate_plants::{Interval, Problem};

use crate::cover::Cover;
use crate::frame::Frame;
use crate::obstacle::Obstacle;
use crate::witness::random_starts;
use crate::{Failure, smaller};

/// The points on which the share is counted if cells overhang the range.
const SHARE_SAMPLES: usize = 1 << 18;

/// A range within the whole, all of which is proved.
#[derive(Clone, Debug, PartialEq)]
pub struct Smaller {
    /// Its share of each width. It is the whole range, shrunk by this factor towards [`Proof::home`].
    pub scale: f64,
    /// By name: the references, the uncertain parameters and the states, but for those that have only one value.
    pub ranges: Vec<(String, Interval)>,
}

/// Where one state ends up.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    /// Its rest value, with the references and parameters in the middle of their ranges.
    pub rest: f64,
    /// It comes to stay within this of its rest value.
    pub within: f64,
    /// The farthest that its rest value was found from its goal, on a grid of references and parameters.
    pub offset: f64,
}

/// The starts from which a controller surely keeps the limits and does its job. It prints as its theorem.
#[derive(Clone, Debug)]
pub struct Proof {
    /// The part of the ranges' volume that is proved. It is one only if all is.
    pub share: f64,
    /// Whether the share was counted on a quarter of a million points, and not added up exactly.
    pub share_is_sampled: bool,
    /// If only a part is proved, about the largest smaller range in it.
    pub smaller: Option<Smaller>,
    /// Per state, where it ends up. Empty for a task, or if there is an obstacle.
    pub endings: Vec<Ending>,
    /// For a task, the most steps that a run from a proved start takes.
    pub steps: Option<usize>,
    /// What the theorem does not cover.
    pub left_out: Vec<String>,
    /// A start that fails in simulation. It is looked for only if not all is proved.
    pub failure: Option<Failure>,
    /// Why nothing is proved, if the proof could not begin.
    pub obstacle: Option<Obstacle>,
    /// The cells that are proved.
    pub cells: usize,
    /// The seconds that the whole range was foreseen to take, if it seemed within reach and was not proved at once.
    pub forecast: Option<f64>,
    pub(crate) cover: Option<Cover>,
    pub(crate) problem: Problem,
}

impl Proof {
    /// Whether every start in the ranges is proved.
    pub fn is_whole(&self) -> bool {
        self.share == 1.0
    }

    /// Whether this start is proved, for every value of the uncertain parameters. A task's clock counts as a state.
    /// None outside the ranges is.
    pub fn covers(&self, state: &[f64], reference: &[f64]) -> bool {
        let Problem { states, references, parameters, .. } = &self.problem;
        assert_eq!([state.len(), reference.len()], [states.len(), references.len()], "wrong number of values");
        let states = || states.iter().map(|it| it.start).zip(state);
        let references = || references.iter().map(|it| it.range).zip(reference);
        let scaled = |(range, &value): (Interval, &f64)| [scaled(range, value), 0.0];
        let uncertain = parameters.iter().filter_map(|it| it.range).filter(is_wide).map(|_| [0.0, 1.0]);
        let held = references().filter(|(range, _)| is_wide(range)).map(scaled).chain(uncertain);
        let inputs: Vec<_> = held.chain(states().map(scaled)).collect();
        states().chain(references()).all(|(range, &value)| range.contains(value))
            && self.cover.as_ref().is_some_and(|cover| cover.tree.holds(&cover.region().locate_box(&inputs)))
    }

    /// A start in the middle of what is proved: as near to rest as the ranges allow, or else in their middle.
    pub fn home(&self) -> Vec<f64> {
        let states = self.problem.states.iter().enumerate();
        states
            .map(|(at, it)| self.endings.get(at).map_or(it.start.middle(), |end| it.start.nearest(end.rest)))
            .collect()
    }

    /// The name and the range of each of the entry's inputs.
    fn axes(&self) -> impl Iterator<Item = (&String, Interval)> {
        let Problem { states, references, parameters, .. } = &self.problem;
        let held = references.iter().map(|it| (&it.name, it.range));
        let held = held.chain(parameters.iter().filter_map(|it| Some((&it.name, it.range?))));
        held.filter(|(_, range)| is_wide(range)).chain(states.iter().map(|it| (&it.name, it.start)))
    }

    /// [`Proof::home`] as the entry's inputs, with the references and parameters in the middle of their ranges.
    pub(crate) fn anchor(&self) -> Vec<f64> {
        let mut anchor = vec![0.0; self.axes().count() - self.problem.states.len()];
        anchor.extend(self.problem.states.iter().zip(self.home()).map(|(it, value)| scaled(it.start, value)));
        anchor
    }

    pub(crate) fn of_nothing(problem: &Problem, left_out: Vec<String>) -> Self {
        Self {
            share: 0.0,
            share_is_sampled: false,
            smaller: None,
            endings: Vec::new(),
            steps: None,
            left_out,
            failure: None,
            obstacle: None,
            cells: 0,
            forecast: None,
            cover: None,
            problem: problem.clone(),
        }
    }

    /// Notes where each state ends, if runs come to stay in the ball of radius `tube`.
    pub(crate) fn rests(&mut self, frame: &Frame, tube: f64, offsets: &[f64]) {
        let rest = frame.rest_at(&vec![0.0; self.axes().count() - offsets.len()]);
        for (at, state) in self.problem.states.iter().enumerate() {
            let ending = Ending { rest: rest[at], within: frame.reach(at, tube), offset: offsets[at] };
            if state.tolerance.is_some_and(|tolerance| ending.within + ending.offset > tolerance) {
                self.left_out.push(format!("the `tolerance` of `{}`, which is finer than is proved", state.name));
            }
            self.endings.push(ending);
        }
    }

    /// Takes a cover of the whole range as what is proved.
    pub(crate) fn conclude(&mut self, cover: Cover) {
        let (tree, region) = (&cover.tree, cover.region());
        self.share_is_sampled = region.is_sheared() && !cover.is_complete();
        let share = if self.share_is_sampled {
            let starts = random_starts(region.axes(), SHARE_SAMPLES);
            starts.filter(|start| tree.holds(&region.locate_point(start))).count() as f64 / SHARE_SAMPLES as f64
        } else {
            cover.volume
        };
        match cover.is_complete() {
            true => self.keep(cover, 1.0, None),
            false => {
                let scale = smaller::within(tree, &self.anchor());
                self.keep(cover, share.min(1.0_f64.next_down()), scale);
            }
        }
    }

    /// Takes a complete cover of a smaller range as what is proved.
    pub(crate) fn conclude_smaller(&mut self, cover: Cover, scale: f64) {
        let share = scale.powi(self.axes().filter(|(_, range)| is_wide(range)).count() as i32);
        self.keep(cover, share, (share < 1.0).then_some(scale));
    }

    fn keep(&mut self, cover: Cover, share: f64, scale: Option<f64>) {
        self.smaller = scale.map(|scale| {
            let part = |((name, range), [middle, radius]): ((&String, Interval), [f64; 2])| {
                let [low, high] = [middle - radius, middle + radius].map(|at| range.middle() + range.radius() * at);
                is_wide(&range).then(|| (name.clone(), Interval::new(range.nearest(low), range.nearest(high))))
            };
            Smaller {
                scale,
                ranges: self.axes().zip(smaller::shrunk(&self.anchor(), scale)).filter_map(part).collect(),
            }
        });
        self.steps = (self.problem.task.is_some() && cover.cells > 0).then_some(cover.longest);
        (self.share, self.cells, self.cover) = (share, cover.cells, Some(cover));
    }
}

fn is_wide(range: &Interval) -> bool {
    range.low < range.high
}

/// A value in a range, as a number in [−1, 1].
fn scaled(range: Interval, value: f64) -> f64 {
    if is_wide(&range) { ((value - range.middle()) / range.radius()).clamp(-1.0, 1.0) } else { 0.0 }
}
