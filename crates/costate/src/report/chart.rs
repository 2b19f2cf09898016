//! Charts as inline SVG.

use std::fmt::Write;
use std::ops::Range;

use costate_verify::short;
use plotters::prelude::*;

use super::markup::escape;

/// Plotters rounds to whole pixels, so charts are drawn at twice the size at which they are shown.
const SIZE: (u32, u32) = (720, 440);
const FONT: (&str, u32) = ("sans-serif", 29);

/// Okabe and Ito's colours, which readers with colour blindness can tell apart.
pub const BLUE: RGBColor = RGBColor(0, 114, 178);
/// For what is compared with [`BLUE`].
pub const ORANGE: RGBColor = RGBColor(230, 159, 0);
/// For a third series.
pub const GREEN: RGBColor = RGBColor(0, 158, 115);
/// For failures and limits.
pub const RED: RGBColor = RGBColor(213, 94, 0);
/// For context.
pub const GREY: RGBColor = RGBColor(140, 140, 140);

/// How a series is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// A line through the points.
    Line,
    /// A dashed line through the points.
    Dashes,
    /// A dot at each point.
    Dots,
    /// A cross at each point.
    Crosses,
    /// A broad line, which still shows where another runs on top of it.
    Band,
}

#[derive(Clone, Debug)]
struct Series {
    mark: Mark,
    colour: RGBColor,
    label: String,
    points: Vec<(f64, f64)>,
}

/// Rows of cells from the bottom up, and what they cover.
type Map = (Vec<Vec<f64>>, [Range<f64>; 2]);

/// One pair of axes. Later series are drawn over earlier ones.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Chart {
    title: String,
    across: String,
    up: String,
    logarithmic: bool,
    view: Option<Range<f64>>,
    series: Vec<Series>,
    map: Option<Map>,
}

impl Chart {
    /// An empty chart with a title and the names of its axes, which may be empty.
    pub fn new(title: &str, across: &str, up: &str) -> Self {
        Self { title: title.into(), across: across.into(), up: up.into(), ..Self::default() }
    }

    /// Makes the upright axis logarithmic. Call it before adding series.
    pub fn logarithmic(self) -> Self {
        Self { logarithmic: true, ..self }
    }

    /// Adds a series, without its points that are not finite. The legend has each label once, and no empty one.
    pub fn with(
        mut self,
        mark: Mark,
        colour: RGBColor,
        label: &str,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let points = points.into_iter().map(|(x, y)| (x, if self.logarithmic { y.log10() } else { y }));
        // Beyond this, the width of an axis would overflow.
        let points = points.filter(|(x, y)| x.abs() < 1e100 && y.abs() < 1e100).collect();
        self.series.push(Series { mark, colour, label: label.into(), points });
        self
    }

    /// Shows only this part of the upright axis, so that a series that runs away does not flatten the others.
    pub fn viewing(self, view: Range<f64>) -> Self {
        Self { view: Some(view), ..self }
    }

    /// Colours a grid of cells by their values. The rows go from the bottom up.
    pub fn map(self, rows: Vec<Vec<f64>>, covered: [Range<f64>; 2]) -> Self {
        Self { map: Some((rows, covered)), ..self }
    }

    /// The chart as an HTML figure, with its title and legend.
    pub fn html(&self) -> String {
        let (mut svg, mut legend, mut listed) = (String::new(), String::new(), vec![""]);
        self.draw(&mut svg).expect("drawing into a string cannot fail");
        for Series { colour, label, mark, .. } in &self.series {
            if !listed.contains(&label.as_str()) {
                listed.push(label);
                let sign = ["━", "╍", "●", "✕", "▬"][*mark as usize];
                let _ = write!(legend, "<span><b style=\"color:{}\">{sign}</b> {}</span>", css(*colour), escape(label));
            }
        }
        if let Some((rows, _)) = &self.map {
            let (values, shades) = (span(rows.iter().flatten().copied()), [0.0, 0.5, 1.0].map(|at| css(shade(at))));
            let bar = format!("<i style=\"background:linear-gradient(90deg,{})\"></i>", shades.join(","));
            let _ = write!(legend, "<span>{} {bar} {}</span>", short(values.start), short(values.end));
        }
        format!(
            "<figure><figcaption>{}</figcaption>{svg}<div class=\"legend\">{legend}</div></figure>\n",
            escape(&self.title)
        )
    }

    fn ranges(&self) -> [Range<f64>; 2] {
        if let Some((_, covered)) = &self.map {
            return covered.clone().map(|range| span([range.start, range.end]));
        }
        let points = || self.series.iter().flat_map(|series| &series.points);
        let seen = |y: f64| self.view.as_ref().map_or(y, |view| y.max(view.start).min(view.end));
        let up = span(points().map(|point| seen(point.1)));
        let room = 0.05 * (up.end - up.start);
        [span(points().map(|point| point.0)), up.start - room..up.end + room]
    }

