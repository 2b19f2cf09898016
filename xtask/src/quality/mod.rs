//! Passes, cost and time on every example problem, beside a stored baseline.

mod benchmark;
mod score;
mod store;

use anyhow::{Context, Result, ensure};
use benchmark::{Benchmark, abridged};
use costate::controllers::design::Design;
use costate::{Controller, Example, Options, Problem};
use cpu_time::ProcessTime;
use rayon::prelude::*;
use score::Score;
use store::Store;

/// What to measure, and whether to keep it.
#[derive(clap::Args)]
pub struct Arguments {
    /// The examples, as `costate new` names them. All, if left out.
    names: Vec<String>,
    /// Seeds for each, from zero.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Makes these results the baseline, and stores any cost that is lower than the best known.
    #[arg(long)]
    record: bool,
}

/// Prints a Markdown table, a row at a time.
pub fn run(arguments: &Arguments) -> Result<()> {
    let named = |name: &String| Example::named(name).with_context(|| format!("there is no example `{name}`"));
    let chosen = arguments.names.iter().map(named).collect::<Result<Vec<_>>>()?;
    let (mut benchmarks, mut baseline) = (Store::<Benchmark>::open("best.jsonl")?, Store::open("baseline.jsonl")?);
    let (mut worse, mut seconds) = (Vec::new(), [0.0; 2]);

    println!("The baseline's figures are in brackets.\n");
    println!("| Problem | Passed | Mean excess, % | Worst excess, % | CPU seconds | |\n|---|--:|--:|--:|--:|---|");
    for example @ Example { name, .. } in if chosen.is_empty() { Example::ALL } else { &chosen } {
        let (score, benchmark) = measure(example, benchmarks.get(name), arguments).context(*name)?;
        let before: Option<&Score> = baseline.get(name);
        let regression = before.and_then(|before| score.regression(before));
        let earlier = before.map_or_else(|| ["none"; 4].map(String::from), Score::cells);
        let cells: Vec<_> = score.cells().iter().zip(earlier).map(|(now, then)| format!("{now} ({then})")).collect();
        println!("| {name} | {} | {} |", cells.join(" | "), regression.unwrap_or_default());
        worse.extend(regression.map(|_| *name));
        if let Some(before) = before {
            seconds = [seconds[0] + score.seconds, seconds[1] + before.seconds];
        }
        if arguments.record {
            benchmark.map_or(Ok(()), |benchmark| benchmarks.save(name, benchmark))?;
            baseline.save(name, score)?;
        }
    }
    println!("\nCPU seconds for one seed of each that has a baseline: {:.2} ({:.2})", seconds[0], seconds[1]);
    ensure!(arguments.record || worse.is_empty(), "worse than the baseline: {}", worse.join(", "));
    Ok(())
}

/// Gives no benchmark for a task, nor if no seed passes, as in the examples that are there to be refused.
fn measure(example: &Example, stored: Option<&Benchmark>, arguments: &Arguments) -> Result<(Score, Option<Benchmark>)> {
    let seeds = arguments.seeds;
    let (problem, began) = (example.file().problem()?, ProcessTime::now());
    let seconds = || abridged(began.elapsed().as_secs_f64() / seeds as f64);
    if problem.task.is_some() {
        let excess = (0..seeds).into_par_iter().map(|seed| gap_of_task(&problem, seed)).collect();
        return Ok((Score { excess, seconds: seconds() }, None));
    }
    let controllers: Vec<_> = (0..seeds).into_par_iter().map(|seed| passing(&problem, seed)).collect();
    let seconds = seconds();
    if controllers.iter().all(Option::is_none) {
        return Ok((Score { excess: vec![None; controllers.len()], seconds }, None));
    }

    let design = Design::new(&problem)?;
    let mut benchmark = stored.cloned().unwrap_or_else(|| Benchmark::new(&problem));
    if arguments.record || stored.is_none() {
        benchmark.improve(&design, &controllers.iter().flatten().collect::<Vec<_>>())?;
    }
    let excess = |controller| benchmark.excess(&design, controller).map(abridged);
    let excess = controllers.iter().map(|found| found.as_ref().map(excess).transpose()).collect::<Result<_>>()?;
    Ok((Score { excess, seconds }, Some(benchmark)))
}

/// The seed's controller, if it passes.
fn passing(problem: &Problem, seed: u64) -> Option<Controller> {
    let checked = costate::solve(problem, &Options { seed, ..Options::default() }).ok()?;
    checked.verdict.passed().then_some(checked.trained.controller)
}

/// If the seed's controller passes, the gap that its verdict finds to trajectory optimisation.
fn gap_of_task(problem: &Problem, seed: u64) -> Option<f32> {
    let verdict = costate::tasks::solve(problem, &Options { seed, ..Options::default() }).ok()?.verdict;
    verdict.passed().then(|| abridged(verdict.optimum.map_or(0.0, |optimum| optimum.excess)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_optimiser_finds_the_riccati_cost_and_a_worse_law_its_excess() {
        // x′ = x + u with the cost x² + u² is worth φx² at best. With the cost x² + 6u² the best law is u = −x/3,
        // for which the first cost sums to 2x².
        let problem = |weight: u32| {
            let text = format!(
                "dt = 1\nhorizon = 60\ncost = 'x^2 + {weight}*u^2'\n\
                 states.x.start = [-1, 1]\ncontrols.u = {{}}\nnext.x = 'x + u'"
            );
            Design::new(&costate::ProblemFile::from_text("sum.toml", &text).problem().unwrap()).unwrap()
        };
        let (design, timid) = (problem(1), problem(6).linear());
        let mut benchmark = Benchmark::new(design.problem());
        benchmark.improve(&design, &[&timid]).unwrap();
        let excess = benchmark.excess(&design, &timid).unwrap();
        let golden_ratio = (1.0 + 5f64.sqrt()) / 2.0;
        assert!((excess - (2.0 / golden_ratio - 1.0)).abs() < 1e-3, "{excess}");
    }
}
