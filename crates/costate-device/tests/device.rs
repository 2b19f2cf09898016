//! Shorter tapes and integer forms, against the tapes that they came from.

use std::f64::consts::TAU;
use std::sync::Arc;

use costate_autodiff::{Activation, Lanes, Layer, Number, Pack, Tape, Var, random};
use costate_controllers::{Cell, Controller, Port};
use costate_device::{Experience, Precision, Unfixable, fixed, simplified};
use costate_fixed::{Fixed, IntegerTape, Operation};
use costate_plants::Interval;

/// Sums, scalings, layers and curves, each of earlier values.
fn random_tape(seed: u64) -> Tape {
    let rng = &mut random::stream(seed, 0);
    Tape::trace(4, |graph, inputs| {
        let mut values = [inputs, &[graph.constant(0.7)]].concat();
        for _ in 0..60 {
            let mut pick = || values[values.len() - 1 - random::uniform(rng, 0.0, values.len().min(9) as f64) as usize];
            let (x, y, factor) = (pick(), pick(), random::uniform(rng, -1.2, 1.2));
            let weight = |row, column| factor + 0.3 * row as f64 - 0.5 * column as f64;
            let layer = Arc::new(Layer::from_fn((2, 3), Activation::Squash, weight, |_| 0.1));
            values.push(match random::uniform(rng, 0.0, 9.0) as usize {
                0 => x + y,
                1 => x - y,
                2 => x * factor,
                3 => x + factor,
                4 => x.sin() * y.tanh(),
                5 => Var::dense(&layer, &[x * factor, y, graph.constant(factor)])[1],
                _ => x * 0.5 + y * factor,
            });
        }
        values.split_off(58)
    })
}

#[test]
fn a_simplified_tape_is_the_same_function_and_is_shorter() {
    let (rng, mut lengths) = (&mut random::stream(0, 1), [0, 0]);
    for tape in (0..300).map(random_tape) {
        let (short, point) = (simplified(&tape), [(); 4].map(|()| random::uniform(rng, -2.0, 2.0)));
        for (found, exact) in short.evaluate(&point).into_iter().zip(tape.evaluate(&point)) {
            assert!((found - exact).abs() < 1e-11 * exact.abs().max(1.0), "{found} for {exact}");
        }
        lengths = [lengths[0] + short.nodes().len(), lengths[1] + tape.nodes().len()];
    }
    assert!(lengths[0] < lengths[1], "{lengths:?}");
}

#[test]
fn what_is_exactly_zero_stays_so() {
    let tape = simplified(&Tape::trace(2, |_, at| {
        let value = (at[0] * 0.3 + at[1] * 0.7) * 1.1 + 0.1;
        vec![(value - value.clamp(at[0].constant(-9.0), at[0].constant(9.0))) * 3.0, (at[0] - 0.123) * 7.7]
    }));
    assert_eq!(tape.evaluate(&[0.123, 1.9]), [0.0, 0.0]);
}

fn controller(step: Tape, cells: usize, limit: f64) -> Controller {
    let ports = |count, end: f64| vec![Port { name: "x".into(), range: Interval::new(-end, end) }; count];
    Controller {
        dt: 1.0,
        measurements: ports(step.inputs() - cells, 2.0),
        references: Vec::new(),
        controls: ports(step.outputs().len() - cells, limit),
        memory: vec![Cell::new("sum"); cells],
        step,
        randomised: None,
        standby: None,
        actuation: Default::default(),
        fixed: None,
    }
}

/// The controller with an integer form, for inputs and cells of up to two.
fn in_integers(controller: &Controller, period: Option<f64>, precision: Precision) -> Result<Controller, Unfixable> {
    let rng = &mut random::stream(0, 2);
    let mut sample =
        || (0..controller.step.inputs()).map(|_| Lanes::from_fn(|_| random::uniform(rng, -2.0, 2.0))).collect();
    let experience = Experience {
        samples: (0..64).map(|_| sample()).collect(),
        periods: vec![period; controller.measurements.len()],
    };
    Ok(Controller { fixed: Some(fixed(controller, &experience, precision)?), ..controller.clone() })
}

