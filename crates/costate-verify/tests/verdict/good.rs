//! Sound controllers on awkward plants, each of which must pass.

use costate_autodiff::Number;
use costate_controllers::observer::attach;
use costate_verify::{Settings, check};

use crate::{LAG, MASS, design, judge, passes, planted};

fn lqr_passes(text: &str) -> costate_verify::Verdict {
    let design = design(text);
    passes(&design, &attach(&design, design.linear()).unwrap())
}

#[test]
fn with_delay_and_rate() {
    let verdict = lqr_passes(&MASS.replace("[-5, 5]", "[-5, 5], delay = 4, rate = 10"));
    assert!((verdict.limits[1].reached.high - 10.0).abs() < 1e-4, "{verdict}");
}

#[test]
fn with_noise_larger_than_the_start_range() {
    let design =
        design(&format!("{MASS}[noise]\nx = '2'\nv = '0.2'").replace("limits = [-5, 5]", "").replace("100", "30"));
    for seed in 0..8 {
        let verdict = check(&design, &design.linear(), &Settings { seed, ..Settings::default() }).unwrap();
        assert!(verdict.passed(), "{:?}", verdict.causes());
    }
}

#[test]
fn with_a_free_state_that_a_noisy_sensor_reads() {
    let text =
        MASS.replace("x^2 + v^2", "(v - 1)^2").replace("x = { start = [-1, 1]", "x = { start = [-1, 1], free = true");
    let verdict = lqr_passes(&format!("{text}[measurements]\nencoder = {{ value = 'x', noise = 0.01 }}"));
    assert!(verdict.stability.spectral_radius < 0.99, "the shared drift of `x` and its estimate does not count");
}

#[test]
fn at_the_limit_of_single_precision() {
    let text = LAG.replace("[-1, 1]", "[99999.8, 100000.2]").replace("x^2", "(x - 100000.003)^2");
    lqr_passes(&text.replace("a*x + u", "x + u"));
}

#[test]
fn so_slow_that_it_only_just_settles_in_four_horizons() {
    let design = design(LAG);
    // 0.98²⁴⁰ = 0.0078, and 0.982²⁴⁰ = 0.0128.
    let settles = |gain: f64| judge(&design, &planted(&design, 0, |z| vec![z[0] * gain])).failures.is_empty();
    assert!(settles(0.08) && !settles(0.082));
}

#[test]
fn resting_on_a_limit() {
    let text = MASS.replace("x^2", "(x - 2)^2").replace("v = \"u\"", "v = \"u - x - v\"");
    lqr_passes(&text.replace("[-5, 5]", "[-0.5, 0.5]"));
}

#[test]
fn with_learnt_cells_and_counters() {
    let design = design(LAG);
    let mut controller = planted(&design, 2, |z| vec![z[0] * -0.5 + z[1] + z[2] * 1e-9, z[1] - z[0] * 0.1, z[2] + 1.0]);
    controller.memory[0].learnt = true;
    assert!((passes(&design, &controller).stability.spectral_radius - 0.4).abs() < 1e-9);
}

#[test]
fn an_angle_that_hangs_exactly_on_the_watershed_is_nudged() {
    let text = LAG.replace("[-1, 1]", "[0, 'pi'], angle = true").replace("a*x", "x").replace("x^2", "wrap(x)^2");
    let design = design(&text);
    // At π it does nothing, and a little way off it comes home.
    let controller = planted(&design, 0, |z| {
        vec![z[0].cos().if_less(z[0].constant(-0.999_999), z[0].constant(0.0), z[0].sin() * -0.5)]
    });
    assert!(passes(&design, &controller).starts.nudged > 0);
}

#[test]
fn over_a_range_of_loads_with_and_without_offset() {
    let text =
        LAG.replace("a = 0.9", "a = 0.9\nload = { value = 0, range = [-0.1, 0.1] }").replace("+ u\"", "+ u + load\"");
    assert!(lqr_passes(&text).offsets[0].value.abs() > 0.1);
    assert!(lqr_passes(&format!("offset_free = true\n{text}")).offsets[0].value.abs() < 1e-4);
    let strict = design(&format!("offset_free = true\n{text}"));
    assert!(!judge(&strict, &strict.linear()).passed());
}

#[test]
fn the_verdict_is_the_same_on_any_number_of_threads() {
    let design = design(&format!("{MASS}[noise]\nv = '0.05'"));
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        format!("{:?}", pool.install(|| check(&design, &design.linear(), &Settings::default())))
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn a_free_state_that_shakes_the_others() {
    let text =
        MASS.replace("x^2 + v^2", "(v - 3)^2").replace("x = { start = [-1, 1]", "x = { start = [-1, 1], free = true");
    let design = design(&text.replace("v = \"u\"", "v = \"u + 0.5*sin(4*x)\""));
    let verdict = passes(&design, &planted(&design, 0, |z| vec![(z[1] - 3.0) * -1.0]));
    // The ripple is 0.5 / |12i + 1| in amplitude.
    assert!((verdict.tracking[0].value.error / (0.5 / 290_f64.sqrt()) - 1.0).abs() < 0.1, "{verdict}");
    assert!(!judge(&design, &planted(&design, 0, |z| vec![(z[1] - 3.0).tanh() * 0.1])).passed());
}
