//! A task as the trainer's environment, with the settings for it.

use std::sync::Arc;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Lanes, Machine, Number, Pack, Tape};
use costate_controllers::design::Layout;
use costate_controllers::task::{Choices, Lookahead, Method, Strictness, TaskDesign, Training};
use costate_judge::task::Case;
use costate_plants::{Ending, Interval, Problem, StateKind};
use rand::RngExt;

use crate::trainer::{Axis, Batch, Environment, Prior, Profile, Runs, Sampler, Settings, Start, Style};

/// In horizons: the time over which the future fades for a choosing policy, on the way to a goal and without an end.
const FADING: [f64; 2] = [0.14, 0.2];
/// A move on the way to a goal holds its commands for this share of the horizon.
const HOLD: f64 = 0.01;
/// Where runs never end: the share of a window whose commands are improved. The rest only shows what they lead to.
const HEEDED: f64 = 0.6;
/// A state that starts at one point is moved by up to this share of its scale, so that the law has feedback.
const JITTER: f64 = 0.04;
/// Where runs drift far, this share of them begins where that leads.
const DRIFTED: f64 = 0.6;

pub(super) struct Setup<'a> {
    pub design: &'a TaskDesign,
    pub method: Method,
    pub strictness: Strictness,
    training: Training,
    starts: Starts,
}

/// The method of a policy that chooses. It looks `foresight` times as far as usual.
pub(super) fn by_values(design: &TaskDesign, foresight: f64) -> Method {
    let (horizon, ending) = (design.problem().horizon as f64, design.task().ending);
    let holds = ending == Ending::Goal && !design.has_switches();
    // Where moving costs much more than waiting, a short-sighted policy would give up.
    let usual = if ending == Ending::Goal { (FADING[0] * design.cost_spread().powi(3)).min(1.0) } else { FADING[1] };
    let fading = foresight * horizon * usual;
    let hold = if holds { (HOLD * horizon).round().clamp(1.0, 8.0) as usize } else { 1 };
    Method::Values(Lookahead {
        hold,
        discount: if ending == Ending::Horizon { 1.0 } else { (-1.0 / fading.max(4.0)).exp() },
    })
}

impl<'a> Setup<'a> {
    pub fn new(design: &'a TaskDesign, method: Method, strictness: Strictness) -> Self {
        let (training, problem) = (design.training(method, strictness), design.problem());
        let (ending, chooses) = (design.task().ending, method != Method::Gradients);
        let starts = Starts {
            problem: Arc::new(problem.clone()),
            ranges: problem.start_ranges(),
            usual: design.ranges().to_vec(),
            drifted: design.drifted().into(),
            anywhere: match ending {
                Ending::Goal if chooses => {
                    if design.has_switches() {
                        0.7
                    } else {
                        0.9
                    }
                }
                _ if chooses => 0.2,
                _ => 0.0,
            },
            latest: if chooses && ending == Ending::Horizon { problem.horizon } else { 0 },
            toward_bounds: (chooses && !design.task().bounds.is_empty()).then(|| Machine::new(&design.toward_bounds())),
            entry: Machine::new(&training.entry),
        };
        Self { design, method, strictness, training, starts }
    }

    pub fn prior(&self) -> Prior {
        let Training { layout, observed, choices, .. } = &self.training;
        let commands = vec![1.0; choices.as_ref().map_or(layout.controls, |choices| choices.open().max(1))];
        // The sizes of what the networks do not see count only where a costate is clipped.
        let axis =
            |entry: usize| Axis { size: if entry < *observed { 1.0 } else { 1e-6 }, circular: false, frequency: None };
        Prior { axes: (0..layout.errors).map(axis).collect(), commands, ..Prior::blank(*layout) }
    }

    /// `window` is in horizons: how long an actor's runs to a goal take, or how long its windows are if they never end.
    pub fn settings(&self, effort: f64, round: u64, window: f64) -> Settings {
        let (problem, ending, noisy) =
            (self.design.problem(), self.design.task().ending, self.training.layout.noises > 0);
        let (dimensions, horizon) = (self.training.observed, problem.horizon);
        let profile =
            |horizon| Profile { dimensions, horizon, stride: 1, cost: 1.0, noisy, uncertain: false, limited: false };
        let Method::Values(Lookahead { discount, hold }) = self.method else {
            if self.design.task().ends() {
                let length = if ending == Ending::Goal { (window * horizon as f64).ceil() as usize } else { horizon };
                return Settings { window: horizon, ..Settings::new(&profile(length), Style::Unroll, effort, round) };
            }
            let window = ((window * horizon as f64) as usize).max(horizon.min(24));
            let lifetime = horizon as f64 / window as f64;
            return Settings {
                heeded: HEEDED,
                lifetime,
                ..Settings::new(&profile(window), Style::Unroll, effort, round)
            };
        };
        let fading = if discount < 1.0 { -1.0 / discount.ln() } else { FADING[0] * horizon as f64 };
        let settings = Settings::new(&profile(fading.ceil() as usize), Style::Choose, effort, round);
        if !self.design.has_switches() {
            return Settings { lifetime: 0.5 / hold as f64, ..settings };
        }
        Settings {
            window: 16,
            mix: 0.9,
            updates: settings.updates * 2 / 3,
            lifetime: if ending == Ending::Horizon { 25.0 } else { 3.0 },
            value_scale: settings.value_scale * if ending == Ending::Goal { 0.5 } else { 0.15 },
            lasting_noise: 0.08,
            ..settings
        }
    }

