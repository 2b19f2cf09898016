//! The papers' figures: panels with captions, legends and bars, all inside one SVG file. A report's charts leave
//! those to their HTML page, and so cannot stand alone.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use costate::report::chart::{BLUE, GREEN, ORANGE, RED, span};
use costate_plants::significant;
use plotters::coord::Shift;
use plotters::prelude::*;

const PANEL_SIZE: (u32, u32) = (420, 270);
const CAPTION_HEIGHT: u32 = 30;
const FONT: &str = "sans-serif";
/// The reports' colours, with two more of Okabe and Ito's.
const COLOURS: [RGBColor; 6] = [BLUE, RED, GREEN, RGBColor(204, 121, 167), ORANGE, RGBColor(86, 180, 233)];

/// How a series is drawn.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Line,
    Dashes,
    Dots,
    /// From zero, beside the bars of the other series. For use with [`Panel::categories`].
    Bars,
}

struct Series {
    mark: Mark,
    label: String,
    points: Vec<(f64, f64)>,
}

/// One pair of axes.
#[derive(Default)]
#[must_use]
pub struct Panel {
    title: String,
    labels: [String; 2],
    categories: Vec<String>,
    logarithmic: bool,
    series: Vec<Series>,
}

impl Panel {
    pub fn new(title: impl Into<String>, across: &str, up: &str) -> Self {
        Self { title: title.into(), labels: [across.into(), up.into()], ..Self::default() }
    }

    /// Adds a series, without its points that are not finite. One with an empty label stays out of the legend.
    pub fn with(mut self, mark: Mark, label: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = points.into_iter().map(|(x, y)| (x, if self.logarithmic { y.log10() } else { y }));
        let points = points.filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        self.series.push(Series { mark, label: label.into(), points });
        self
    }

    /// Names the positions 0, 1, 2... across.
    pub fn categories(self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { categories: names.into_iter().map(|name| name.to_string()).collect(), ..self }
    }

    /// Makes the upright axis logarithmic. Call it before adding series.
    pub fn logarithmic(self) -> Self {
        Self { logarithmic: true, ..self }
    }

    fn ranges(&self) -> (Range<f64>, Range<f64>) {
        let points = || self.series.iter().flat_map(|series| &series.points);
        let base = self.series.iter().any(|series| series.mark == Mark::Bars).then_some(0.0);
        let (across, up) = (span(points().map(|point| point.0)), span(points().map(|point| point.1).chain(base)));
        let across = if self.categories.is_empty() { across } else { -0.5..self.categories.len() as f64 - 0.5 };
        // The legend sits in the room above the data.
        let entries = self.series.iter().filter(|series| !series.label.is_empty()).count();
        let (height, room) = (up.end - up.start, 0.05 + 0.14 * entries as f64);
        (across, up.start - if base.is_some() { 0.0 } else { 0.05 * height }..up.end + room * height)
    }

    fn draw(&self, area: &DrawingArea<SVGBackend<'_>, Shift>) -> Result<()> {
        let (across, up) = self.ranges();
        let mut chart = ChartBuilder::on(area);
        chart.caption(&self.title, (FONT, 15)).margin(8).margin_right(16).x_label_area_size(36).y_label_area_size(56);
        let mut chart = chart.build_cartesian_2d(across, up)?;
        let name = |x: &f64| match self.categories.get(x.round() as usize) {
            Some(name) if (x - x.round()).abs() < 1e-6 => name.clone(),
            _ if self.categories.is_empty() => short(*x),
            _ => String::new(),
        };
        let height = |y: &f64| short(if self.logarithmic { 10_f64.powf(*y) } else { *y });
        (chart.configure_mesh().disable_x_mesh().max_light_lines(0).bold_line_style(BLACK.mix(0.1)))
            .x_labels(if self.categories.is_empty() { 7 } else { self.categories.len() + 1 })
            .y_labels(7)
            .x_label_formatter(&name)
            .y_label_formatter(&height)
            .x_desc(&self.labels[0])
            .y_desc(&self.labels[1])
            .label_style((FONT, 13))
            .draw()?;

        let width = 0.8 / self.series.len() as f64;
        for (index, Series { mark, label, points }) in self.series.iter().enumerate() {
            let (colour, points) = (COLOURS[index % COLOURS.len()], points.iter().copied());
            let left = index as f64 * width - 0.4;
            let bar = |(x, y)| Rectangle::new([(x + left, 0.0), (x + left + width, y)], colour.filled());
            let drawn = match mark {
                Mark::Line => chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?,
                Mark::Dashes => chart.draw_series(DashedLineSeries::new(points, 7, 4, colour.into()))?,
                Mark::Dots => chart.draw_series(points.map(|point| Circle::new(point, 3, colour.filled())))?,
                Mark::Bars => chart.draw_series(points.map(bar))?,
            };
            if !label.is_empty() {
                drawn.label(label).legend(move |(x, y)| Rectangle::new([(x, y - 2), (x + 14, y + 2)], colour.filled()));
            }
        }
        if self.series.iter().any(|series| !series.label.is_empty()) {
            let mut legend = chart.configure_series_labels();
            legend.position(SeriesLabelPosition::UpperRight).margin(2).label_font((FONT, 13)).draw()?;
        }
        Ok(())
    }
}

/// A number to three significant digits.
pub fn short(value: f64) -> String {
    let rounded = significant(value, 3);
    if rounded.abs() < 1e-12 { "0".into() } else { rounded.to_string() }
}

/// Writes the panels, `columns` to a row, under a caption.
pub fn save(path: &Path, caption: &str, columns: usize, panels: &[Panel]) -> Result<()> {
    let rows = panels.len().div_ceil(columns);
    let size = (PANEL_SIZE.0 * columns as u32, PANEL_SIZE.1 * rows as u32 + CAPTION_HEIGHT);
    let sheet = SVGBackend::new(path, size).into_drawing_area();
    sheet.fill(&WHITE)?;
    let areas = sheet.titled(caption, (FONT, 17))?.split_evenly((rows, columns));
    panels.iter().zip(&areas).try_for_each(|(panel, area)| panel.draw(area))?;
    Ok(sheet.present()?)
}
