//! A problem file with its estimates filled in, its tables still found, and all else as it was.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use costate::ProblemFile;
use costate::equations::Equations;
use costate::export::WriteError;
use costate::identify::ParameterEstimate;
use costate::plants::significant;

use crate::command::Stop;

/// Bytes of the text, and what replaces them.
type Edit = (Range<usize>, String);

pub(super) fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let mut text = text.to_owned();
    edits.into_iter().rev().for_each(|(span, new)| text.replace_range(span, &new));
    text
}

pub(super) fn estimates(equations: &Equations, estimates: &[ParameterEstimate]) -> Result<Vec<Edit>, Stop> {
    let mut edits = Vec::new();
    for (parameter, span) in equations.problem.parameters.iter().zip(&equations.spans) {
        let Some(estimate) = estimates.iter().find(|estimate| estimate.name == parameter.name) else { continue };
        // Seven digits are beyond any log's precision, and still leave the last one free of rounding noise.
        let value = significant(estimate.value, 7);
        if let Some(range) = parameter.range.filter(|range| !range.contains(value)) {
            let (name, remedy) = (&parameter.name, "widen or remove the range, and fit again");
            return Err(Stop::Arguments(format!(
                "the estimate of `{name}` is {value}, outside its range {range}; {remedy}"
            )));
        }
        if estimate.value != parameter.value {
            edits.push((span.clone(), format!("{value:?}")));
        }
    }
    Ok(edits)
}

/// New names for the tables that would not be found from `out`. It makes that file's folder.
pub(super) fn table_paths(file: &ProblemFile, out: &Path) -> Result<Vec<Edit>, Stop> {
    let edit = |(span, name): (Range<usize>, String)| -> io::Result<Option<Edit>> {
        let (table, folder) = (file.beside(&name), Path::new(".").join(out).with_file_name(""));
        fs::create_dir_all(&folder)?;
        if folder.join(&name).canonicalize().ok() == Some(table.canonicalize()?) {
            return Ok(None);
        }
        let path = way(&folder.canonicalize()?, &table.canonicalize()?);
        // A string of JSON is also one of TOML.
        Ok(Some((span, serde_json::to_string(&path)?)))
    };
    let edits: io::Result<_> = file.table_files()?.into_iter().filter_map(|table| edit(table).transpose()).collect();
    Ok(edits.map_err(|cause| WriteError { path: out.to_owned(), cause })?)
}

/// The relative path from a folder to a file, both canonical. On another drive it is the file's own path.
fn way(folder: &Path, file: &Path) -> PathBuf {
    let found = folder.ancestors().enumerate().find_map(|(up, above)| Some((up, file.strip_prefix(above).ok()?)));
    found.map_or(file.to_owned(), |(up, down)| {
        std::iter::repeat_n(Component::ParentDir, up).chain(down.components()).collect()
    })
}