    fn draw(&self, svg: &mut String) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
        let area = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let [across, up] = self.ranges();
        let mut chart = ChartBuilder::on(&area);
        chart.margin(14).margin_right(30).x_label_area_size(70).y_label_area_size(if self.up.is_empty() {
            90
        } else {
            116
        });
        let mut chart = chart.build_cartesian_2d(across.clone(), up.clone())?;
        let height = |y: &f64| if self.logarithmic { power(*y, &up) } else { tick(*y, &up) };
        (chart.configure_mesh().disable_x_mesh().max_light_lines(0).bold_line_style(BLACK.mix(0.1)))
            .x_labels(7)
            .y_labels(7)
            .x_label_formatter(&|x| tick(*x, &across))
            .y_label_formatter(&height)
            .x_desc(&self.across)
            .y_desc(&self.up)
            .label_style(FONT)
            .draw()?;

        if let Some((rows, _)) = &self.map {
            let values = span(rows.iter().flatten().copied());
            let edge = |range: &Range<f64>, at: usize, of: usize| {
                range.start + (range.end - range.start) * at as f64 / of as f64
            };
            for (j, row) in rows.iter().enumerate() {
                let corner = |i, j| (edge(&across, i, row.len()), edge(&up, j, rows.len()));
                let colour = |value: f64| shade((value - values.start) / (values.end - values.start)).filled();
                let cells = row.iter().enumerate().filter(|(_, value)| value.is_finite());
                chart.draw_series(
                    cells.map(|(i, &value)| Rectangle::new([corner(i, j), corner(i + 1, j + 1)], colour(value))),
                )?;
            }
        }
        for Series { mark, colour, points, .. } in &self.series {
            let (inside, pen) = (|point: &(f64, f64)| up.contains(&point.1), colour.stroke_width(3));
            // A line stops at the edge where it leaves the view, and goes on where it comes back.
            for stretch in points.chunk_by(|a, b| inside(a) || inside(b)) {
                let shown = stretch.iter().copied().filter(inside);
                let line = stretch.iter().map(|&(x, y)| (x, y.clamp(up.start, up.end)));
                match mark {
                    Mark::Line | Mark::Dashes | Mark::Band if stretch.len() < 2 => continue,
                    Mark::Line => chart.draw_series(LineSeries::new(line, pen))?,
                    Mark::Band => chart.draw_series(LineSeries::new(line, colour.mix(0.6).stroke_width(8)))?,
                    Mark::Dashes => chart.draw_series(DashedLineSeries::new(line, 14, 8, colour.stroke_width(2)))?,
                    Mark::Dots => chart.draw_series(shown.map(|at| Circle::new(at, 4, colour.mix(0.6).filled())))?,
                    Mark::Crosses => chart.draw_series(shown.map(|at| Cross::new(at, 7, pen)))?,
                };
            }
        }
        area.present()
    }
}

/// From the least to the greatest finite value, and wide enough to put ticks on.
pub fn span(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let ends = values.into_iter().filter(|value| value.is_finite()).map(|value| (value, value));
    let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let size = low.abs().max(high.abs());
    let room = if size > 1e-100 { 1e-3 * size } else { 1.0 };
    if high - low > 1e-3 * room { low..high } else { low - room..high + room }
}

/// A tick's value, with no more digits than its axis resolves.
fn tick(value: f64, axis: &Range<f64>) -> String {
    let decimals = 2 - (axis.end - axis.start).log10().floor() as i32;
    let rounded: f64 = format!("{:.0}e{}", value * 10_f64.powi(decimals), -decimals).parse().unwrap_or(value);
    if (-3..=5).contains(&decimals) || rounded == 0.0 { (rounded + 0.0).to_string() } else { format!("{rounded:e}") }
}

/// A tick on a logarithmic axis.
fn power(exponent: f64, axis: &Range<f64>) -> String {
    let value = 10_f64.powf(exponent);
    tick(value, &(0.0..value * 10.0 * (axis.end - axis.start).min(1.0)))
}

/// From blue at zero through white to red at one.
fn shade(share: f64) -> RGBColor {
    let (end, depth) = (if share < 0.5 { BLUE } else { RED }, (2.0 * share - 1.0).abs());
    let mix = |channel: u8| (250.0 + (f64::from(channel) - 250.0) * depth) as u8;
    RGBColor(mix(end.0), mix(end.1), mix(end.2))
}

fn css(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
