//! Generated plants with their sensors, logs and wishes. They share no code with the product.

use std::collections::VecDeque;
use std::fmt::Write;

use costate::autodiff::random::{self, Stream};

/// Euler steps per sample.
const SLICES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    DeadTime,
    Drift,
    Unstable,
    Integrating,
    Resonant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Excitation {
    Good,
    /// Steps too small for the noise and the load.
    Faint,
    /// A log that ends before much has happened.
    Brief,
}

/// `y″ = stiffness (u + load) − damping y′ − spring y`, or `y′ = stiffness (u + load) − spring y` without damping.
/// Time counts in samples, and `u` lies within ±1.
#[derive(Clone, Debug)]
pub struct Rig {
    pub family: Family,
    pub excitation: Excitation,
    /// The time in which it answers.
    pace: f64,
    stiffness: f64,
    damping: Option<f64>,
    spring: f64,
    delay: usize,
    /// The drive is `u + bend u²`.
    bend: f64,
    /// The standard deviations of the sensor's noise, and of the load after a thousand samples.
    noise: f64,
    wander: f64,
    /// The proportional and derivative gains of the loop under which it is logged.
    feedback: [f64; 2],
    /// The goal ranges within this of zero.
    reach: f64,
    /// The charge for a change of the command.
    charge: f64,
}

/// A rig in motion.
struct Running<'a> {
    rig: &'a Rig,
    state: [f64; 2],
    load: f64,
    sent: VecDeque<f64>,
    rng: Stream,
}

impl Running<'_> {
    fn read(&mut self) -> f64 {
        self.state[0] + self.rig.noise * random::normal(&mut self.rng)
    }

    fn step(&mut self, command: f64) {
        let Rig { stiffness, damping, spring, bend, wander, .. } = *self.rig;
        self.sent.push_back(command);
        let acting = self.sent.pop_front().unwrap();
        for _ in 0..SLICES {
            let push = stiffness * (acting + bend * acting * acting + self.load) - spring * self.state[0];
            self.state[1] = damping.map_or(push, |it| self.state[1] + (push - it * self.state[1]) / SLICES as f64);
            self.state[0] += self.state[1] / SLICES as f64;
        }
        self.load += wander / 1e3_f64.sqrt() * random::normal(&mut self.rng);
    }
}

impl Rig {
    /// A number always gives the same rig. Families take turns, and three logs in ten are poor.
    pub fn numbered(number: u64) -> Self {
        let families = [Family::DeadTime, Family::Drift, Family::Unstable, Family::Integrating, Family::Resonant];
        let (family, mut rng) = (families[number as usize % 5], random::stream(number, 0));
        let mut between = |low: f64, high: f64| random::uniform(&mut rng, low.ln(), high.ln()).exp();
        let excitation = match number / 5 % 10 {
            2 | 8 => Excitation::Faint,
            5 => Excitation::Brief,
            _ => Excitation::Good,
        };
        let (pace, gain, second) = (between(6.0, 20.0), between(0.1, 30.0), between(1.0, 4.0) > 2.0);
        let (rate, quick) = (1.0 / pace, between(2.0, 6.0) / pace);
        let (damping, spring, stiffness) = match family {
            Family::DeadTime | Family::Drift if second => (Some(rate + quick), rate * quick, rate * quick),
            Family::DeadTime | Family::Drift => (None, rate, rate),
            Family::Unstable if second => (Some(0.1 * rate), -rate * rate / 2.0, rate * rate / 2.0),
            Family::Unstable => (None, -rate / 2.0, rate / 2.0),
            Family::Integrating if second => (Some(quick), 0.0, rate * quick / 2.0),
            Family::Integrating => (None, 0.0, rate / 2.0),
            Family::Resonant => (Some(between(0.15, 1.0) * 2.0 * rate), 4.0 * rate * rate, 4.0 * rate * rate),
        };
        let (most_delay, wander, feedback) = match family {
            Family::DeadTime => (120.0, 0.0, [0.0; 2]),
            Family::Drift => (pace, between(0.01, 0.1), [if between(1.0, 4.0) > 2.0 { 1.0 } else { 0.0 }, 0.0]),
            Family::Unstable => (pace / 5.0, between(0.001, 0.03), [3.0, if second { 3.0 * pace } else { 0.0 }]),
            Family::Integrating => (pace / 3.0, between(0.001, 0.05), [1.0, 0.0]),
            Family::Resonant => (pace, 0.0, [0.0; 2]),
        };
        let sign = if between(1.0, 4.0) > 3.0 { -1.0 } else { 1.0 };
        let unstable = family == Family::Unstable;
        Self {
            family,
            excitation,
            pace,
            stiffness: sign * gain * stiffness,
            damping,
            spring,
            delay: between(if family == Family::DeadTime { 8.0 } else { 0.5 }, most_delay) as usize,
            bend: if between(1.0, 4.0) > 3.0 { between(0.03, 0.2) } else { 0.0 },
            noise: gain * between(0.001, 0.03) * if unstable { 0.15 } else { 1.0 },
            wander,
            feedback: feedback.map(|it| sign * it / gain),
            reach: gain * if unstable { 0.12 } else { 0.35 },
            charge: gain * gain * between(0.3, 30.0) * if unstable { 0.03 } else { 1.0 },
        }
    }

