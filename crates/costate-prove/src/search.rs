//! A proof from beginning to end: the frame, the ladder, the forecast, the cells, and a start that fails.

use std::time::Duration;

use costate_controllers::Controller;
use costate_controllers::closed_loop::ClosedLoop;
use costate_controllers::design::Design;
use costate_controllers::task::TaskDesign;

use crate::basin::{self, Basin};
use crate::cells::Region;
use crate::clock::{Clock, Stopwatch};
use crate::cover::Cover;
use crate::flow::{Entry, Flow, Target};
use crate::forecast::{Forecast, PROBES};
use crate::frame::Frame;
use crate::job::Job;
use crate::ladder::{CHEAP, Ladder};
use crate::program::Program;
use crate::system::System;
use crate::witness::{Simulator, random_starts, tolerances};
use crate::{Obstacle, Proof, Refusal, scope, smaller};

/// In the frame's coordinates: see [`Flow::most_blur`].
const MOST_BLUR: f64 = 0.3;
/// The seconds of work that are tried before any forecast is made.
const AT_ONCE: f64 = 0.1;
/// The starts that are simulated. A forecast follows some of those that pass.
const SIMULATED: usize = 512;
/// The share of the work that one rung of the ladder may take, at the top and at the bottom.
const RUNG_SHARE: f64 = 0.12;
const LOW_RUNG_SHARE: f64 = 0.01;
/// A forecast is made again if the work is so many times its own.
const REPLANNING: f64 = 50.0;
/// The share of the time that the forecasts may take.
const FORECAST_SHARE: f64 = 0.2;
/// With more dimensions than this, a range that is mostly out of reach gives way to a smaller one.
const MOST_FOR_VOLUME: usize = 6;
/// The share of the time that the first turn of a basin and the starts takes, and the basin's share of each turn.
const FIRST_TURN: f64 = 0.05;
const BASIN_SHARE: f64 = 0.75;

/// How a proof is made.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// After this long it gives what it has. Counting the share and simulating a few runs come on top.
    pub time: Duration,
    /// How that is told.
    pub clock: Clock,
}

impl Default for Settings {
    fn default() -> Self {
        Self { time: Duration::from_secs(60), clock: Clock::Wall }
    }
}

/// What a proof is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// It looks for a terminal set about rest.
    NearRest,
    /// It foresees that the whole range takes this many seconds, or that it is out of reach.
    Forecast(Option<f64>),
    /// About this share is proved.
    Proved(f64),
    /// A range is proved that has this share of each width.
    Smaller(f64),
}

/// Proves as much of the start range as the time allows, on the threads of rayon's current pool.
///
/// The job is a design, which gives the plant and its goal. The controller need not come from it.
pub fn prove<'a>(
    job: impl Into<Job<'a>>,
    controller: &Controller,
    settings: &Settings,
    observe: &mut dyn FnMut(Progress),
) -> Result<Proof, Refusal> {
    let search = Search::new(job.into(), controller, settings)?;
    let mut proof = search.blank();
    proof.obstacle = match search.system.job {
        Job::Regulator(design) => search.to_rest(design, &mut proof, observe)?,
        Job::Task(design) => search.to_end(design, &mut proof, observe)?,
    };
    search.find_failure(&mut proof);
    Ok(proof)
}

/// A loop that a proof covers, and the time for it.
pub struct Search<'a> {
    pub system: System<'a>,
    closed: ClosedLoop,
    left_out: Vec<String>,
    wide: Vec<bool>,
    watch: Stopwatch,
    deadline: f64,
}

/// A frame, with the entry and the step in it.
pub struct Stage {
    pub frame: Frame,
    entry: Program,
    step: Program,
}

/// What a forecast has found.
struct Plan {
    forecast: Forecast,
    /// The starts that pass in simulation.
    passing: Vec<Vec<f64>>,
    /// Steps in a second.
    speed: f64,
}

impl Plan {
    /// The steps that are still to be taken.
    fn work(&self, flow: &Flow<'_>) -> f64 {
        let affordable = self.speed * flow.time_left();
        if self.forecast.reaches_all() { self.forecast.total().min(affordable) } else { affordable }
    }
}

impl<'a> Search<'a> {
    pub fn new(job: Job<'a>, controller: &Controller, settings: &Settings) -> Result<Self, Refusal> {
        let (watch, left_out) = (Stopwatch::new(settings.clock), scope::admit(job.problem(), controller)?);
        let closed = ClosedLoop::new(job.problem(), job.sampled(), controller)?;
        let system = System::new(job, controller)?;
        Ok(Self { wide: system.wide_axes(), system, closed, left_out, watch, deadline: settings.time.as_secs_f64() })
    }

