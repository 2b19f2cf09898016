//! What the chapter says of Narendra's plant. The critic is the generic one unless a row says otherwise.

use std::path::Path;

use anyhow::Result;
use costate_autodiff::{Number, random};
use costate_plants::chapter::Narendra;
use costate_plants::learned::{LearnedModel, Training, Transitions};
use costate_strategies::online::Schedule;
use costate_strategies::online::model::{Learned, Model, Simulator, Utility};

use super::delayed::{Delayed, Form};
use super::study::{Errors, PLANT, Signal, Study, TEST_STEPS, TRAINING_STEPS, Tracker, plan, rms};
use crate::dhp::table::{Row, Verdict, list, numbers};
use crate::dhp::trials::{Sample, count, falling};
use crate::figure::{Mark, Panel, save, short};

/// The bounds on the median errors when adapting to the constant, on the sines after that, and adapting to noise.
const ADAPTED: [f64; 3] = [0.05, 0.28, 0.15];

fn tracks(sines: &Errors) -> bool {
    sines.all().median() <= 0.30 && sines.failed() <= 12
}

fn outcome(sines: &Errors) -> String {
    format!("{}, {} failed", sines.all(), sines.failed())
}

/// The errors that [`ADAPTED`] bounds.
fn adapted<T: Tracker>(study: &Study<T>) -> Result<[Sample; 3]> {
    let (constant, after) = study.adapting(Signal::Constant)?;
    Ok([constant, after.frozen(Signal::Sines)?.all(), study.adapting(Signal::Noise)?.0])
}

pub fn critics(_: &Path) -> Result<Vec<Row>> {
    let generic = Study::generic(&PLANT, Schedule::Classical, TRAINING_STEPS)?.frozen(Signal::Sines)?;
    let delayed = |form| Study::trained(TRAINING_STEPS, |first| Delayed::new(form, first));
    let (aligned, literal) = (delayed(Form::Aligned)?.frozen(Signal::Sines)?, delayed(Form::Literal)?);
    let as_printed = literal.frozen(Signal::Sines)?;
    let others = [
        literal.frozen(Signal::Constant)?.all(),
        literal.frozen(Signal::Noise)?.all(),
        literal.adapting(Signal::Noise)?.0,
    ];
    Ok(vec![
        Row {
            name: "N1",
            chapter: "Fig 17: an RMS error of 0.25 on the sines",
            ours: format!("generic critic: {}. Aligned: {}", outcome(&generic), outcome(&aligned)),
            verdict: Verdict::of(&[tracks(&generic), tracks(&aligned)]),
            criteria: vec![("generic ≤ 0.30, with ≤ 12 failed", tracks(&generic)), ("aligned too", tracks(&aligned))],
        },
        Row {
            name: "N2",
            chapter: "That error comes from a critic that sees x₂(t+1), as printed",
            ours: format!(
                "literal critic: {}. Constant, noise, and noise adapting: {}",
                outcome(&as_printed),
                numbers(others.iter().map(Sample::median))
            ),
            verdict: Verdict::of(&[as_printed.all().median() <= aligned.all().median()]),
            criteria: Vec::new(),
        },
    ])
}

