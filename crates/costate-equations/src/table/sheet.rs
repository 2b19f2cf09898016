//! A table in a CSV file: a row per grid point, or a block with an axis along two of its sides.

use costate_sheets::{find_header, split_unit};

use super::rows::{Row, rows};
use super::{MAX_AXES, MAX_TABLE_VALUES, Table, grid_size};
use crate::error::{ErrorKind, Result};

/// Reads the table called `name`. `headers` picks the axes and then the value, unless it is empty.
pub(super) fn read(text: &str, name: &str, headers: &[&str]) -> Result<Table> {
    let rows = rows(text)?;
    let (heading, data) = rows.split_at(rows.iter().position(Row::is_data).unwrap_or_default());
    let data: Vec<&Row> = data.iter().filter(|row| !row.comment).collect();
    let width = data.iter().map(|row| row.cells.len()).max().unwrap_or_default();
    let commented = || heading.last().filter(|row| row.cells.len() == width && !row.has_figures());
    let header = heading.iter().rfind(|row| !row.comment).filter(|row| row.cells.len() > 1).or_else(commented);
    // A first row with a slip in it must not pass for a header.
    if let Some(row) = header.filter(|row| row.has_figures()) {
        return Err(row.fault("this row is neither a header of names nor a row of plain numbers"));
    }
    if data.len() * width > (MAX_AXES + 1) * MAX_TABLE_VALUES {
        return Err(ErrorKind::TooLarge.at(None, format!("{} rows of {width} cells are too many", data.len())));
    }
    let mut columns = if headers.is_empty() {
        // Columns of remarks are no part of the table.
        (0..width).filter(|&column| data.iter().any(|row| row.number(column).is_some())).collect()
    } else {
        headers.iter().map(|name| named_column(header.unwrap_or(data[0]), name)).collect::<Result<Vec<_>>>()?
    };

    if columns.len() > 2 && headers.is_empty() && data.len() > 1 && data[0].number(columns[0]).is_none() {
        let (across, mut points) = (data[0].numbers(&columns[1..])?, Vec::new());
        for &row in &data[1..] {
            let numbers = row.numbers(&columns)?;
            points.extend(across.iter().zip(&numbers[1..]).map(|(&top, &value)| (vec![numbers[0], top, value], row)));
        }
        return grid(points);
    } else if columns.len() > MAX_AXES + 1 {
        let fault = data[0].fault(format!("{} columns are too many for three axes and a value", columns.len()));
        return Err(fault.help("pick some in `columns`; or, in a block with an axis on top, leave the corner empty"));
    }
    let value = header.filter(|_| headers.is_empty()).and_then(|header| named_column(header, name).ok());
    columns.sort_by_key(|&column| Some(column) == value);
    let table = grid(data.iter().map(|&row| Ok((row.numbers(&columns)?, row))).collect::<Result<_>>()?)?;
    let label = |&column: &usize| Some(split_unit(header?.cells.get(column)?).0.to_lowercase());
    Ok(Table { labels: columns.iter().map_while(label).collect(), ..table })
}

/// The column under `name`, however freely that is spelt.
fn named_column(header: &Row, name: &str) -> Result<usize> {
    let names = header.cells.iter().map(String::as_str);
    match find_header(&header.cells, name)[..] {
        [column] => Ok(column),
        [] => Err(header.fault(format!("there is no column `{name}`")).suggest(name, names)),
        _ => Err(header.fault(format!("`{name}` fits more than one column")).help("name one in full")),
    }
}

/// Sorts points, each its coordinates and then its value, into a full grid.
fn grid(mut points: Vec<(Vec<f64>, &Row)>) -> Result<Table> {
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
    let size = grid_size(&axes);
    let is_absent = |&index: &usize| points.get(index).is_none_or(|(point, _)| !point.starts_with(&coordinates(index)));
    if let Some(index) = (0..size).find(is_absent) {
        let fault = ErrorKind::Missing.at(None, format!("there is no value at the point {:?}", coordinates(index)));
        return Err(fault.help("the axes must cover a full grid; if the columns were mistaken, name them in `columns`"));
    }
    Ok(Table::new(axes, points.iter().map(|(point, _)| point[dimensions]).collect()))
}
