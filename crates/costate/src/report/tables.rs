//! The details of a verdict, in full.

use costate_plants::Interval;
use costate_verify::{Named, factors, percent, range, short};

use super::Report;
use super::page::Page;

pub(super) fn add(page: &mut Page, &Report { design, verdict, .. }: &Report<'_>) {
    if !verdict.failures.is_empty() {
        let rows = verdict.failures.iter().map(|failure| [failure.describe(), failure.fault.to_string()]);
        page.heading("Starts that fail").table(&["From", "What happens"], rows);
    }
    if !verdict.recoverable.is_empty() {
        let rows = verdict.recoverable.iter().map(|Named { name, value }| [format!("`{name}`"), range(*value)]);
        page.heading("A start range that passes").table(&["State", "Narrowed to"], rows);
    }
    if !verdict.tracking.is_empty() {
        let rows = verdict.tracking.iter().map(|Named { name, value }| {
            [format!("`{name}`"), short(value.error), value.lqr_error.map(short).unwrap_or_default()]
        });
        page.heading("Tracking error");
        page.text("The root mean square, over the last quarter of the worst run, of each state's distance from where the cost wants it.");
        page.table(&["State", "Controller", "Clipped LQR"], rows);
    }
    if let Some(margins) = &verdict.margins {
        let beyond = if margins.delay_is_longest { "above " } else { "" };
        let general = [
            ["Gain".to_owned(), factors(margins.gain)],
            ["Further delay".to_owned(), format!("{beyond}{} × `dt` = {}", margins.delay_steps, short(margins.delay))],
            ["Further sensor noise".to_owned(), format!("{} of each input's scale", percent(margins.sensor_noise))],
        ];
        let parameters = margins.parameters.iter().map(|Named { name, value }| {
            let own = design.problem().parameters.iter().find(|it| it.name == *name).map_or(1.0, |it| it.value);
            let [a, b] = [value.low * own, value.high * own];
            [
                format!("`{name}` = {}", short(own)),
                format!("{}: {}", factors(*value), range(Interval::new(a.min(b), a.max(b)))),
            ]
        });
        page.heading("Margins").text(&format!(
            "The largest changes tried, one at a time, under which {} fresh starts still keep their limits and settle, \
             perhaps with an offset. Sensor noise may raise the cost by a tenth, and shake a command by 2.5 % of its range.",
            margins.starts
        ));
        page.table(&["Change", "Withstood"], general.into_iter().chain(parameters));
    }
    if !verdict.states.is_empty() {
        let rows = verdict.states.iter().map(|Named { name, value }| [format!("`{name}`"), range(*value)]);
        page.heading("States").table(&["State", "Reached in the runs that settle"], rows);
    }
    if !verdict.limits.is_empty() {
        let rows = verdict.limits.iter().map(|it| [it.name.clone(), range(it.limits), range(it.reached)]);
        page.heading("Limits").table(&["Of", "Allowed", "Reached in the runs that settle"], rows);
    }
}