    pub fn blank(&self) -> Proof {
        Proof::of_nothing(self.system.problem(), self.left_out.clone())
    }

    pub fn simulator(&self) -> Simulator<'_> {
        Simulator { system: &self.system, closed: &self.closed }
    }

    fn stage(&self, frame: Frame) -> Result<Stage, Refusal> {
        Ok(Stage { entry: self.system.entry(&frame)?, step: self.system.step(&frame)?, frame })
    }

    /// The stage about the loop's rest point, and per state the farthest that this was found from its goal.
    pub fn at_rest(&self, design: &Design) -> Result<Result<(Stage, Vec<f64>), Obstacle>, Refusal> {
        let (frame, offsets) = match Frame::fit(design, &self.system)? {
            Ok(fitted) => fitted,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        Ok(match offsets.iter().zip(tolerances(design)).position(|(&offset, tolerance)| offset > tolerance) {
            Some(at) => {
                Err(Obstacle::Elsewhere { name: design.problem().states[at].name.clone(), offset: offsets[at] })
            }
            None => Ok((self.stage(frame)?, offsets)),
        })
    }

    pub fn flow<'s>(&'s self, stage: &'s Stage, target: Target) -> Flow<'s> {
        Flow {
            entry: Some(Entry { program: &stage.entry, lead: self.system.lead, wide: &self.wide }),
            step: &stage.step,
            target,
            haven: None,
            most_blur: MOST_BLUR,
            patience: self.system.problem().horizon.max(2 * stage.frame.half_life),
            watch: &self.watch,
            deadline: self.deadline,
            measures: false,
        }
    }

    /// Proves the first balls about rest.
    pub fn ladder<'s>(&'s self, stage: &'s Stage) -> Option<Ladder<'s>> {
        Ladder::new(&self.flow(stage, Target::Ball(0.0)), stage.frame.half_life)
    }

    fn to_rest(
        &self,
        design: &Design,
        proof: &mut Proof,
        observe: &mut dyn FnMut(Progress),
    ) -> Result<Option<Obstacle>, Refusal> {
        observe(Progress::NearRest);
        let (stage, offsets) = match self.at_rest(design)? {
            Ok(found) => found,
            Err(obstacle) => return Ok(Some(obstacle)),
        };
        let Some(mut ladder) = self.ladder(&stage) else { return Ok(Some(Obstacle::NoTerminalSet)) };
        ladder.raise(CHEAP, f64::INFINITY);
        let cover = self.at_once(&ladder.flow());
        if cover.is_complete() || ladder.flow().is_late() {
            proof.rests(&stage.frame, ladder.tube(), &offsets);
            proof.conclude(cover);
            return Ok(None);
        }
        let mut plan = self.plan(&ladder.flow(), proof, observe);
        ladder.lower(((LOW_RUNG_SHARE * plan.work(&ladder.flow())) as usize).min(32 * CHEAP));
        proof.rests(&stage.frame, ladder.tube(), &offsets);
        // A higher ladder may leave far less to do, and then the next rung is worth less.
        while let top = ladder.top
            && ladder.raise((RUNG_SHARE * plan.work(&ladder.flow())) as usize, 1.9 * top)
        {
            if plan.work(&ladder.flow()) > REPLANNING * plan.forecast.steps as f64 {
                plan = self.plan(&ladder.flow(), proof, observe);
            }
        }
        let affordable = plan.speed * ladder.flow().time_left();
        let is_long = !plan.forecast.reaches_all() || plan.forecast.total() > affordable / 2.0;
        let basin = (is_long && self.system.held() + self.system.moving() <= basin::MOST_AXES)
            .then(|| Basin::new(&self.simulator(), &stage.frame, &plan.passing, ladder.top));
        match basin.flatten() {
            Some(basin) => proof.conclude(with_basin(&ladder.flow(), cover, basin, observe)),
            None => self.carry_out(&ladder.flow(), cover, plan, proof, observe),
        }
        Ok(None)
    }

    fn to_end(
        &self,
        design: &TaskDesign,
        proof: &mut Proof,
        observe: &mut dyn FnMut(Progress),
    ) -> Result<Option<Obstacle>, Refusal> {
        let stage = self.stage(Frame::spanning(design, &self.system).ok_or(Refusal::Magnitude)?)?;
        let target = if design.task().ending == costate_plants::Ending::Goal { Target::Goal } else { Target::Final };
        let flow = self.flow(&stage, target(design.problem().horizon));
        let cover = self.at_once(&flow);
        if cover.is_complete() || flow.is_late() {
            proof.conclude(cover);
        } else {
            let plan = self.plan(&flow, proof, observe);
            self.carry_out(&flow, cover, plan, proof, observe);
        }
        Ok(None)
    }

    fn at_once(&self, flow: &Flow<'_>) -> Cover {
        let mut cover = Cover::new(Region::cube(self.system.axes()));
        while cover.extend(flow) && cover.steps as f64 * flow.step.seconds() < AT_ONCE {}
        cover
    }

    /// Forecasts the work, with plain cells or with sheared ones if those are the better.
    fn plan(&self, flow: &Flow<'_>, proof: &mut Proof, observe: &mut dyn FnMut(Progress)) -> Plan {
        let starts: Vec<Vec<f64>> = random_starts(self.system.axes(), SIMULATED).collect();
        let passing = starts.iter().zip(self.simulator().run(&starts)).filter(|(_, failure)| failure.is_none());
        let passing: Vec<Vec<f64>> = passing.map(|(start, _)| start.clone()).collect();
        let probes = &passing[..passing.len().min(PROBES)];

        let (began, brief) = (self.watch.now(), flow.lasting(FORECAST_SHARE * flow.time_left()));
        let hopeless = 1e4 * self.deadline / flow.step.seconds();
        let plain = Forecast::new(&brief, Region::cube(self.system.axes()), probes, hopeless);
        let speed = (plain.steps + 1) as f64 / (self.watch.now() - began).max(flow.step.seconds());
        let sheared = plain.sheared(&self.wide).map(|region| Forecast::new(&brief, region, probes, hopeless));
        let forecast = plain.or(sheared);
        if passing.len() == starts.len() && forecast.reaches_all() {
            proof.forecast = Some(self.watch.now() + forecast.total() / speed);
        }
        observe(Progress::Forecast(proof.forecast));
        Plan { forecast, passing, speed }
    }

    /// Proves as much volume as it can; or, where that would be next to none, the largest smaller range.
    fn carry_out(
        &self,
        flow: &Flow<'_>,
        mut cover: Cover,
        plan: Plan,
        proof: &mut Proof,
        observe: &mut dyn FnMut(Progress),
    ) {
        // The probes stand for the starts that pass, and the others take next to no time.
        let share =
            plan.forecast.share_within(plan.speed * flow.time_left() * SIMULATED as f64 / plan.passing.len() as f64);
        let is_large = self.system.held() + self.system.moving() > MOST_FOR_VOLUME;
        if (share == 0.0 && !plan.passing.is_empty() || is_large && share < 0.5)
            && let Some((scale, cover)) =
                smaller::largest(flow, &proof.anchor(), &mut |it| observe(Progress::Smaller(it)))
        {
            return proof.conclude_smaller(cover, scale);
        }
        if plan.forecast.region.is_sheared() {
            cover = Cover::new(plan.forecast.region);
        }
        extend(&mut cover, flow, observe);
        proof.conclude(cover);
    }

    /// Unless all is proved, simulates the centres of the cells that resisted, and some starts at random.
    pub fn find_failure(&self, proof: &mut Proof) {
        if !proof.is_whole() {
            let mut starts: Vec<Vec<f64>> = random_starts(self.system.axes(), PROBES).collect();
            if let Some(cover) = &proof.cover {
                let parts =
                    cover.suspects.iter().chain(cover.unresolved()).filter_map(|cell| cover.region().fitted(cell));
                starts.extend(parts.map(|part| cover.region().centre(&part)));
            }
            proof.failure = self.simulator().run(&starts).into_iter().flatten().next();
        }
    }
}

fn extend(cover: &mut Cover, flow: &Flow<'_>, observe: &mut dyn FnMut(Progress)) {
    let cubes = cover.region().volume();
    while cover.extend(flow) {
        observe(Progress::Proved((cover.volume * cubes).min(0.99)));
    }
}

/// Grows the basin and the cover of the starts by turns, each twice as long as the last.
fn with_basin(flow: &Flow<'_>, mut cover: Cover, mut basin: Basin, observe: &mut dyn FnMut(Progress)) -> Cover {
    let mut turn = (FIRST_TURN * flow.time_left()).min(1.0);
    while cover.can_go_on() && !flow.is_late() {
        let is_last = 2.0 * turn > flow.time_left();
        basin.grow(&flow.lasting(BASIN_SHARE * if is_last { flow.time_left() } else { turn }));
        let starts = if is_last { *flow } else { flow.lasting((1.0 - BASIN_SHARE) * turn) };
        extend(&mut cover, &Flow { haven: Some(basin.proved()), ..starts }, observe);
        turn *= 2.0;
    }
    cover
}
