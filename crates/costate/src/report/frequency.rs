//! The loop's frequency response at rest.

use costate_judge::LoopResponse;
use costate_verify::{Verdict, short};

use super::chart::{BLUE, Chart, GREY, Mark};
use super::page::Page;

/// The most controls that get charts.
const MOST_CHARTED: usize = 4;
/// Frequencies at which the magnitude is above this are left out, below the first at which it is not.
const LARGEST_MAGNITUDE: f64 = 1e3;

pub(super) fn add(page: &mut Page, verdict: &Verdict) {
    let at_rest = verdict.margins.as_ref().and_then(|margins| margins.at_rest.as_ref());
    let Some(loops) = at_rest.map(|it| &it.loops).filter(|loops| !loops.is_empty()) else { return };
    let bound = |value: f64| if value.is_finite() { short(value) } else { "any".to_owned() };
    let row = |LoopResponse { control, gain, phase, delay, .. }: &LoopResponse| {
        [format!("`{control}`"), format!("{} to {}", short(gain.low), bound(gain.high)), bound(*phase), bound(*delay)]
    };
    page.heading("Frequency response").text(
        "The whole loop, estimator included, linearised at rest for the middle references. It is cut at one actuator \
         at a time, while the others stay closed.",
    );
    page.table(&["Cut at", "Factors on the gain", "Phase margin, degrees", "Delay margin"], loops.iter().map(row));
    page.charts(loops.iter().take(MOST_CHARTED).flat_map(bode));
}

fn bode(LoopResponse { control, points, .. }: &LoopResponse) -> [Chart; 2] {
    let shown = || points.iter().step_by(3).skip_while(|[_, magnitude, _]| *magnitude > LARGEST_MAGNITUDE);
    let chart = |what: &str, unit: &str, critical: f64, value: fn(&[f64; 3]) -> f64| {
        let ends = shown().take(1).chain(shown().last()).map(|point| (point[0].log10(), critical));
        Chart::new(&format!("{what} of the open loop at {control}"), "log10 of radians per unit of time", unit)
            .with(Mark::Dashes, GREY, "", ends)
            .with(Mark::Line, BLUE, "", shown().map(|point| (point[0].log10(), value(point))))
    };
    [
        chart("Magnitude", "dB", 0.0, |point| 20.0 * point[1].log10()),
        chart("Phase", "degrees", -180.0, |point| point[2]),
    ]
}
