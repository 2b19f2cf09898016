//! What the chapter only cites or suggests, tried on its pole-cart.

use std::path::Path;

use anyhow::Result;
use costate_autodiff::{LANES, Number, Pack, Tape};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_critics::riccati::LinearQuadratic;
use costate_plants::Sampled;
use costate_plants::chapter::PoleCart;
use costate_strategies::automatic::{self, Options};
use costate_strategies::online::model::{Equations, Simulator, Taped};
use costate_strategies::online::{CriticSettings, Input, Kind, Learner, NetworkSettings, Plan};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::pole_cart::scores::{FAR, FROZEN, Run, Score, Scores, Start, WIDE, lesson_starts};
use super::pole_cart::{Setup, Study};
use super::table::{Experiment, Row, Verdict, list, numbers};
use super::trials::{Sample, Sixteen, by_trial};
use crate::figure::short;

pub const EXPERIMENTS: &[Experiment] = &[six_critics, stability_penalty, automatic_trainer];

/// Every critic gets the best pair of these rates, chosen on other seeds than it is scored on.
const ACTOR_RATES: [f64; 3] = [0.05, 0.5, 5.0];
const CRITIC_RATES: [f64; 3] = [0.01, 0.03, 0.1];

/// The θ-only task with a 2-1-1 actor, and a critic with six hidden units and biases, which a value needs.
fn with_critic(kind: Kind, [actor_rate, critic_rate]: [f64; 2], seed: u64) -> Result<Study> {
    let setup = Setup::new(2, 1);
    let exploration = if kind.is_action_dependent() { vec![0.2 * PoleCart::FORCE] } else { Vec::new() };
    Study::new(setup, &Plan { exploration, ..setup.plan() }, |first| {
        let mut settings = setup.settings(first);
        let mut inputs = settings.actor.network.inputs.clone();
        inputs.extend(kind.is_action_dependent().then_some(Input::control(0, PoleCart::FORCE)));
        let network = NetworkSettings { initial: 0.3, ..NetworkSettings::new(inputs, 6, critic_rate) };
        settings.critic = CriticSettings { discount: 0.9, ..CriticSettings::new(kind, network) };
        (settings.actor.network.rate, settings.seed) = (actor_rate, seed);
        Ok(Learner::new(&settings, setup.cart(1.0), setup.schedule)?)
    })
}

fn six_critics(_: &Path) -> Result<Vec<Row>> {
    let (mut results, mut drops) = (Vec::new(), Vec::new());
    for kind in Kind::ALL {
        let mut tried = Vec::new();
        for rates in ACTOR_RATES.into_iter().flat_map(|actor| CRITIC_RATES.map(|critic| [actor, critic])) {
            let study = with_critic(kind, rates, 1)?;
            tried.push(((study.usual()?.settled(), -study.drops.median()), rates));
        }
        let (_, rates) =
            tried.into_iter().reduce(|best, other| if other.0 > best.0 { other } else { best }).unwrap_or_default();
        let study = with_critic(kind, rates, 0)?;
        let (settled, wide) = (study.usual()?.settled(), study.wide()?.up());
        results.push(format!("{kind} ({}): {} drops, {settled} settled, {wide} wide", list(rates, ", "), study.drops));
        drops.push(study.drops.median());
    }
    Ok(vec![Row {
        name: "C1",
        chapter: "Cited: DHP learns faster than HDP",
        ours: format!("θ-only, γ = 0.9, each at its best rates for actor and critic. {}", list(results, ". ")),
        verdict: Verdict::of(&[drops[1] < drops[0]]),
        criteria: Vec::new(),
    }])
}

/// The `P` of a Lyapunov candidate `xᵀ P x`: the value of the θ-x task near upright, with a small price on the force.
fn lyapunov_matrix(setup: Setup) -> Result<DMatrix<f64>> {
    let problem = setup.cart(1.0).0.problem(0.0, 0.2)?;
    let step = Sampled::new(&problem)?.step;
    let rows = Tape::trace(step.inputs(), |graph, at| graph.jacobian(&graph.call(&step, &[at]), &at[..7]).concat());
    let both = DMatrix::from_row_slice(6, 7, &rows.evaluate(&vec![0.0; step.inputs()]));
    let q = DMatrix::from_fn(6, 6, |row, column| if row == column && row % 3 == 0 { 0.25 } else { 0.0 });
    let (a, b, r) = (both.columns(0, 6).into(), both.columns(6, 1).into(), DMatrix::from_element(1, 1, 1e-3));
    let value = LinearQuadratic::new(a, b, q, r).solve()?.value;
    Ok(&value / value[(PoleCart::ANGLE, PoleCart::ANGLE)])
}

