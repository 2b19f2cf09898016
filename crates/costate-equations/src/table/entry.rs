//! An entry of `[tables]`: its grid as written there, or the file that holds it.

use super::{MAX_AXES, MAX_TABLE_VALUES, Table, grid_size, sheet};
use crate::ProblemFile;
use crate::error::{ErrorKind, Fault, Result};
use crate::expression::Scope;
use crate::file::{MAX_FILE_BYTES, read_bytes};
use crate::item::{Item, Section};

/// What the tables of a problem have used so far of their limits.
#[derive(Default)]
pub(crate) struct Allowance {
    values: usize,
    file_bytes: usize,
}

impl Allowance {
    fn spend(&mut self, entry: Item<'_>, values: usize, file_bytes: usize) -> Result<()> {
        (self.values, self.file_bytes) = (self.values.saturating_add(values), self.file_bytes + file_bytes);
        if self.values > MAX_TABLE_VALUES || self.file_bytes > MAX_FILE_BYTES {
            let mebibytes = MAX_FILE_BYTES >> 20;
            let message = format!("the tables hold more than {MAX_TABLE_VALUES} values, or {mebibytes} MiB of files");
            return Err(entry.key_fault(ErrorKind::TooLarge, message));
        }
        Ok(())
    }
}

impl Table {
    pub fn read<'a>(entry: Item<'a>, scope: &Scope<'a, '_>, file: &ProblemFile, used: &mut Allowance) -> Result<Self> {
        let example = "{ axes = [[0, 1, 2]], values = [0, 1, 4] }";
        let fields = entry.fields(&["axes", "values", "file", "columns", "linear", "periodic"], example)?;
        let (table, linear) = (Self::read_grid(entry, fields, scope, file, used)?, fields.flag("linear")?);
        let periodic = match fields.get("periodic") {
            None if !linear => return Ok(table),
            None => vec![false; table.axes()],
            Some(item) => match item.as_list().unwrap_or_else(|| vec![item]) {
                flags if flags.len() == table.axes() => flags.into_iter().map(Item::flag).collect::<Result<_>>()?,
                _ => return Err(item.must_be("`true` or `false` for each axis, as in `[true, false]`")),
            },
        };
        table.shaped(linear, &periodic).ok_or_else(|| {
            let fault = entry.key_fault(ErrorKind::Invalid, "a periodic axis needs the same values at both ends");
            fault.help("add the point one period after the first, with the first's values")
        })
    }

    fn read_grid<'a>(
        entry: Item<'a>,
        fields: Section<'a>,
        scope: &Scope<'a, '_>,
        file: &ProblemFile,
        used: &mut Allowance,
    ) -> Result<Self> {
        for (one, other) in [("file", "axes"), ("file", "values"), ("axes", "columns")] {
            fields.exclude(one, other)?;
        }
        let Some(name) = fields.get("file") else {
            let axes = written_axes(fields.require("axes")?, scope)?;
            used.spend(entry, grid_size(&axes), 0)?;
            let mut values = Vec::new();
            flatten(fields.require("values")?, &axes, &mut |item| scope.number(item).map(|value| values.push(value)))?;
            return Ok(Self::new(axes, values));
        };

        let headers = |item: Item<'a>| match item.list()? {
            list if (2..=MAX_AXES + 1).contains(&list.len()) => list.into_iter().map(Item::text).collect(),
            _ => Err(item.must_be("the headers of up to three axes, and then that of the value")),
        };
        let headers: Vec<&str> = fields.get("columns").map_or(Ok(Vec::new()), headers)?;
        let path = file.beside(name.text()?);
        let bytes = read_bytes(&path).map_err(|fault| fault.in_file(&path, ""));
        let bytes = bytes.map_err(|error| name.fault(error.kind, error.to_string()))?;
        let text = String::from_utf8_lossy(&bytes);
        let table = sheet::read(&text, entry.key, &headers);
        let table = table.map_err(|fault| Fault::Elsewhere(fault.in_file(&path, &text)))?;
        used.spend(entry, table.arrays[0].len(), bytes.len()).map(|()| table)
    }
}

/// A list of axes, or one axis by itself.
fn written_axes<'a>(item: Item<'a>, scope: &Scope<'a, '_>) -> Result<Vec<Vec<f64>>> {
    let lists = match item.list()? {
        lists if lists.iter().all(|list| list.as_list().is_none()) => vec![item],
        lists if lists.len() > MAX_AXES => return Err(item.must_be("one, two or three lists")),
        lists => lists,
    };
    let axis = |list: Item<'a>| {
        let points = list.list()?.into_iter().map(|point| scope.number(point)).collect::<Result<Vec<_>>>()?;
        if points.len() < 2 || !(points.is_sorted_by(|a, b| a < b) || points.is_sorted_by(|a, b| a > b)) {
            return Err(list.fault(ErrorKind::Invalid, "an axis needs two or more points, all rising or all falling"));
        }
        Ok(points)
    };
    lists.into_iter().map(axis).collect()
}

/// Visits the values of a grid, which are nested by axis or listed flat with the last axis running fastest.
fn flatten<'a>(item: Item<'a>, axes: &[Vec<f64>], visit: &mut dyn FnMut(Item<'a>) -> Result<()>) -> Result<()> {
    let entries = item.list()?;
    let nested = axes.len() > 1 && entries.first().is_some_and(|first| first.as_list().is_some());
    let wanted = if nested { axes[0].len() } else { grid_size(axes) };
    if entries.len() != wanted {
        let message = format!("the axes call for {wanted} entries here, not {}", entries.len());
        return Err(item.fault(ErrorKind::Invalid, message));
    }
    entries.into_iter().try_for_each(|entry| if nested { flatten(entry, &axes[1..], visit) } else { visit(entry) })
}