pub fn tracking(out: &Path) -> Result<Vec<Row>> {
    let study = Study::generic(&PLANT, Schedule::Classical, TRAINING_STEPS)?;
    let (constant, noise) = (study.frozen(Signal::Constant)?.all(), study.frozen(Signal::Noise)?.all());
    let frozen = [constant.median() <= 0.27, noise.median() <= 0.25];
    let adapted = adapted(&study)?;
    let met = [0, 1, 2].map(|index| adapted[index].median() <= ADAPTED[index]);

    let (long, mut refined, mut hasty) = (plan(150_000, true), study.clone(), study.clone());
    refined.0.iter_mut().for_each(|learner| learner.set_rates(0.001, 0.001));
    let course = refined.run(Signal::Sines, &long, 1500)?;
    hasty.run(Signal::Sines, &long, 150_000)?;
    let steady = count(&course.0, |trial| falling(&trial.chunks(10).map(rms).collect::<Vec<_>>()));
    let (after, hasty) = (refined.frozen(Signal::Sines)?.all(), hasty.frozen(Signal::Sines)?.all());

    let (trial, short_test) = (study.frozen(Signal::Sines)?.median_trial(), plan(100, false));
    let figure = |number: usize, caption: &str, panels: &[Panel]| {
        save(&out.join(format!("dhp-{number}.svg")), &format!("Fig {number}. {caption}"), 2, panels)
    };
    figure(17, "The sines: the median trial", &study.panels("", trial, Signal::Sines, &short_test)?)?;
    let [first, second] = study.panels("(a) ", trial, Signal::Constant, &short_test)?;
    let [third, fourth] = study.panels("(b) ", trial, Signal::Noise, &short_test)?;
    figure(18, "A constant (a) and noise (b), with learning off", &[first, second, third, fourth])?;
    figure(19, "The constant, with learning on", &study.panels("", trial, Signal::Constant, &plan(TEST_STEPS, true))?)?;
    figure(20, "The error while adapting to the sines", &learning_curves(&course, trial))?;
    figure(21, "The sines after 150,000 steps of adapting", &refined.panels("", trial, Signal::Sines, &short_test)?)?;

    Ok(vec![
        Row {
            name: "N3",
            chapter: "Fig 18: 0.24 on a constant, and 0.25 on noise",
            ours: format!("{constant}; {noise}"),
            verdict: Verdict::of(&frozen),
            criteria: vec![("constant ≤ 0.27", frozen[0]), ("noise ≤ 0.25", frozen[1])],
        },
        Row {
            name: "N4",
            chapter: "Fig 19: adapting takes the constant to 0.05 within 100 steps, and the sines are no worse after",
            ours: format!("{}; sines after it {}", adapted[0], adapted[1]),
            verdict: Verdict::of(&met[..2]),
            criteria: vec![("≤ 0.05", met[0]), ("sines ≤ 0.28", met[1])],
        },
        Row {
            name: "N5",
            chapter: "Adapting takes noise to 0.13",
            ours: adapted[2].to_string(),
            verdict: Verdict::of(&met[2..]),
            criteria: vec![("≤ 0.15", met[2])],
        },
        Row {
            name: "N6",
            chapter: "Figs 20, 21: 150,000 steps on the sines at rates of 0.001 steadily take 0.25 to 0.18; \
                      the usual rates gain little",
            ours: format!("{after}; each tenth beats the last in {steady} trials. Usual rates: {hasty}"),
            verdict: Verdict::of(&[after.median() <= 0.18, steady > 50, hasty.median() > after.median()]),
            criteria: vec![("≤ 0.18", after.median() <= 0.18)],
        },
    ])
}

fn learning_curves(course: &Errors, trial: usize) -> [Panel; 2] {
    let over_time = |error: &dyn Fn(usize) -> f64| -> Vec<_> {
        (0..course.0[0].len()).map(|block| (1.5 * (block + 1) as f64, error(block))).collect()
    };
    let percentile = |percent| {
        over_time(&|block| Sample::of(course.0.iter().map(|trial| rms(&trial[block..=block]))).percentile(percent))
    };
    let axes = |title: &str| Panel::new(title, "thousands of steps", "RMS error");
    [
        axes(&format!("trial {trial}")).with(Mark::Line, "", over_time(&|block| rms(&course.0[trial][block..=block]))),
        (axes("100 trials").with(Mark::Line, "median", percentile(50)))
            .with(Mark::Dashes, "10th percentile", percentile(10))
            .with(Mark::Dashes, "90th percentile", percentile(90)),
    ]
}