fn candidate<N: Number>(matrix: &DMatrix<f64>, state: &[N]) -> N {
    let terms = matrix.iter().enumerate().map(|(at, &entry)| state[at / 6] * state[at % 6] * entry);
    terms.fold(state[0].constant(0.0), |sum, term| sum + term)
}

fn stability_penalty(_: &Path) -> Result<Vec<Row>> {
    let setup = Setup::new(6, 1);
    let (equations, matrix) = (Equations::new(&setup.cart(1.0).0.problem(0.0, 0.2)?)?, lyapunov_matrix(setup)?);
    let mut results = Vec::new();
    for weight in [0.0, 0.1, 1.0] {
        let penalised = equations.utility().with_stability_penalty(weight, |state| candidate(&matrix, state));
        let model = Taped::new(&equations.clone().with_utility(penalised));
        let study = Study::new(setup, &setup.plan(), |first| setup.learner(first, model.clone()))?;
        let rises = by_trial(&study.learners, |learner| {
            let mut total = Sixteen::default();
            for start in lesson_starts() {
                let run = study.run(learner, FROZEN, start)?;
                let levels: Vec<_> = run.iter().map(|state| candidate(&matrix, state)).collect();
                total = levels.windows(2).fold(total, |sum, pair| sum + (pair[1] - pair[0]).max(Sixteen::default()));
            }
            Ok(std::array::from_fn::<_, LANES, _>(|lane| total.lane(lane).finite_or(f64::INFINITY)))
        })?;
        let (usual, wide) = (study.usual()?, study.wide()?.up());
        let (drops, rise) = (short(study.drops.median()), short(Sample::of(rises).median()));
        let (up, settled) = (usual.up(), usual.settled());
        results.push(format!(
            "Weight {weight}: {drops} drops, {up} up, {settled} settled, {wide} wide; V rises by {rise}"
        ));
    }
    Ok(vec![Row {
        name: "C2",
        chapter: "Suggested: a penalty for breaking a condition of stability",
        ours: format!("θ-x 6-1-1, with the rises of V summed over the tests. {}", list(results, ". ")),
        verdict: Verdict::NoClaim,
        criteria: Vec::new(),
    }])
}

/// How finished controllers do from some starts.
fn score_controllers(setup: Setup, controllers: &[Controller], starts: &[Start]) -> Scores {
    let run = |controller: &Controller, (position, degrees): Start| {
        let (lesson, mut running, mut run) = (setup.lesson(position, degrees), controller.start(), Run::new());
        let mut state = std::array::from_fn(|index| Sixteen::splat(lesson.start[index].low));
        for _ in 0..lesson.steps {
            let point = [&state[..], running.step_lanes(&state, &[])].concat();
            setup.cart(1.0).step(&point, &mut state);
            run.push(state);
        }
        ((position, degrees), run)
    };
    let runs = |controller| starts.iter().map(|&start| run(controller, start)).collect::<Vec<_>>();
    Scores(controllers.iter().map(|controller| Score::of(setup, &runs(controller), 0)).collect())
}

fn automatic_trainer(_: &Path) -> Result<Vec<Row>> {
    const SEEDS: u64 = 2;
    let setup = Setup::new(6, 1);
    let design = Design::new(&setup.cart(1.0).0.problem(6.6, 38_f64.to_radians())?)?;
    let train = |seed| automatic::train(&design, &Options { seed, ..Options::default() }, &mut |_| {}).controller;
    let controllers: Vec<_> = (0..SEEDS).into_par_iter().map(train).collect();
    let [usual, wide, home] =
        [&lesson_starts()[..], &WIDE, &[FAR]].map(|starts| score_controllers(setup, &controllers, starts));
    Ok(vec![Row {
        name: "C3",
        chapter: "The θ-x task of P3, P4 and P7",
        ours: format!(
            "the automatic trainer, told of starts within 6.6 m and 38°. Of {SEEDS} seeds: {} settled, {} wide, {} home; \
             x² and θ² costs at most {}",
            usual.settled(),
            wide.up(),
            home.settled(),
            numbers([usual.position_cost().percentile(99), usual.angle_cost().percentile(99)])
        ),
        verdict: Verdict::NoClaim,
        criteria: Vec::new(),
    }])
}
