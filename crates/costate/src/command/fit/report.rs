//! What a fit found, as text for the terminal and as a page with plots.

use costate::identify::{Estimation, Fit, FreeRun, Record, Repair, Series, Validation};
use costate::report::chart::{BLUE, Chart, GREY, Mark, ORANGE, span};
use costate::report::page::Page;
use costate::verify::short;

use super::behaviour;
use super::table::Table;

/// A model whose free-run error is above this share of an output's spread has missed much of it.
const POOR: f64 = 0.5;
/// An error of this many spreads has no meaning as a number.
const DIVERGED: f64 = 1e3;
/// The held-back rows that are plotted, and the points that stand for them.
const PLOTTED_ROWS: usize = 20_000;
const POINTS: usize = 600;

pub(super) struct Report {
    headline: String,
    /// What is so, and what is amiss.
    remarks: Vec<String>,
    warnings: Vec<String>,
    /// Shown everywhere, and on the page alone.
    tables: Vec<Table>,
    details: Vec<Table>,
    /// Free runs, and whether their rows were held back; and step responses.
    charts: Vec<Chart>,
    held_back: bool,
    steps: Vec<Chart>,
    repairs: Vec<String>,
}

impl Report {
    fn new(headline: String, outputs: &[String], validation: &Validation, repairs: &[Repair]) -> Self {
        let Validation { runs, model, linear, spreads, held_back, .. } = validation;
        let longest = runs.iter().map(|run| run.len()).max().unwrap_or(0);
        let rows = if *held_back { "held-back rows" } else { "the rows that were fitted" };
        let title = format!("Free-run error on {rows} (root mean square, in runs of up to {longest} rows)");
        let rival =
            linear.as_ref().map_or("best linear".to_owned(), |(structure, _)| format!("best linear: {structure}"));
        let row = |(at, name): (usize, &String)| {
            let linear = linear.as_ref().map_or("none".to_owned(), |(_, run)| short(run.errors[at]));
            vec![name.clone(), short(model.errors[at]), linear, short(spreads[at])]
        };
        let errors = Table::new(
            &title,
            ["output", "this fit", &rival, "spread in the log"],
            outputs.iter().enumerate().map(row),
        );
        let poor = (0..outputs.len()).filter(|&at| model.errors[at] > POOR * spreads[at] || model.errors[at].is_nan());
        let warning = |at: usize| {
            format!(
                "The free run misses much of `{}`: it may be noisy, or driven by something that is not logged.",
                outputs[at]
            )
        };
        Self {
            headline,
            remarks: Vec::new(),
            held_back: *held_back,
            steps: Vec::new(),
            warnings: poor.map(warning).collect(),
            tables: vec![errors],
            details: Vec::new(),
            charts: outputs.iter().enumerate().flat_map(|(at, name)| charts(validation, at, name)).collect(),
            repairs: repairs.iter().map(Repair::to_string).collect(),
        }
    }

    pub fn of_model(fit: &Fit, record: &Record) -> Self {
        let Fit { model, structure, validation, trials, predicted, .. } = fit;
        let headline = format!("Fitted {} rows at a sample time of {}: {structure}.", record.rows(), model.dt);
        let mut report = Self::new(headline, &record.output_names, validation, &record.repairs);
        let errors = &mut report.tables[0];
        errors.header.push("`predict` on the whole log".to_owned());
        for ((row, &error), spread) in errors.rows.iter_mut().zip(predicted).zip(&validation.spreads) {
            row.push(if error < DIVERGED * spread { short(error) } else { "diverges".to_owned() });
        }
        report.tables.extend(behaviour::tables(fit));
        (report.remarks, report.steps) = (behaviour::remarks(fit), behaviour::step_responses(fit));
        let mut objections: Vec<_> = (0..model.inputs.len()).filter_map(|input| model.objection(input)).collect();
        objections.dedup();
        report.warnings.extend(objections.iter().map(|why| format!("This log cannot support a controller: {why}.")));
        let tried = trials.iter().map(|trial| {
            [trial.structure.to_string()].into_iter().chain(trial.errors.iter().map(|&error| short(error))).collect()
        });
        let header = ["model"].into_iter().chain(record.output_names.iter().map(String::as_str));
        report.details.push(Table::new("Models tried, with their errors on the held-back rows", header, tried));
        let outputs = model.outputs.iter().zip(&model.ranges).zip(model.noise.iter().map(|&noise| short(noise)));
        let inputs = model.inputs.iter().zip(&model.ranges[model.plant.states()..]).map(|input| (input, String::new()));
        let rows = outputs
            .chain(inputs)
            .map(|((column, range), noise)| vec![column.name.clone(), short(range.low), short(range.high), noise]);
        report.details.push(Table::new("What the log covers", ["signal", "from", "to", "sensor noise"], rows));
        report
    }

