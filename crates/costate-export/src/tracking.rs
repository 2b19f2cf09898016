//! The statements by which an exported controller is told what really drove the plant.

use costate_controllers::Tracking;

use crate::description::Description;

/// What a language needs to be told to print them.
pub struct Dialect {
    /// What stands before a cell's name.
    pub memory: &'static str,
    /// What stands before the name of a new number.
    pub declare: &'static str,
    pub number: fn(f32) -> String,
}

/// The statements, which take the commands in `applied` to be finite. None, if the controller remembers no command.
pub fn statements(description: &Description<'_>, dialect: &Dialect) -> Vec<String> {
    let (actuation, Dialect { memory, declare, number }) = (&description.controller.actuation, dialect);
    let Some(Tracking { started, lines, slopes }) = &actuation.tracking else { return Vec::new() };
    let cell = |index: usize| format!("{memory}{}", description.cells[index]);
    let mut statements = Vec::new();
    for (control, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
        let (given, felt, newest) = (format!("applied[{control}]"), format!("felt{control}"), cell(line.start));
        if let Some(band) = actuation.dead_band(control) {
            let [width, zero] = [band.width as f32, 0.0].map(number);
            statements.push(format!("{declare} {felt} = {zero};"));
            statements.push(format!("if ({given} > {width}) {{ {felt} = {given} - {width}; }}"));
            statements.push(format!("if ({given} < -{width}) {{ {felt} = {given} + {width}; }}"));
        } else {
            statements.push(format!("{declare} {felt} = {given};"));
        }
        for &(predicted, slope) in &slopes[control] {
            statements.push(format!("{} += ({felt} - {newest}) * {};", cell(predicted), number(slope as f32)));
        }
        for older in line.clone().skip(1) {
            statements.push(format!("if ({} < {}) {{ {} = {felt}; }}", cell(*started), number(0.5), cell(older)));
        }
        statements.push(format!("{newest} = {felt};"));
    }
    statements.push(format!("{} = {};", cell(*started), number(1.0)));
    statements
}

/// The same for a caller who carries the memory as one array, if there is anything to do.
pub fn instructions(description: &Description<'_>) -> Vec<String> {
    let cells = (0..description.cells.len()).map(|index| format!("[{index}]")).collect();
    let numbered = Description { cells, ..Description::new(description.controller, true, None, description.name) };
    let dialect = Dialect { memory: "next_memory", declare: "float", number: |value| format!("{value:?}") };
    let mut lines = statements(&numbered, &dialect);
    if !lines.is_empty() {
        lines
            .insert(0, "While something else drives the plant with the commands `applied`, do after each step:".into());
    }
    lines
}
