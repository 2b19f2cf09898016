//! That the generator is sound, that the simulation catches bad controllers, and a short run.

use costate::export::File;
use costate::plants::Sampled;
use costate::{Interval, ProblemFile};
use rayon::prelude::*;

use super::draw::Draw;
use super::equations::{Signal, evaluate, linear};
use super::families::FAMILIES;
use super::generator::generate;
use super::plant::{Command, Plant, Reference, State, UNLIMITED};
use super::problem_file;
use super::run::{Failure, Run};
use super::scenario::Scenario;
use super::simulation::{Finding, simulate};
use super::trial::{Outcome, try_plant};

#[test]
fn the_verdict_is_true_on_the_first_problem_of_each_family() {
    let numbers = 0..FAMILIES.len() as u64;
    let outcomes: Vec<_> = numbers.into_par_iter().map(|number| (number, try_plant(number, None).unwrap())).collect();
    let sound = |(_, outcome): &(u64, Outcome)| matches!(outcome, Outcome::Passed | Outcome::Failed);
    assert!(outcomes.iter().all(sound), "{outcomes:#?}");
    // A trainer and a verdict that failed everything would never be wrong.
    let passed = outcomes.iter().filter(|(_, outcome)| matches!(outcome, Outcome::Passed)).count();
    assert!(2 * passed > outcomes.len(), "{outcomes:#?}");
}

#[test]
fn goals_can_be_held_and_they_and_the_starts_are_inside_the_limits() {
    let inside = |value: f64, range: Interval| range.low < value && value < range.high;
    for number in 0..1000 {
        let (plant, draw) = (generate(number), &mut Draw::new(number, 2));
        for _ in 0..8 {
            let reference: Vec<_> = plant.references.iter().map(|own| draw.end(own.range)).collect();
            let (state, command) = plant.rest(&reference);
            assert_eq!(state[..command.len()], reference[..command.len()], "{number}");
            assert!(command.iter().all(|command| command.abs() <= 0.8), "{number}: {command:?}");
            for (own, &value) in plant.states.iter().zip(&state) {
                assert!(evaluate(&own.slope, &state, &command, &reference).abs() < 1e-12, "{number}");
                assert!([value, own.start.low, own.start.high].iter().all(|&at| inside(at, own.limits)), "{number}");
            }
        }
    }
}

#[test]
fn a_file_describes_the_plant_that_is_simulated() {
    for number in 0..90 {
        let (plant, draw) = (generate(number), &mut Draw::new(number, 2));
        let mut state: Vec<_> = plant.states.iter().map(|own| draw.within(own.start)).collect();
        let command: Vec<_> = plant.commands.iter().map(|_| draw.between(-1.0, 1.0)).collect();
        let reference: Vec<_> = plant.references.iter().map(|own| draw.within(own.range)).collect();

        let problem = ProblemFile::from_text("problem.toml", problem_file::text(&plant)).problem().unwrap();
        let given = plant.references.iter().zip(&reference).filter(|(own, _)| own.varies());
        let point = problem.point(
            &Vec::from_iter(plant.states.iter().zip(&state).map(|(own, &value)| own.unit.outward(value))),
            &Vec::from_iter(plant.commands.iter().zip(&command).map(|(own, &value)| own.unit.outward(value))),
            &Vec::from_iter(given.map(|(own, &value)| own.unit.outward(value))),
        );
        let next = Sampled::new(&problem).unwrap().step.evaluate(&point);

        (0..8).for_each(|_| plant.integrate(&mut state, &command, &reference, plant.dt / 8.0));
        for ((own, expected), next) in plant.states.iter().zip(state).zip(next) {
            // costate picks the cheapest integrator that is accurate enough; a wrong term would show as 0.01 or more.
            assert!((own.unit.inward(next) - expected).abs() < 1e-3, "{number}: `{}`", own.name);
        }
    }
}