fn every_operation() -> Controller {
    let array: Arc<[f64]> = [0.5, -1.25, 3.0].into();
    let step = Tape::trace(2, |graph, at| {
        let (x, y, zero) = (at[0], at[1], graph.constant(0.0));
        let layer =
            Arc::new(Layer::from_fn((2, 2), Activation::Squash, |i, j| 1.3 * i as f64 - 0.9 * j as f64, |_| 0.2));
        let positive = x.square() + y.abs() * 0.3 + 0.4;
        let mut results = vec![(x * 0.37 + 300.0) * (y * 1e-3 + 1.0) - 300.0, x * y, x / positive, y / (x - 9.0)];
        results.extend([(x * 3.0).sin(), y.cos(), x.tanh(), (x * 0.7).exp(), y.atan(), (y * 2.0).squash()]);
        results.extend([
            positive.sqrt(),
            positive.ln(),
            positive.powf(graph.constant(0.7)),
            x.min(y),
            x.max(zero + 0.3),
        ]);
        results.extend([x.if_less(y, x * 2.0, zero - 1.0), (x + 1.0).look_up(&array), (y * 3.0).wrap(), x.floor()]);
        results.extend([
            x / ((y * 300.0).square() + 1.0),
            x.finite_or(y),
            (x + y).if_less(zero, zero + 1.0, zero + 2.0),
        ]);
        results.extend(Var::dense(&layer, at));
        results
    });
    controller(step, 0, 8.0)
}

#[test]
fn integers_follow_every_operation() {
    let (exact, rng) = (every_operation(), &mut random::stream(0, 3));
    // Sixteen bits of a range three times as wide as that in use, times slopes of up to about five.
    for (precision, tolerance) in [(Precision::Coarse, 6e-3), (Precision::Fine, 1.5e-3)] {
        let mut running = in_integers(&exact, None, precision).unwrap().start();
        let mut misses = vec![0; exact.controls.len()];
        for _ in 0..2_000 {
            let point = [(); 2].map(|()| random::uniform(rng, -2.0, 2.0));
            for ((found, exact), misses) in
                running.step(&point, &[]).into_iter().zip(exact.step.evaluate(&point)).zip(&mut misses)
            {
                *misses += usize::from((found - exact).abs() > tolerance);
            }
        }
        // A point may fall on the other side of a jump.
        assert!(misses.iter().all(|&count| count <= 2), "{precision:?}: {misses:?}");
        assert_eq!(running.step(&[f64::NAN, -1.5], &[])[20..22], [-1.5, 2.0]);
        assert_eq!(running.bad_inputs(0).readings, 1);
    }
}

#[test]
fn a_quotient_keeps_a_narrow_peak_unless_a_clamp_hides_it() {
    let step = Tape::trace(1, |graph, at| {
        let (bell, pole) = ((at[0] * 6.0).powi(4) + 1.0, at[0].square() + 1e-9);
        vec![(at[0] * 9.0).squash() / bell, (graph.constant(0.1) / pole).min(graph.constant(1.0))]
    });
    let exact = controller(step, 0, 8.0);
    let mut running = in_integers(&exact, None, Precision::Coarse).unwrap().start();
    for x in (-200..=200).map(|step| 0.01 * f64::from(step)) {
        for (found, exact) in running.step(&[x], &[]).into_iter().zip(exact.step.evaluate(&[x])) {
            assert!((found - exact).abs() < 3e-3, "{found} for {exact} at {x}");
        }
    }
}

#[test]
fn a_tiny_guard_in_a_divisor_does_not_bound_the_rest_of_it() {
    let exact = controller(Tape::trace(1, |_, at| vec![at[0] / ((at[0] * 0.1 + 0.9).square() + 1e-12)]), 0, 8.0);
    let found = in_integers(&exact, None, Precision::Coarse).unwrap().start().step(&[1.0], &[])[0];
    assert!((found - 1.0).abs() < 3e-3, "{found}");
}

#[test]
fn a_sum_in_memory_neither_sticks_nor_drifts() {
    let exact = controller(Tape::trace(2, |_, at| vec![at[1], at[1] * 0.9999 + at[0] * 1e-3]), 1, 8.0);
    let (mut running, mut sum) = (in_integers(&exact, None, Precision::Coarse).unwrap().start(), 0.0);
    for _ in 0..3_000 {
        assert!((running.step(&[0.02], &[])[0] - sum).abs() < 0.02 * sum + 1e-6, "at {sum}");
        sum = 0.9999 * sum + 2e-5;
    }
}