    /// Where a case begins.
    pub fn start_of(&self, case: &Case) -> Start {
        let mut inputs = case.point.clone();
        inputs.resize(self.training.entry.inputs(), 0.0);
        self.training.entry.evaluate(&inputs).into_iter().map(|error| error as f32).collect()
    }
}

impl Environment for Setup<'_> {
    fn layout(&self) -> Layout {
        self.training.layout
    }

    fn step_halves(&self) -> &(Tape, Tape) {
        &self.training.halves
    }

    fn discount(&self) -> f64 {
        self.design.problem().discount
    }

    fn rests(&self) -> bool {
        false
    }

    fn sampler(&self) -> Box<dyn Sampler> {
        Box::new(self.starts.clone())
    }

    fn observed(&self) -> usize {
        self.training.observed
    }

    fn going(&self) -> Option<usize> {
        Some(self.training.observed)
    }

    fn choices(&self) -> Option<&Choices> {
        self.training.choices.as_ref()
    }
}

/// Draws starts from the problem's ranges; and for a critic, from wherever a run may pass.
#[derive(Clone)]
struct Starts {
    problem: Arc<Problem>,
    ranges: Vec<Interval>,
    usual: Vec<Interval>,
    /// See [`TaskDesign::drifted`].
    drifted: Arc<[Vec<f64>]>,
    /// The share that are drawn from the usual ranges, and the latest step at which those begin.
    anywhere: f64,
    latest: usize,
    /// Half of them are drawn toward the bounds, from where values spread.
    toward_bounds: Option<Machine<Batch>>,
    entry: Machine<Batch>,
}

impl Sampler for Starts {
    fn reset(&mut self, runs: &mut Runs, lanes: &[usize], edges: f64, rng: &mut Stream) {
        if lanes.is_empty() {
            return;
        }
        let (problem, inputs, mut pulls) = (&self.problem, self.entry.inputs_mut(), Batch::default());
        let (states, moving) = (problem.states.len(), problem.states.len() + problem.references.len());
        for &lane in lanes {
            let (at_ends, anywhere) = (if rng.random_bool(edges) { 0.5 } else { 0.0 }, rng.random_bool(self.anywhere));
            let mut point: Vec<f64> = self.ranges.iter().map(|range| range.draw_toward_ends(at_ends, rng)).collect();
            for ((value, state), usual) in point.iter_mut().zip(&problem.states).zip(&self.usual) {
                if anywhere {
                    *value = usual.draw(rng);
                } else if at_ends > 0.0 && state.start.radius() == 0.0 && state.kind == StateKind::Named {
                    *value = usual.nearest(*value + usual.radius() * random::uniform(rng, -JITTER, JITTER));
                }
            }
            let (state, rest) = point.split_at_mut(states);
            if !anywhere && !problem.starts.is_empty() {
                problem.admit(state, &rest[..moving - states], &self.ranges[..states], rng.random());
            }
            if !self.drifted.is_empty() && rng.random_bool(DRIFTED) {
                point[..states].copy_from_slice(&self.drifted[rng.random_range(0..self.drifted.len())]);
            }
            point.push(if anywhere { rng.random_range(0..self.latest.max(1)) as f64 } else { 0.0 });
            point.resize_with(inputs.len(), || random::normal(rng));
            inputs.iter_mut().zip(point).for_each(|(input, value)| input.set_lane(lane, value));
            pulls.set_lane(lane, if anywhere { random::uniform(rng, -1.0, 1.0).max(0.0) } else { 0.0 });
        }
        if let Some(toward_bounds) = &mut self.toward_bounds {
            let aims = toward_bounds.run(&[&inputs[..moving]]);
            for ((value, &aim), state) in inputs.iter_mut().zip(aims).zip(&problem.states) {
                *value = *value + (state.wrapped(aim - *value) * pulls).finite_or(Lanes::splat(0.0));
            }
        }
        let errors = self.entry.rerun();
        lanes.iter().for_each(|&lane| runs.set(lane, errors.iter().map(|error| error.0[lane])));
    }
}
