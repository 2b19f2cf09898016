//! A table in a CSV file: a row per grid point with the value last, or a block with an axis along two of its sides.

use std::ops::Range;

use super::MAX_AXES;
use crate::error::{ErrorKind, Fault, Result, excerpt};

/// The axes, and the values with the last axis running fastest.
type Grid = (Vec<Vec<f64>>, Vec<f64>);

struct Row {
    /// Empty cells and words have no number.
    cells: Vec<Option<f64>>,
    span: Range<usize>,
}

impl Row {
    fn is_numeric(&self) -> bool {
        self.cells.iter().all(Option::is_some)
    }

    fn fault(&self, message: impl Into<String>) -> Fault {
        ErrorKind::Invalid.at(self.span.clone(), message)
    }
}

pub(super) fn read(text: &str) -> Result<Grid> {
    // Commas may be decimal, so they separate only where nothing else does.
    let mut splits = [b';', b'\t', b','].into_iter().map(|separator| rows(text, separator));
    let is_data = |row: &Row| row.cells.len() > 1 && row.is_numeric();
    let Some(rows) = splits.find(|rows| rows.iter().any(is_data)) else {
        let fault = ErrorKind::Invalid.at(None, "the file has no row of two or more numbers");
        return Err(fault.help("save it as UTF-8 CSV, with a column per axis and then the value"));
    };
    let (heading, data) = rows.split_at(rows.iter().position(is_data).unwrap_or_default());
    let width = data[0].cells.len();
    if let Some(row) = data.iter().find(|row| !row.is_numeric() || row.cells.len() != width) {
        return Err(row.fault(format!("expected {width} numbers, found `{}`", excerpt(&text[row.span.clone()]))));
    }
    let numbers = |row: &Row| row.cells.iter().flatten().copied().collect::<Vec<f64>>();
    let points: Vec<(Vec<f64>, &Row)> = match heading.last() {
        Some(top)
            if width > 2 && top.cells.len() == width && top.cells[0].is_none() && numbers(top).len() == width - 1 =>
        {
            let across = &numbers(top);
            let spread = |row| {
                let numbers = numbers(row);
                (1..width).map(move |column| (vec![numbers[0], across[column - 1], numbers[column]], row))
            };
            data.iter().flat_map(spread).collect()
        }
        // A first row with a slip in it must not pass for a header.
        Some(top)
            if top.cells.len() <= width && top.cells[0].is_some()
                || top.cells.len() == width && !numbers(top).is_empty() =>
        {
            return Err(top.fault(format!("expected {width} numbers, or a header of names")));
        }
        _ if width > MAX_AXES + 1 => {
            let fault = data[0].fault(format!("{width} columns are too many for three axes and a value"));
            return Err(fault.help("in a block with an axis along the top, leave the corner cell empty"));
        }
        _ => data.iter().map(|row| (numbers(row), row)).collect(),
    };
    grid(points)
}

/// Sorts points, each its coordinates and then its value, into a full grid.
fn grid(mut points: Vec<(Vec<f64>, &Row)>) -> Result<Grid> {
    let dimensions = points[0].0.len() - 1;
    let axis = |axis: usize| {
        let mut coordinates: Vec<f64> = points.iter().map(|(point, _)| point[axis]).collect();
        coordinates.sort_by(f64::total_cmp);
        coordinates.dedup();
        coordinates
    };
    let axes: Vec<_> = (0..dimensions).map(axis).collect();
    if axes.iter().any(|axis| axis.len() < 2) {
        return Err(points[0].1.fault("each axis needs two or more different points"));
    }
    points.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
    points.dedup_by(|a, b| a.0 == b.0);
    if let Some([_, (point, row)]) = points.array_windows().find(|[a, b]| a.0[..dimensions] == b.0[..dimensions]) {
        return Err(row.fault(format!("the point {:?} has two different values", &point[..dimensions])));
    }
    let coordinates = |mut index: usize| {
        let mut point = vec![0.0; dimensions];
        for (coordinate, axis) in point.iter_mut().zip(&axes).rev() {
            (*coordinate, index) = (axis[index % axis.len()], index / axis.len());
        }
        point
    };
    let size = axes.iter().map(Vec::len).fold(1, usize::saturating_mul);
    let is_absent = |&index: &usize| points.get(index).is_none_or(|(point, _)| !point.starts_with(&coordinates(index)));
    if let Some(index) = (0..size).find(is_absent) {
        let fault = ErrorKind::Missing.at(None, format!("there is no value at the point {:?}", coordinates(index)));
        return Err(fault.help("the last column is the value, and the others must cover a full grid"));
    }
    Ok((axes, points.iter().map(|(point, _)| point[dimensions]).collect()))
}

/// The rows that hold anything but a comment, without their trailing empty cells.
fn rows(text: &str, separator: u8) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let number = |cell: &str| cell.replace(',', ".").replace('−', "-").parse().ok().filter(|x: &f64| x.is_finite());
    let row = |record: csv::StringRecord| {
        let filled = record.iter().collect::<Vec<_>>().iter().rposition(|cell| !cell.is_empty())? + 1;
        let line = text.get(record.position()?.byte() as usize..)?.trim_start_matches(['\r', '\n']);
        let start = text.len() - line.len();
        let span = start..start + line.find(['\r', '\n']).unwrap_or(line.len());
        (!record[0].starts_with('#')).then(|| Row { cells: record.iter().take(filled).map(number).collect(), span })
    };
    builder.from_reader(text.as_bytes()).into_records().flatten().filter_map(row).collect()
}
