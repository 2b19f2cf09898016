//! The Bellman equation for densities, differentiated, on sixteen states at once.
//!
//! With `h = KL(s ‖ sᴵ) + E V(x′) + ln c − ln cᴵ`, a controller `c = Σ wᵢ N(mᵢ, Dᵢ Dᵢᵀ)` is worth `Σ wᵢ Eᵢ[h]`. Its
//! slopes by `ln wᵢ`, `mᵢ` and `Dᵢ` are `wᵢ Eᵢ[h]`, `wᵢ Eᵢ[∇ᵤh]` and `wᵢ Eᵢ[∇ᵤh εᵀ]`. The controller descends along
//! them; the critic's target is `E[∇ₓh]` plus the same slopes passed back through the controller.

use costate_autodiff::{Lanes, Machine, Number, Pack, Real, Tape};
use costate_plants::symbolic::dot;

use crate::mixture::component_length;
use crate::normal::triangle;
use crate::{Mixture, Rule, Task};
use costate_autodiff::Executable;

/// Four Gauss-Legendre nodes on [0, 1], each with its weight.
const ALONG_A_LINE: [(f64, f64); 4] = [
    (0.069_431_844_202_973_71, 0.173_927_422_568_726_93),
    (0.330_009_478_207_571_87, 0.326_072_577_431_273_07),
    (0.669_990_521_792_428_1, 0.326_072_577_431_273_07),
    (0.930_568_155_797_026_3, 0.173_927_422_568_726_93),
];

/// Writes the costate at a point.
pub(crate) type Critic<'a, R> = dyn FnMut(&[Lanes<R>], &mut [Lanes<R>]) + 'a;

/// Weights, each with the controller's noise and the plant's as [`Task::step`] takes it. Lanes may differ.
pub(crate) type Nodes<R> = Vec<(f64, Vec<Lanes<R>>)>;

impl Rule {
    /// The whole rule once for each component of the plant's noise.
    pub(crate) fn lanes<R: Real>(&self, task: &Task) -> Nodes<R> {
        let (mut nodes, mut passed) = (Vec::new(), 0.0);
        for share in &task.noise_weights {
            let picking = passed + share / 2.0;
            let spread = |point: &[f64]| point.iter().chain([&picking]).map(|&x| Lanes::splat(x)).collect();
            nodes.extend(self.nodes.iter().map(|(weight, point)| (share * weight, spread(point))));
            passed += share;
        }
        nodes
    }
}

/// Expectations under one component.
#[derive(Clone, Debug)]
pub(crate) struct Moments<R> {
    /// `E[h]`, less the mixture's.
    pub level: Lanes<R>,
    /// `E[∇ᵤh]`.
    pub slope: Vec<Lanes<R>>,
    /// `E[∇ᵤh εᵀ]`, by rows.
    pub spread: Vec<Lanes<R>>,
}

/// Looks one step ahead, without allocating.
#[derive(Clone, Debug)]
pub(crate) struct Backup<R: Real> {
    states: usize,
    controls: usize,
    /// From the demand, the point, the flat law and the plant's noise to the next state, the divergence, and notes.
    forward: Machine<Lanes<R>>,
    /// From the notes and weights on those results to slopes by the demand and the states.
    backward: Machine<Lanes<R>>,
    demand: Vec<Lanes<R>>,
    next: Vec<Lanes<R>>,
    base: Vec<Lanes<R>>,
    costate: Vec<Lanes<R>>,
    zeros: Vec<Lanes<R>>,
    /// The components' weights.
    pub weights: Vec<Lanes<R>>,
    /// `E[∇ₓh]`, with the controller's density held fixed.
    pub direct: Vec<Lanes<R>>,
    pub moments: Vec<Moments<R>>,
}