    fn at_rest(&self, seed: u64) -> Running<'_> {
        Running {
            rig: self,
            state: [0.0; 2],
            load: 0.0,
            sent: vec![0.0; self.delay].into(),
            rng: random::stream(seed, 1),
        }
    }

    /// Random steps, added to a loop that acts on the noisy sensor if the rig has one.
    pub fn log(&self, seed: u64) -> String {
        let (mut running, mut rng) = (self.at_rest(seed), random::stream(seed, 2));
        let size = if self.family == Family::Unstable { 0.4 } else { 0.8 };
        let (rows, size) = match self.excitation {
            Excitation::Good => (2_500, size),
            Excitation::Faint => (1_000, self.noise * 0.35 / self.reach * random::uniform(&mut rng, 0.2, 3.0)),
            Excitation::Brief => {
                (50 + self.delay + (self.pace * random::uniform(&mut rng, 0.0, 4.0)) as usize, size / 3.0)
            }
        };
        let (mut text, mut level, mut until, mut smooth) = ("time,u,y\n".to_owned(), 0.0, 10, 0.0);
        for row in 0..rows {
            if row == until {
                level = random::uniform(&mut rng, -size, size);
                until += (self.pace * random::uniform(&mut rng, 0.5, 5.0)) as usize;
            }
            let reading = running.read();
            let slope = (reading - smooth) / 2.0;
            smooth += slope;
            let command = (level - self.feedback[0] * reading - self.feedback[1] * slope).clamp(-1.0, 1.0);
            writeln!(text, "{row},{command:.6},{reading:.7}").unwrap();
            running.step(command);
        }
        text
    }

    fn horizon(&self) -> usize {
        (15.0 * self.pace) as usize + 2 * self.delay
    }

    /// The problem file.
    pub fn wish(&self) -> String {
        let (Self { reach, charge, .. }, horizon) = (self, self.horizon());
        format!(
            "model = 'rig.model'\nhorizon = {horizon}\noffset_free = true\ncost = '(y - goal)^2 + {charge}*change(u)^2'\n\
             states.y = {{ start = [-{reach}, {reach}] }}\ncontrols.u = {{ limits = [-1, 1] }}\n\
             references.goal = {{ range = [-{reach}, {reach}] }}\n"
        )
    }

    /// The worst root mean square error late in each of three spells, as a share of what counts as losing the plant:
    /// a tenth of the goal's range. `control(reading, goal)` gives the command.
    pub fn shortfall(&self, seed: u64, mut control: impl FnMut(f64, f64) -> f64) -> f64 {
        let (mut running, steps) = (self.at_rest(seed), 4 * self.horizon());
        let spell = |goal: f64| {
            let mut squares = 0.0;
            for step in 0..steps {
                let command = control(running.read(), goal);
                running.step(command);
                squares += if 4 * step >= 3 * steps { (running.state[0] - goal).powi(2) } else { 0.0 };
            }
            (4.0 * squares / steps as f64).sqrt() / (0.2 * self.reach)
        };
        [self.reach, -self.reach, 0.3 * self.reach].map(spell).into_iter().max_by(f64::total_cmp).unwrap().abs()
    }
}
