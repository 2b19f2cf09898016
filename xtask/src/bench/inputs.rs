//! What is timed: the examples, and made-up problems and logs at two sizes.

use std::fmt::Write;

use anyhow::{Context, Result};
use costate::Example;
use costate_autodiff::random;

/// A problem to train.
pub struct Job {
    pub name: String,
    pub text: String,
    pub adaptive: bool,
}

/// One example of each feature, and then each size at its usual value and at ten times that.
pub fn jobs() -> Result<Vec<Job>> {
    let example = |name: &str| Ok::<_, anyhow::Error>(Example::named(name).context("no such example")?.text.to_owned());
    let job = |name: String, text| Job { name, text, adaptive: false };
    let mut jobs = Vec::new();
    for name in [
        "vanderpol",
        "polecart",
        "birotor",
        "tanks",
        "quadrotor",
        "pendulum",
        "swingup",
        "chain",
        "stiff_motor",
        "kilohertz",
        "late_lift",
        "speed_limit",
        "figure_eight",
        "balancer",
        "wing",
        "uncertain_reactor",
        "noisy_polecart",
    ] {
        jobs.push(job(name.to_owned(), example(name)?));
    }
    jobs.push(Job { name: "polecart, adaptive".to_owned(), text: example("polecart")?, adaptive: true });
    for (masses, horizon, terms) in [(3, 200, 2), (30, 200, 2), (3, 2000, 2), (3, 200, 20), (3, 200, 200)] {
        jobs.push(job(
            format!("{} states, horizon {horizon}, {terms} terms", 2 * masses),
            springs(masses, horizon, terms),
        ));
    }
    Ok(jobs)
}

/// Masses in a row on stiffening springs, each with a weak motor. The first has a ripple of `terms` sines.
fn springs(masses: usize, horizon: usize, terms: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String, between: &str| (1..=masses).map(line).collect::<Vec<_>>().join(between);
    let cost = each(&|k| format!("x{k}^2 + 0.1*v{k}^2 + 0.1*u{k}^2"), " + ");
    let states = each(&|k| format!("x{k} = {{ start = [-1, 1] }}\nv{k} = {{ start = [-1, 1] }}"), "\n");
    let controls = each(&|k| format!("u{k} = {{ limits = [-2, 2] }}"), "\n");
    let ripple: String = (1..=terms).map(|k| format!(" + sin({k}*x1)/{}", k * k * k)).collect();
    let pull = |k: usize| if k == 1 { ripple.clone() } else { format!(" + x{} - x{k}", k - 1) };
    let motion = each(&|k| format!("x{k} = 'v{k}'\nv{k} = 'u{k} - x{k}^3 - 0.1*v{k}{}'", pull(k)), "\n");
    format!(
        "dt = 0.05\nsubsteps = 1\nhorizon = {horizon}\ncost = '{cost}'\n[states]\n{states}\n[controls]\n{controls}\n[derivatives]\n{motion}\n"
    )
}

/// A log of two lags in a row behind a saturating valve, of which the second is measured, with noise.
pub fn log(rows: usize) -> Result<String> {
    let (mut text, mut rng) = ("time,valve,level\n".to_owned(), random::stream(0, 0));
    let (mut valve, mut upper, mut lower) = (0.0, 0.0, 0.0);
    for row in 0..rows {
        if row % 20 == 0 {
            valve = random::uniform(&mut rng, -2.0, 2.0);
        }
        writeln!(text, "{row},{valve:.4},{:.4}", lower + 0.005 * random::normal(&mut rng))?;
        (upper, lower) = (0.85 * upper + 0.15 * f64::tanh(valve), 0.9 * lower + 0.1 * upper);
    }
    Ok(text)
}
