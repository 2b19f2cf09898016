//! What the cells of a controller's memory hold.

use costate_autodiff::{Binary, Node, NodeId};
use costate_controllers::Controller;
use costate_controllers::task::DONE;

use crate::Refusal;
use crate::program::retraced;

/// What a cell of the controller's memory holds once it has been written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// This number, from the first step on.
    Constant(f64),
    /// A control's command of so many steps ago, from that step on.
    Command { control: usize, age: usize },
    /// The steps since the start.
    Clock,
    /// The flag that ends a task.
    Done,
    /// Something on which no command ever depends.
    Unread,
}

/// Per cell, whether a command depends on it, now or through other cells.
fn read(controller: &Controller) -> Vec<bool> {
    let (controls, cells) = (controller.controls.len(), controller.memory.len());
    let (first_cell, mut read) = (controller.step.inputs() - cells, vec![false; cells]);
    loop {
        let outputs = (0..controls).chain((0..cells).filter(|&cell| read[cell]).map(|cell| controls + cell));
        let mut wider = vec![false; cells];
        let needed = controller.step.with_outputs(outputs.map(|output| controller.step.outputs()[output]));
        for node in retraced(&needed).nodes() {
            if let Node::Input(input) = *node
                && let Some(cell) = (input as usize).checked_sub(first_cell)
            {
                wider[cell] = true;
            }
        }
        if wider == read {
            return read;
        }
        read = wider;
    }
}

/// The role of each cell. Any other memory is refused, and so is that of a task if this is none.
pub(crate) fn roles(controller: &Controller, is_task: bool) -> Result<Vec<Role>, Refusal> {
    let (nodes, first_cell) = (controller.step.nodes(), controller.step.inputs() - controller.memory.len());
    let (commands, next) = controller.step.outputs().split_at(controller.controls.len());
    let counts = |cell: usize| {
        let Node::Binary(Binary::Add, operands) = nodes[next[cell].index()] else { return false };
        let operands = operands.map(|id| &nodes[id.index()]);
        operands.contains(&&Node::Input((first_cell + cell) as u32))
            && operands.iter().any(|node| matches!(node, Node::Constant(it) if it.0 == 1.0))
    };
    let evident = |(cell, is_read): (usize, bool)| match is_read {
        false => Some(Role::Unread),
        true if is_task && controller.memory[cell].name == DONE => Some(Role::Done),
        true => (is_task && counts(cell)).then_some(Role::Clock),
    };
    let mut roles: Vec<Option<Role>> = read(controller).into_iter().enumerate().map(evident).collect();
    let role_of = |roles: &[Option<Role>], id: NodeId| match nodes[id.index()] {
        Node::Constant(value) => Some(Role::Constant(f64::from(value.0 as f32))),
        Node::Input(input) => roles[(input as usize).checked_sub(first_cell)?],
        _ => None,
    };
    let written = |roles: &[Option<Role>], mut id: NodeId| {
        if let Some(control) = commands.iter().position(|&command| command == id) {
            return Some(Role::Command { control, age: 1 });
        } else if let Node::Constant(_) = nodes[id.index()] {
            return role_of(roles, id);
        }
        // An older command is written in the second step at the earliest, when the constants are in place.
        while let Node::IfLess([x, bound, then, otherwise]) = nodes[id.index()] {
            let (Role::Constant(x), Role::Constant(bound)) = (role_of(roles, x)?, role_of(roles, bound)?) else {
                return None;
            };
            id = if x < bound { then } else { otherwise };
        }
        let Role::Command { control, age } = role_of(roles, id)? else { return None };
        Some(Role::Command { control, age: age + 1 })
    };
    while let Some((cell, role)) = (0..next.len())
        .filter(|&cell| roles[cell].is_none())
        .find_map(|cell| Some((cell, written(&roles, next[cell])?)))
    {
        roles[cell] = Some(role);
    }
    let refusal = |name| format!("a controller that remembers more than its commands, as this one does `{name}`");
    let cells = roles.into_iter().zip(&controller.memory);
    cells.map(|(role, cell)| role.ok_or_else(|| Refusal::Feature(refusal(&cell.name)))).collect()
}