/// `y″ = u`, sampled once in a unit of time, with starts and goals within ±0.1.
fn mass(limit: f64) -> Plant {
    let states = vec![
        State::new("y", 0.1, limit, vec![linear(1.0, Signal::State(1))], vec![linear(1.0, Signal::Reference(0))]),
        State::new("v", 0.01, UNLIMITED.high, vec![linear(1.0, Signal::Command(0))], vec![]),
    ];
    Plant::new(1.0, 60.0, states, vec![Command::new(0, vec![])], vec![Reference::new("goal", -0.1, 0.1)])
}

/// Simulates a controller that clips `law`, a C expression in `y`, `v`, `goal` and the run's `first` goal.
fn planted(plant: &Plant, law: &str) -> Option<Finding> {
    let header = "#define CONTROLLER_STATES 2\n#define CONTROLLER_REFERENCES 1\n#define CONTROLLER_CONTROLS 1
        typedef struct { float begun, first; } controller_memory;
        void controller_init(controller_memory *memory);
        void controller_step(controller_memory *memory, const float *state, const float *reference, float *control);";
    let source = format!(
        "#include <math.h>\n#include \"controller.h\"
        void controller_init(controller_memory *memory) {{ memory->begun = 0; }}
        void controller_step(controller_memory *memory, const float *state, const float *reference, float *control) {{
            if (!memory->begun) *memory = (controller_memory){{1, *reference}};
            float y = state[0], v = state[1], goal = *reference, first = memory->first, u = {law};
            *control = u > 1 ? 1 : u < -1 ? -1 : u;
        }}"
    );
    simulate(plant, &[File::new("controller.h", header), File::new("controller.c", source)], 0).unwrap()
}

#[test]
fn the_simulation_passes_a_good_controller() {
    let finding = planted(&mass(0.13), "0.15*(goal - y) - 0.7*v");
    assert!(finding.is_none(), "{finding:?}");
}

#[test]
fn the_simulation_catches_each_kind_of_bad_controller() {
    for (limit, law, failure, circumstances) in [
        (0.13, "0.25*(goal - y) - 0.4*v", "past its limit", "held"),
        (UNLIMITED.high, "0.15*(goal + 0.005 - y) - 0.7*v", "from its goal", "held"),
        (UNLIMITED.high, "0.15*(first - y) - 0.7*v", "from its goal", "from rest"),
        (UNLIMITED.high, "y - goal", "runs away", "held"),
        (UNLIMITED.high, "NAN", "`u1` is NaN", "held"),
        // This loop is stable while the gain on the speed is below two.
        (UNLIMITED.high, "0.3*(goal - y) - 2.1*v", "keeps swinging", "held"),
        (UNLIMITED.high, "0.3*(goal - y) - 1.85*v", "keeps swinging", "gains of [1.15];"),
        // The deadbeat law has a gain margin of 4/3, and a spectral radius of 1.2 when half a sample late.
        (UNLIMITED.high, "goal - y - 1.5*v", "", "half a sample more delay"),
    ] {
        let finding = planted(&mass(limit), law).unwrap_or_else(|| panic!("`{law}` passed"));
        assert!(finding.failure.to_string().contains(failure), "`{law}`: {finding}");
        assert!(finding.circumstances.contains(circumstances), "`{law}`: {finding}");
    }
}

#[test]
fn a_limit_that_is_broken_only_between_samples_is_seen() {
    // y = t/2 − t²/2 is zero at both samples, and 1/8 half-way.
    let (start, targets) = (vec![0.0, 0.5], vec![(0, vec![0.0])]);
    let (plant, scenario) = (mass(0.11), Scenario { story: String::new(), start, targets, noisy: false, error: None });
    let mut run = Run::new(&plant, &scenario);
    run.advance(&[-1.0], &mut Draw::new(0, 0));
    let Some(Failure::LeavesLimits { value, .. }) = run.mishap() else { panic!("{:?}", run.mishap()) };
    assert!((value - 0.125).abs() < 1e-12, "{value}");
}