#[test]
fn an_angle_may_make_any_number_of_turns() {
    let exact = controller(Tape::trace(1, |_, at| vec![at[0].wrap() * 0.5]), 0, 2.0);
    let Fixed { step, tables, cells, controls, .. } =
        in_integers(&exact, Some(TAU), Precision::Coarse).unwrap().fixed.unwrap();
    for count in [100_000, 100_000 + (7 << 20), 100_000 + i32::MIN, -300_000] {
        let command = step.evaluate(&[&[count][..], &vec![0; cells.len()]].concat(), &tables)[0];
        let wanted = (f64::from(count) * TAU / f64::from(1 << 20)).wrap() * 0.5;
        assert!((f64::from(controls[0].value(command)) - wanted).abs() < 2e-4, "{count}");
    }
}

/// Every value on a tape, in arithmetic that cannot overflow.
fn unbounded(tape: &IntegerTape, inputs: &[i32], tables: &[Vec<i32>]) -> Vec<i128> {
    let mut values: Vec<i128> = Vec::new();
    for operation in &tape.operations {
        let x: Vec<_> = operation.operands().into_iter().map(|it| values[it as usize]).collect();
        let entry = |table: u32, at: i128| i128::from(tables[table as usize][usize::try_from(at).unwrap()]);
        values.push(match *operation {
            Operation::Input(input) => inputs[input as usize].into(),
            Operation::Sum { constant, ref terms } => {
                x.iter().zip(terms).fold(constant.into(), |sum: i128, (x, term)| sum + x * i128::from(term.1))
            }
            Operation::Product(_) => x[0] * x[1],
            Operation::Ratio(_, bits) => (x[0] * (1 << bits) / x[1]).min(1 << bits),
            Operation::Root(_) => x[0].isqrt(),
            Operation::Abs(_) => x[0].abs(),
            Operation::Shift(_, bits) => x[0].div_euclid(1 << bits),
            Operation::LowBits(_, bits) => x[0].rem_euclid(1 << bits),
            Operation::Min(_) => x[0].min(x[1]),
            Operation::Max(_) => x[0].max(x[1]),
            Operation::IfLess(_) => x[if x[0] < x[1] { 2 } else { 3 }],
            Operation::Entry { table, .. } => entry(table, x[0]),
            Operation::Interpolate { table, .. } => {
                entry(table, x[0] / 256) * (256 - x[0] % 256) + entry(table, x[0] / 256 + 1) * (x[0] % 256)
            }
        });
    }
    values
}

#[test]
fn no_input_takes_a_value_beyond_its_bounds() {
    let rng = &mut random::stream(0, 4);
    for exact in (0..40).map(|seed| controller(random_tape(seed), 2, 5.0)).chain([every_operation()]) {
        let fixed = in_integers(&exact, None, Precision::Fine).unwrap().fixed.unwrap();
        let ([bounds, _], mut memory) = (fixed.bounds().unwrap(), vec![0; fixed.cells.len()]);
        for _ in 0..300 {
            let mut inputs: Vec<_> =
                (0..2).map(|_| (random::normal(rng) * random::uniform(rng, 0.0, 36.0).exp2()) as i32).collect();
            inputs.extend(&memory);
            let values = unbounded(&fixed.step, &inputs, &fixed.tables);
            assert!(values.iter().zip(&bounds).all(|(value, it)| (it.low.into()..=it.high.into()).contains(value)));
            let results: Vec<_> = fixed.step.results.iter().map(|&it| values[it as usize] as i32).collect();
            assert_eq!(results, fixed.step.evaluate(&inputs, &fixed.tables));
            memory = results[fixed.controls.len()..].to_vec();
        }
    }
}

#[test]
fn a_form_that_could_overflow_is_not_valid() {
    let mut controller = in_integers(&every_operation(), None, Precision::Coarse).unwrap();
    assert!(controller.validate().is_ok());
    controller.fixed.as_mut().unwrap().step.operations.push(Operation::Sum { constant: 1, terms: vec![(0, 1)] });
    assert!(controller.validate().is_err());
}

#[test]
fn a_power_that_varies_is_refused_by_name() {
    let exact = controller(Tape::trace(2, |_, at| vec![at[0].abs().powf(at[1])]), 0, 1.0);
    assert!(
        in_integers(&exact, None, Precision::Fine).unwrap_err().to_string().contains("a power whose exponent varies")
    );
}