    pub fn of_estimation(Estimation { parameters, method, outputs, validation, repairs }: &Estimation) -> Self {
        let mut report = Self::new(format!("Estimated by {method}."), outputs, validation, repairs);
        let rows = parameters.iter().map(|parameter| {
            let error = Some(parameter.standard_error).filter(|error| error.is_finite());
            let error = error.map_or("not determined".to_owned(), short);
            vec![parameter.name.clone(), short(parameter.first_guess), short(parameter.value), error]
        });
        report.tables.push(Table::new("Parameters", ["name", "was", "estimate", "standard error"], rows));
        for (index, parameter) in parameters.iter().enumerate() {
            let (name, others) = (&parameter.name, &parameter.confused_with);
            if others.is_empty() && parameter.standard_error.is_infinite() {
                report.warnings.push(format!("The log does not determine `{name}`."));
            } else if parameters[index..].iter().any(|later| others.contains(&later.name))
                && parameters[..index].iter().all(|earlier| !others.contains(&earlier.name))
            {
                let others = others.join("`, `");
                let remedy = "fix all but one, or log a more varied run";
                report.warnings.push(format!("The log cannot tell `{name}` apart from `{others}`; {remedy}."));
            }
        }
        report
    }

    pub fn text(&self) -> String {
        let (tables, warnings) = (
            self.tables.iter().map(Table::text),
            self.remarks.iter().chain(&self.warnings).map(|text| format!("{text}\n")),
        );
        [format!("{}\n", self.headline)].into_iter().chain(tables).chain(warnings).collect()
    }

    pub fn html(&self) -> String {
        let mut page = Page::new("Fit report");
        page.banner(self.warnings.is_empty(), &self.headline).list(&[&self.warnings[..], &self.remarks].concat());
        let add = |page: &mut Page, tables: &[Table]| {
            for Table { title, header, rows } in tables {
                page.heading(title).table(&header.iter().map(String::as_str).collect::<Vec<_>>(), rows);
            }
        };
        add(&mut page, &self.tables);
        let seen =
            if self.held_back { "The rows were held back; the result has since been refined on them too." } else { "" };
        page.heading("Free runs")
            .text(&format!("Each starts from the rows before it, and is then given only the inputs. {seen}"));
        page.charts(self.charts.iter().cloned());
        if !self.steps.is_empty() {
            page.heading("Responses to a unit step").text("For small changes about the middle of the log.");
            page.charts(self.steps.iter().cloned());
        }
        add(&mut page, &self.details);
        if !self.repairs.is_empty() {
            page.heading("Repairs to the logs").list(&self.repairs);
        }
        page.finish()
    }
}

/// One output as measured and as simulated, and the errors.
fn charts(Validation { dt, runs, measured, model, linear, .. }: &Validation, output: usize, name: &str) -> [Chart; 2] {
    let rows = runs.last().map_or(0, |run| run.end).min(PLOTTED_ROWS);
    let shown = || (0..rows).step_by(rows.div_ceil(POINTS).max(1));
    let at = |series: &Series, row: usize| series.row(row)[output];
    let values = |series: &Series| shown().map(|row| (row as f64 * dt, at(series, row))).collect::<Vec<_>>();
    let errors = |run: &FreeRun| {
        shown().map(|row| (row as f64 * dt, at(&run.outputs, row) - at(measured, row))).collect::<Vec<_>>()
    };
    let seen = span(shown().map(|row| at(measured, row)));
    let width = seen.end - seen.start;
    let mut both = Chart::new(name, "time", "").viewing(seen.start - width / 4.0..seen.end + width / 4.0);
    let mut error = Chart::new(&format!("Error of {name}"), "time", "").viewing(-width..width);
    both = both.with(Mark::Dots, GREY, "measured", values(measured));
    let rival = linear.iter().map(|(_, run)| (run, ORANGE, "best linear"));
    for (run, colour, label) in rival.chain([(model, BLUE, "this fit")]) {
        both = both.with(Mark::Line, colour, label, values(&run.outputs));
        error = error.with(Mark::Line, colour, label, errors(run));
    }
    [both, error]
}