pub fn strategies(_: &Path) -> Result<Vec<Row>> {
    let sines = |schedule, steps| Study::generic(&PLANT, schedule, steps)?.frozen(Signal::Sines);
    let [classical, flip_flop, a, b, _] = Schedule::all(Schedule::EPOCH);
    let (a, b) = (sines(a, TRAINING_STEPS)?, sines(b, TRAINING_STEPS)?);
    let (slow, doubled) = (sines(flip_flop, TRAINING_STEPS)?.all(), sines(flip_flop, 2 * TRAINING_STEPS)?.all());
    let halved = sines(classical, TRAINING_STEPS / 2)?.all();
    let (shadows, slower) = (tracks(&a) && tracks(&b), slow.median() >= 0.32);

    let by_epoch = |schedule: fn(_) -> Schedule, epochs: &[u64]| -> Result<String> {
        let each = |&epoch: &u64| {
            let errors = sines(schedule(epoch.try_into()?), TRAINING_STEPS)?;
            let median =
                if errors.failed() < 50 { format!(" ({})", short(errors.all().median())) } else { String::new() };
            Ok(format!("{} at {epoch}{median}", errors.failed()))
        };
        Ok(list(epochs.iter().map(each).collect::<Result<Vec<_>>>()?, ", "))
    };
    Ok(vec![
        Row {
            name: "N7",
            chapter: "Shadow Critic is as good, and Flip/Flop takes at least twice as long",
            ours: format!(
                "a: {}. b: {}. Flip/Flop: {slow}, and {} after 40,000 steps. Classical after 10,000: {}",
                outcome(&a),
                outcome(&b),
                short(doubled.median()),
                short(halved.median())
            ),
            verdict: Verdict::of(&[shadows, slower]),
            criteria: vec![
                ("a and b pass N1", shadows),
                ("Flip/Flop ≥ 0.32", slower),
                ("and then ≤ 0.32", doubled.median() <= 0.32),
            ],
        },
        Row {
            name: "N8",
            chapter: "Other epochs are not given, and Shadow Controller is only sketched",
            ours: format!(
                "trials failed, by epoch (and the median error). Shadow Controller: {}. Flip/Flop: {}. Shadow Critic a: {}",
                by_epoch(Schedule::ShadowController, &[2, 5, 10])?,
                by_epoch(Schedule::FlipFlop, &[1, 2, 50])?,
                by_epoch(Schedule::ShadowCriticA, &[50])?
            ),
            verdict: Verdict::NoClaim,
            criteria: vec![(
                "Shadow Controller is not the default",
                !matches!(Schedule::default(), Schedule::ShadowController(_)),
            )],
        },
    ])
}

/// A 5-20-3 network fitted to random steps within the ranges of the states and controls.
fn fitted(samples: usize) -> Result<LearnedModel> {
    let (mut steps, mut rng, mut next) = (Transitions::new(3, 2), random::stream(0, 0), [0.0; 3]);
    let [first, second, third] = Narendra::RANGES;
    for _ in 0..samples {
        let point = [first, second, third, 1.0, 1.0, 0.0, 0.0].map(|range| random::uniform(&mut rng, -range, range));
        { PLANT }.step(&point, &mut next);
        steps.push(&point[..3], &point[3..5], &next);
    }
    Ok(LearnedModel::fit(&steps, &Training { hidden: vec![20], ..Training::default() })?)
}

pub fn learned_models(_: &Path) -> Result<Vec<Row>> {
    let utility = Utility::trace(Model::<f64>::sizes(&PLANT), |step| {
        let [first, second] = Narendra::misses(step.next_state(), step.reference());
        first.square() + second.square()
    });
    let study = Study::generic(&Learned::new(&fitted(200_000)?, &utility, 0.0)?, Schedule::Classical, TRAINING_STEPS)?;
    let (sines, adapted) = (study.frozen(Signal::Sines)?, adapted(&study)?.map(|sample| sample.median()));
    Ok(vec![Row {
        name: "N9",
        chapter: "Jacobians from a learned model are described, but not tried",
        ours: format!(
            "a 5-20-3 network fitted to 200,000 random steps: sines {}; the errors of N4 and N5: {}",
            outcome(&sines),
            numbers(adapted)
        ),
        verdict: Verdict::NoClaim,
        criteria: vec![
            ("N1 passes", tracks(&sines)),
            ("N4 and N5 pass", adapted.iter().zip(ADAPTED).all(|(&error, bound)| error <= bound)),
        ],
    }])
}
