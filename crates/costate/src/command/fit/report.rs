//! What a fit found, as text for the terminal and as a page with plots.

use costate::identify::{Estimation, Fit, FreeRun, Record, Repair, Series, Validation};
use costate::report::chart::{BLUE, Chart, GREY, Mark, ORANGE, span};
use costate::report::page::Page;
use costate::verify::short;

/// A model whose free-run error is above this share of an output's spread has missed much of it.
const POOR: f64 = 0.5;
/// The held-back rows that are plotted, and the points that stand for them.
const PLOTTED_ROWS: usize = 20_000;
const POINTS: usize = 600;

struct Table {
    title: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

pub(super) struct Report {
    headline: String,
    warnings: Vec<String>,
    /// Shown everywhere, and on the page alone.
    tables: Vec<Table>,
    details: Vec<Table>,
    charts: Vec<Chart>,
    repairs: Vec<String>,
}

impl Table {
    fn new<'a>(
        title: &str,
        header: impl IntoIterator<Item = &'a str>,
        rows: impl Iterator<Item = Vec<String>>,
    ) -> Self {
        Self { title: title.to_owned(), header: header.into_iter().map(str::to_owned).collect(), rows: rows.collect() }
    }

    fn text(&self) -> String {
        let rows = || [&self.header].into_iter().chain(&self.rows);
        let width = |column: usize| rows().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &Vec<String>| {
            let cells: String = row.iter().enumerate().map(|(at, cell)| format!("  {cell:<0$}", width(at))).collect();
            format!("{}\n", cells.trim_end())
        };
        format!("{}:\n{}", self.title, rows().map(line).collect::<String>())
    }
}

impl Report {
    fn new(headline: String, outputs: &[String], validation: &Validation, repairs: &[Repair]) -> Self {
        let Validation { runs, model, linear, spreads, .. } = validation;
        let longest = runs.iter().map(|run| run.len()).max().unwrap_or(0);
        let title = format!("Free-run error on held-back rows (root mean square, in runs of up to {longest} rows)");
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
            warnings: poor.map(warning).collect(),
            tables: vec![errors],
            details: Vec::new(),
            charts: outputs.iter().enumerate().flat_map(|(at, name)| charts(validation, at, name)).collect(),
            repairs: repairs.iter().map(Repair::to_string).collect(),
        }
    }

    pub fn of_model(Fit { model, structure, validation, trials }: &Fit, record: &Record) -> Self {
        let headline = format!("Fitted {} rows at a sample time of {}: {structure}.", record.rows(), model.dt);
        let mut report = Self::new(headline, &record.output_names, validation, &record.repairs);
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
        let (tables, warnings) =
            (self.tables.iter().map(Table::text), self.warnings.iter().map(|text| format!("{text}\n")));
        [format!("{}\n", self.headline)].into_iter().chain(tables).chain(warnings).collect()
    }

    pub fn html(&self) -> String {
        let mut page = Page::new("Fit report");
        page.banner(self.warnings.is_empty(), &self.headline).list(&self.warnings);
        let add = |page: &mut Page, tables: &[Table]| {
            for Table { title, header, rows } in tables {
                page.heading(title).table(&header.iter().map(String::as_str).collect::<Vec<_>>(), rows);
            }
        };
        add(&mut page, &self.tables);
        page.heading("Free runs on the held-back rows").text(
            "Each run starts from the rows before it, and is then given only the inputs. The result that was written \
             has since been refined on these rows too.",
        );
        page.charts(self.charts.iter().cloned());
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
    let mut both = Chart::new(name, "held-back time", "").viewing(seen.start - width / 4.0..seen.end + width / 4.0);
    let mut error = Chart::new(&format!("Error of {name}"), "held-back time", "").viewing(-width..width);
    both = both.with(Mark::Dots, GREY, "measured", values(measured));
    let rival = linear.iter().map(|(_, run)| (run, ORANGE, "best linear"));
    for (run, colour, label) in rival.chain([(model, BLUE, "this fit")]) {
        both = both.with(Mark::Line, colour, label, values(&run.outputs));
        error = error.with(Mark::Line, colour, label, errors(run));
    }
    [both, error]
}