impl<R: Real> Backup<R>
where
    Lanes<R>: Executable,
{
    pub fn new(task: &Task, components: usize) -> Self {
        let (states, controls, point) = (task.states, task.controls, task.point());
        let step = Tape::trace(controls + point + components * component_length(controls) + states + 1, |_, inputs| {
            let (demand, rest) = inputs.split_at(controls);
            let (point, rest) = rest.split_at(point);
            let (law, noise) = rest.split_at(rest.len() - states - 1);
            let (next, divergence) = task.step(point, &Mixture::from_flat(controls, law), demand, noise);
            [next, vec![divergence]].concat()
        });
        let (forward, backward) = step.split_pullback(controls + states);
        let zeros = |count| vec![Lanes::default(); count];
        let moments = Moments { level: Lanes::default(), slope: zeros(controls), spread: zeros(controls * controls) };
        Self {
            states,
            controls,
            forward: Machine::new(&forward),
            backward: Machine::new(&backward),
            demand: zeros(controls),
            next: zeros(point),
            base: zeros(states),
            costate: zeros(states),
            zeros: zeros(states + 1),
            weights: vec![Lanes::splat(1.0); components],
            direct: zeros(states),
            moments: vec![moments; components],
        }
    }

    /// Takes the expectations at `point` under the flat mixture `law`.
    pub fn expect(&mut self, point: &[Lanes<R>], law: &[Lanes<R>], nodes: &Nodes<R>, critic: &mut Critic<'_, R>) {
        let (states, controls, mixed) = (self.states, self.controls, self.moments.len() > 1);
        self.next.copy_from_slice(point);
        self.direct.fill(Lanes::default());
        if mixed {
            self.weigh(point, law);
        }
        for (index, component) in law.chunks_exact(component_length(controls)).enumerate() {
            let Moments { level, slope, spread } = &mut self.moments[index];
            [std::slice::from_mut(level), slope, spread].into_iter().for_each(|sums| sums.fill(Lanes::default()));
            for (weight, noise) in nodes {
                let (own, plant) = noise.split_at(controls);
                draw(component, own, &mut self.demand);
                let results = self.forward.run(&[&self.demand, point, law, plant]);
                self.next[..states].copy_from_slice(&results[..states]);
                critic(&self.next, &mut self.costate);
                let slopes = self.backward.run(&[&results[states + 1..], &self.costate, &[Lanes::splat(1.0)]]);

                let (weight, moments) = (Lanes::splat(*weight), &mut self.moments[index]);
                add(&mut self.direct, weight * self.weights[index], &slopes[controls..]);
                add(&mut moments.slope, weight, slopes);
                for (row, &slope) in moments.spread.chunks_exact_mut(controls).zip(slopes) {
                    add(row, weight * slope, own);
                }
                if mixed {
                    let level = results[states] + self.value_above_base(critic);
                    self.moments[index].level = weight.mul_add(level, self.moments[index].level);
                }
            }
        }
        let levels = self.moments.iter().zip(&self.weights);
        let mean = levels.fold(Lanes::default(), |sum, (moments, &weight)| weight.mul_add(moments.level, sum));
        self.moments.iter_mut().for_each(|moments| moments.level = moments.level - mean);
    }

    /// Reads the weights, and makes a typical next state the base from which all components' values are measured.
    fn weigh(&mut self, point: &[Lanes<R>], law: &[Lanes<R>]) {
        self.base.fill(Lanes::default());
        for (weight, component) in self.weights.iter_mut().zip(law.chunks_exact(component_length(self.controls))) {
            *weight = component[0].exp();
            let results = self.forward.run(&[&component[1..=self.controls], point, law, &self.zeros]);
            add(&mut self.base, *weight, results);
        }
    }

    /// `V(x′) − V(base)` for the last next state: the critic integrated along the line between them.
    fn value_above_base(&mut self, critic: &mut Critic<'_, R>) -> Lanes<R> {
        let (end, mut value) = (&self.forward.outputs()[..self.states], Lanes::default());
        for (share, weight) in ALONG_A_LINE {
            let line = || self.base.iter().zip(end).map(|(&base, &end)| (base, end - base));
            self.next.iter_mut().zip(line()).for_each(|(next, (base, way))| *next = base + way * share);
            critic(&self.next, &mut self.costate);
            value = self.costate.iter().zip(line()).fold(value, |sum, (&slope, (_, way))| sum + slope * way * weight);
        }
        value
    }

    /// Writes the slopes of the expectation by the entries of the flat law. With `floor` added to each weight they are
    /// no gradient, but have the same zeros, and let a component learn that has lost its weight.
    pub fn gradient(&self, floor: f64, gradient: &mut [Lanes<R>]) {
        let (controls, parts) = (self.controls, gradient.chunks_exact_mut(component_length(self.controls)));
        for ((part, moments), &weight) in parts.zip(&self.moments).zip(&self.weights) {
            let lower = moments.spread.chunks_exact(controls).enumerate().flat_map(|(index, row)| &row[..=index]);
            let slopes = std::iter::once(&moments.level).chain(&moments.slope).chain(lower);
            part.iter_mut().zip(slopes).for_each(|(entry, &slope)| *entry = (weight + floor) * slope);
        }
    }

    /// One step under a given demand and plant noise: the next state, then the step's divergence, then notes.
    pub fn advance(&mut self, point: &[Lanes<R>], law: &[Lanes<R>], [demand, noise]: [&[Lanes<R>]; 2]) -> &[Lanes<R>] {
        self.forward.run(&[demand, point, law, noise])
    }

    /// How a change in the next costate moves the slopes by the demand and the states, given what
    /// [`Backup::advance`] returned.
    pub fn pull_back(&mut self, advanced: &[Lanes<R>], change: &[Lanes<R>]) -> &[Lanes<R>] {
        self.backward.run(&[&advanced[self.states + 1..], change, &self.zeros[..1]])
    }
}

/// Writes `m + D ε` for one component of a flat mixture.
fn draw<R: Real>(component: &[Lanes<R>], unit: &[Lanes<R>], demand: &mut [Lanes<R>]) {
    let (mean, factor) = component[1..].split_at(demand.len());
    for (index, demand) in demand.iter_mut().enumerate() {
        *demand = mean[index] + dot(&factor[triangle(index)..][..=index], unit);
    }
}

/// `sums += factor terms`.
pub(crate) fn add<R: Real>(sums: &mut [Lanes<R>], factor: Lanes<R>, terms: &[Lanes<R>]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = factor.mul_add(term, *sum));
}
