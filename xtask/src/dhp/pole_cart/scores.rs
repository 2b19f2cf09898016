//! Tests of trained pole-cart controllers.

use std::f64::consts::FRAC_PI_2;

use anyhow::Result;
use costate_autodiff::{LANES, Pack};
use costate_plants::chapter::{PoleCart, Task};
use costate_strategies::online::model::Model;
use costate_strategies::online::{Learner, Plan};

use super::study::{LESSONS, Setup, Study};
use crate::dhp::trials::{Sample, Sixteen, by_trial, count, unless_diverged};
use crate::figure::{Mark, Panel};

/// Where a run starts: metres and degrees.
pub type Start = (f64, f64);

pub const WIDE: [Start; 4] = [(0.0, -38.0), (0.0, -33.0), (0.0, 23.0), (0.0, 38.0)];
pub const FAR: Start = (-6.6, 0.0);

pub fn lesson_starts() -> [Start; 6] {
    LESSONS.map(|degrees| (0.0, degrees))
}

/// The states after each step of a run.
pub type Run = Vec<[Sixteen; 6]>;

/// Follows a plan with a copy of the learner, on a pole of this length.
pub fn record<M: Model<Sixteen> + Clone>(
    setup: Setup,
    learner: &Learner<Sixteen, M>,
    length: f64,
    plan: &Plan,
) -> Result<Run> {
    let mut run = Run::new();
    unless_diverged(learner.clone().follow_with(plan, &mut setup.cart(length), &mut |_| {}, &mut |step| {
        run.push(std::array::from_fn(|state| step.next[state]));
    }))?;
    run.resize(plan.lessons[0].steps, [Sixteen::splat(f64::NAN); 6]);
    Ok(run)
}

/// How one controller did from some starts.
#[derive(Clone, Copy)]
pub struct Score {
    /// The pole stayed within 90°.
    pub up: bool,
    /// It also stayed within 0.05 rad for the last five seconds, and for θ-x the cart within 0.25 m.
    pub settled: bool,
    /// The time integrals of θ² and x², summed over the starts.
    pub squares: [f64; 2],
    /// Within the first second the cart went further from home than it started.
    pub backed_away: bool,
}

impl Score {
    pub fn of(setup: Setup, runs: &[(Start, Run)], lane: usize) -> Self {
        let mut score = Self { up: true, settled: true, squares: [0.0; 2], backed_away: false };
        let home = if setup.task() == Task::Angle { f64::INFINITY } else { 0.25 };
        for ((start, _), run) in runs {
            for (step, state) in run.iter().enumerate() {
                let (angle, position) = (state[PoleCart::ANGLE].lane(lane), state[PoleCart::POSITION].lane(lane));
                score.up &= angle.abs() < FRAC_PI_2;
                score.settled &=
                    score.up && (6 * step < 5 * run.len() || angle.abs() <= 0.05 && position.abs() <= home);
                score.squares[0] += angle * angle * setup.dt;
                score.squares[1] += position * position * setup.dt;
                score.backed_away |= 30 * step < run.len() && position.abs() > start.abs() + 1e-3;
            }
        }
        score
    }
}

/// A score for each trial.
pub struct Scores(pub Vec<Score>);

impl Scores {
    pub fn up(&self) -> usize {
        count(&self.0, |score| score.up)
    }

    pub fn settled(&self) -> usize {
        count(&self.0, |score| score.settled)
    }

    /// The integral of θ², among the trials that stayed up.
    pub fn angle_cost(&self) -> Sample {
        self.cost(0)
    }

    /// The same of x².
    pub fn position_cost(&self) -> Sample {
        self.cost(1)
    }

    fn cost(&self, which: usize) -> Sample {
        Sample::of(self.0.iter().filter(|score| score.up).map(|score| score.squares[which]))
    }
}

/// The conditions of a test.
#[derive(Clone, Copy)]
pub struct Trying {
    pub length: f64,
    pub learning: bool,
}

/// On the pole of the lessons, with learning off.
pub const FROZEN: Trying = Trying { length: 1.0, learning: false };

impl<M: Model<Sixteen> + Clone + Sync> Study<M> {
    pub fn run(&self, learner: &Learner<Sixteen, M>, Trying { length, learning }: Trying, start: Start) -> Result<Run> {
        let plan = Plan { learning, ..Plan::new(vec![self.setup.lesson(start.0, start.1)], 1) };
        record(self.setup, learner, length, &plan)
    }

    pub fn score(&self, trying: Trying, starts: &[Start]) -> Result<Scores> {
        let scores = by_trial(&self.learners, |learner| {
            let runs = starts.iter().map(|&start| Ok((start, self.run(learner, trying, start)?)));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            Ok(std::array::from_fn(|lane| Score::of(self.setup, &runs, lane)))
        });
        Ok(Scores(scores?))
    }

    /// From the starts of the lessons.
    pub fn usual(&self) -> Result<Scores> {
        self.score(FROZEN, &lesson_starts())
    }

    /// From angles of up to 38°.
    pub fn wide(&self) -> Result<Scores> {
        self.score(FROZEN, &WIDE)
    }

    /// One trial's response.
    pub fn response(&self, title: &str, trial: usize, trying: Trying, start: Start) -> Result<Panel> {
        Ok(panel(self.setup, title, &self.run(&self.learners[trial / LANES], trying, start)?, trial))
    }
}

/// One trial's angle, and for θ-x its position, for as long as the pole has not swung through.
pub fn panel(setup: Setup, title: &str, run: &Run, trial: usize) -> Panel {
    let lane = trial % LANES;
    let course = |state: usize| {
        let shown = run.iter().take_while(|states| states[PoleCart::ANGLE].lane(lane).abs() < 3.0).enumerate();
        shown.map(move |(step, states)| ((step + 1) as f64 * setup.dt, states[state].lane(lane)))
    };
    let title = format!("{title}, trial {trial}");
    if setup.task() == Task::Angle {
        return Panel::new(title, "seconds", "θ (rad)").with(Mark::Line, "", course(PoleCart::ANGLE));
    }
    let panel = Panel::new(title, "seconds", "").with(Mark::Line, "θ (rad)", course(PoleCart::ANGLE));
    panel.with(Mark::Dashes, "x (m)", course(PoleCart::POSITION))
}
