//! What the numbers of an observation are: states, the two sides of an angle, goals, or nothing new.

use std::f64::consts::PI;

use costate_autodiff::Number;

use crate::experience::{Experience, Transition};
use crate::regression::{self, Aim, Axis, Factor, Sample};
use crate::statistics::{arc, deviation, median, root_mean_square, span};

/// Two numbers lie on a circle if the sum of their squares strays from one by less than this share of how each varies.
const ROUND: f64 = 0.2;
/// A number is a function of the others if a formula this short comes this close.
const DEPENDENT: Aim = Aim { error: 2e-5, terms: 10, heeds_peaks: false };
const MOST_SAMPLES: usize = 200;

/// How a state is read from an observation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Plain(usize),
    /// An angle in radians that jumps by a turn.
    Wrapped(usize),
    /// An angle's cosine and sine, in either order.
    Circle(usize, usize),
}

impl Reading {
    pub fn of<N: Number>(self, observation: &[N]) -> N {
        match self {
            Self::Plain(place) | Self::Wrapped(place) => observation[place],
            Self::Circle(first, second) => observation[second].atan2(observation[first]),
        }
    }

    pub fn is_angle(self) -> bool {
        !matches!(self, Self::Plain(_))
    }

    /// Where these values of it lie.
    pub fn axis(self, values: impl IntoIterator<Item = f64>) -> Axis {
        Axis { range: if self.is_angle() { arc(values) } else { span(values) }, angle: self.is_angle() }
    }

    /// `to - from`, the short way round if it is an angle.
    pub fn difference<N: Number>(self, to: N, from: N) -> N {
        if self.is_angle() { (to - from).wrap() } else { to - from }
    }

    pub fn name(self) -> String {
        match self {
            Self::Plain(place) | Self::Wrapped(place) => format!("observation[{place}]"),
            Self::Circle(first, second) => format!("atan2(observation[{second}], observation[{first}])"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub states: Vec<Reading>,
    /// The places that differ between episodes, and stay within each.
    pub goals: Vec<usize>,
    /// Those that have one value most of the time, like a contact force, with that value.
    pub idle: Vec<(usize, f64)>,
    /// Those that follow from the others.
    pub dependent: Vec<usize>,
}

impl Layout {
    pub fn find(experience: &Experience) -> Self {
        let (mut layout, mut moving) = (Self::default(), Vec::new());
        // Under a controller, a state may well stand still.
        let random: Vec<&Transition> = experience.transitions.iter().filter(|it| it.random).collect();
        for place in 0..experience.spaces.observations.len() {
            let usual = median(random.iter().map(|it| it.to[place]));
            let stays = experience.transitions.iter().all(|it| it.from[place] == it.to[place]);
            if stays && span(experience.starts.iter().map(|it| it[place])).radius() > 0.0 {
                layout.goals.push(place);
            } else if 4 * random.iter().filter(|it| it.to[place] == usual).count() >= 3 * random.len() {
                layout.idle.push((place, usual));
            } else {
                moving.push(place);
            }
        }
        let seen: Vec<&[f64]> = random.iter().map(|it| &it.to).chain(&experience.starts).map(|it| &it[..]).collect();
        let circles = circles(&seen, &moving);
        for place in moving {
            layout.states.extend(match circles.iter().find(|pair| pair.contains(&place)) {
                Some(&[first, second]) => (first == place).then_some(Reading::Circle(first, second)),
                None if wraps(experience, place) => Some(Reading::Wrapped(place)),
                None => Some(Reading::Plain(place)),
            });
        }
        let seen: Vec<&[f64]> = seen.iter().copied().step_by(seen.len().div_ceil(MOST_SAMPLES)).collect();
        for index in (0..layout.states.len()).rev() {
            if let Reading::Plain(place) = layout.states[index]
                && layout.follows_from_others(index, &seen)
            {
                layout.states.remove(index);
                layout.dependent.insert(0, place);
            }
        }
        layout
    }

    fn follows_from_others(&self, state: usize, seen: &[&[f64]]) -> bool {
        let mut others = [&self.states[..], &self.goal_readings()].concat();
        let own = others.remove(state);
        let axes: Vec<Axis> = others.iter().map(|it| it.axis(seen.iter().map(|row| it.of(row)))).collect();
        let sample = |row: &&[f64]| {
            let arguments = others.iter().map(|it| it.of(row)).collect();
            Sample { arguments, target: own.of(row), weight: 1.0 }
        };
        let samples: Vec<Sample> = seen.iter().map(sample).collect();
        let factors: Vec<Factor> = Factor::all(&axes, false).into_iter().filter(|it| it.price == 1).collect();
        !others.is_empty() && regression::fit(&factors, &samples, DEPENDENT).error <= DEPENDENT.error
    }

    pub fn goal_readings(&self) -> Vec<Reading> {
        self.goals.iter().map(|&place| Reading::Plain(place)).collect()
    }

    pub fn state<N: Number>(&self, observation: &[N]) -> Vec<N> {
        self.states.iter().map(|reading| reading.of(observation)).collect()
    }

    pub fn goal<N: Number>(&self, observation: &[N]) -> Vec<N> {
        self.goals.iter().map(|&place| observation[place]).collect()
    }

    /// Writes a state into an observation.
    pub fn show(&self, state: &[f64], observation: &mut [f64]) {
        for (reading, &value) in self.states.iter().zip(state) {
            match *reading {
                Reading::Plain(place) | Reading::Wrapped(place) => observation[place] = value,
                Reading::Circle(first, second) => (observation[second], observation[first]) = value.sin_cos(),
            }
        }
    }

    /// The arguments of the model's formulas: the states, the actions and the goals.
    pub fn arguments(&self, observation: &[f64], action: &[f64]) -> Vec<f64> {
        [&self.state(observation), action, &self.goal(observation)].concat()
    }
}

/// The pairs of places that lie on the unit circle. Near its top any sine nearly fits any cosine, so the best go first.
fn circles(seen: &[&[f64]], places: &[usize]) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    for (index, &first) in places.iter().enumerate() {
        for &second in &places[index + 1..] {
            let stray = root_mean_square(seen.iter().map(|it| it[first].square() + it[second].square() - 1.0));
            let varies = |place: usize| deviation(seen.iter().map(|it| it[place].square()));
            pairs.push((stray / varies(first).min(varies(second)), [first, second]));
        }
    }
    pairs.retain(|(stray, _)| *stray < ROUND);
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut circles: Vec<[usize; 2]> = Vec::new();
    for (_, pair) in pairs {
        if !circles.iter().flatten().any(|place| pair.contains(place)) {
            circles.push(pair);
        }
    }
    circles
}

/// Whether a number stays within one turn, and has been seen to jump by one, or has just a turn between its bounds.
fn wraps(experience: &Experience, place: usize) -> bool {
    let steps = || experience.transitions.iter().map(|it| (it.to[place] - it.from[place]).abs());
    let is_turn = |radius: f64| (radius - PI).abs() < 1e-3;
    let jumps = steps().any(|step| step > 1.5 * PI) && median(steps()) < 0.25 * PI;
    let radius = span(experience.transitions.iter().map(|it| it.to[place])).radius();
    (jumps && radius < PI + 1e-3) || is_turn(experience.spaces.observations[place].radius())
}
