//! A problem file with its estimates filled in, and all else as it was.

use costate::equations::Equations;
use costate::identify::ParameterEstimate;
use costate::plants::significant;

use crate::command::Stop;

pub(super) fn with_estimates(
    text: &str,
    equations: &Equations,
    estimates: &[ParameterEstimate],
) -> Result<String, Stop> {
    let mut changes = Vec::new();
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
            changes.push((span.clone(), format!("{value:?}")));
        }
    }
    changes.sort_by_key(|(span, _)| span.start);
    let mut text = text.to_owned();
    changes.into_iter().rev().for_each(|(span, value)| text.replace_range(span, &value));
    Ok(text)
}
