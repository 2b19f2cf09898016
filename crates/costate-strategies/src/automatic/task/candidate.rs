//! A policy in training, and what the judge makes of its controller.

use costate_autodiff::LANES;
use costate_controllers::Controller;
use costate_controllers::closed_loop::Trajectory;
use costate_controllers::task::{Method, Policy, Strictness, TaskDesign};
use costate_judge::Fault;
use costate_judge::task::{Findings, Miss, Outcome, Trial, search};

use super::setup::Setup;
use crate::trainer::{Phase, Settings, Trainer};

/// Keeps a check's starts apart from a verdict's.
const CHECK_SEED: u64 = 0x5EED_C4EC_0000_0000;
/// The most failing or narrow runs that training returns to.
const MOST_HARD_STARTS: usize = 64;
/// A further phase has this share of the first one's updates, and of its learning rates.
const FURTHER: f64 = 0.3;

/// Told the mean cost of a step after each update, and how many updates the phase has.
pub(super) type Observer<'a> = &'a mut dyn FnMut(f64, usize);

/// How hard a check looks for a run that fails.
#[derive(Clone, Copy)]
pub(super) struct Scrutiny {
    /// The uniform draws in a search.
    pub fresh: usize,
    /// The most searches, each with other starts. The first that finds a failure is the last.
    pub searches: u64,
}

/// A finished controller, with its check.
#[derive(Clone)]
pub(super) struct Checked {
    pub controller: Controller,
    pub method: Method,
    pub findings: Findings,
}

impl Checked {
    /// The share of the runs tried that fail.
    pub fn failing(&self) -> f64 {
        self.findings.failing_share()
    }

    /// The share that break a limit.
    pub fn breaching(&self) -> f64 {
        let breaches =
            self.findings.failures().filter(|(_, it)| matches!(it.miss, Some(Miss::Other(Fault::Limit { .. }))));
        breaches.count() as f64 / self.findings.runs.len() as f64
    }

    /// The mean cost of those that pass.
    pub fn cost(&self) -> f64 {
        self.findings.mean(|outcome| outcome.cost)
    }

    /// Its first runs, each for a horizon or as long as it lasted.
    pub fn sample_runs(&self, design: &TaskDesign) -> Vec<Trajectory> {
        let mut trial =
            Trial::new(design, &self.controller, CHECK_SEED).expect("the controller was made for this task");
        trial.steps = design.problem().horizon;
        let cases: Vec<_> = self.findings.runs.iter().take(4 * LANES).map(|(case, _)| case.clone()).collect();
        let lasting = |(outcome, mut run): (Outcome, Trajectory)| {
            run.states.truncate(outcome.steps);
            run.costs.truncate(outcome.steps);
            run
        };
        cases.chunks(LANES).flat_map(|cases| trial.record(cases)).map(lasting).collect()
    }

    /// The states that its long runs pass through, unless they run away.
    pub fn milestones(&self) -> Vec<Vec<f64>> {
        let outcomes = self.findings.runs.iter().map(|(_, outcome)| outcome);
        let bounded = outcomes.filter(|it| matches!(it.miss, None | Some(Miss::Other(Fault::Limit { .. }))));
        bounded.flat_map(|outcome| outcome.milestones.clone()).collect()
    }

    /// Whether it fails less often, or as often and costs less.
    pub fn is_better_than(&self, other: &Self) -> bool {
        (self.failing(), self.cost()) < (other.failing(), other.cost())
    }
}

/// A policy that may be trained on. Every call takes the task that it was made for.
pub(super) struct Candidate {
    trainer: Trainer,
    streams: [u64; 2],
    scrutiny: Scrutiny,
    pub strictness: Strictness,
    /// The check after the last phase, and the best after any.
    pub latest: Checked,
    pub best: Checked,
}

impl Candidate {
    /// Trains from nothing, on the random streams of a seed from a number on, and checks the result.
    pub fn new(
        setup: &Setup<'_>,
        settings: Settings,
        streams: [u64; 2],
        scrutiny: Scrutiny,
        observe: Observer<'_>,
    ) -> Self {
        let (updates, mut trainer) = (settings.updates, Trainer::new(setup, setup.prior(), settings, streams));
        trainer.train(Phase::first(updates), None, |cost| observe(cost, updates));
        let latest = check(setup, &trainer, streams[0], scrutiny);
        Self { best: latest.clone(), latest, strictness: setup.strictness, trainer, streams, scrutiny }
    }

    /// Checks it again with so many searches, as it will be from now on.
    pub fn scrutinise(&mut self, design: &TaskDesign, searches: u64) {
        self.scrutiny.searches = searches;
        let setup = Setup::new(design, self.latest.method, self.strictness);
        self.latest = check(&setup, &self.trainer, self.streams[0], self.scrutiny);
    }

    /// Trains on at other prices, and returns to the starts that had least slack.
    pub fn train_on(&mut self, design: &TaskDesign, strictness: Strictness, observe: Observer<'_>) {
        let setup = Setup::new(design, self.latest.method, strictness);
        self.streams[1] += 8;
        self.trainer.move_to(&setup, self.streams);
        let mut runs: Vec<_> = self.latest.findings.runs.iter().collect();
        runs.sort_by(|(_, a), (_, b)| a.miss.is_none().cmp(&b.miss.is_none()).then(a.slack.total_cmp(&b.slack)));
        let hard: Vec<_> = runs.iter().take(MOST_HARD_STARTS).map(|(case, _)| setup.start_of(case)).collect();
        let updates = (FURTHER * self.trainer.settings.updates as f64).ceil() as usize;
        let phase = Phase { updates, pace: FURTHER, anneals: false, strictness: 1.0, hard_starts: &hard };
        self.trainer.train(phase, None, |cost| observe(cost, updates));
        (self.latest, self.strictness) = (check(&setup, &self.trainer, self.streams[0], self.scrutiny), strictness);
    }

    /// Makes the latest controller the best, if it is better.
    pub fn keep_if_better(&mut self) {
        if self.latest.is_better_than(&self.best) {
            self.best = self.latest.clone();
        }
    }
}

fn check(setup: &Setup<'_>, trainer: &Trainer, seed: u64, Scrutiny { fresh, searches }: Scrutiny) -> Checked {
    let ([actor, critic], Setup { design, method, strictness, .. }) = (trainer.agent().on_observation(), setup);
    let controller = design.controller(&Policy { method: *method, strictness: *strictness, actor, critic });
    let mut trial = Trial::new(design, &controller, seed ^ CHECK_SEED).expect("the controller was made for this task");
    let mut findings = search(&trial, fresh, &[]);
    for number in 1..searches {
        if findings.failures().next().is_some() {
            break;
        }
        trial.conditions.seed = seed ^ CHECK_SEED ^ (number << 32);
        findings.runs.extend(search(&trial, fresh, &[]).runs);
    }
    Checked { findings, controller, method: *method }
}
