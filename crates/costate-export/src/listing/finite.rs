//! Which values are finite whatever the inputs. Only those can be compared safely under any compiler flags.

use costate_autodiff::{Binary, Node, NodeId, Unary};
use costate_controllers::Controller;

use crate::program::Program;

/// If `node` asks whether a value is finite, as `finite_or` does: that value, and the results if it is and if not.
pub fn finiteness_test(nodes: &[Node], node: &Node) -> Option<[NodeId; 3]> {
    let &Node::IfLess([size, bound, then, otherwise]) = node else { return None };
    match (&nodes[size.index()], &nodes[bound.index()]) {
        (&Node::Unary(Unary::Abs, value), Node::Constant(bound)) if bound.0 as f32 == f32::INFINITY => {
            Some([value, then, otherwise])
        }
        _ => None,
    }
}

/// For each node of the program, whether it is surely finite.
pub fn surely_finite(program: &Program, controller: &Controller) -> Vec<bool> {
    let blind = given_inputs(program, |_| false);
    // A cell that the caller leaves alone holds zero, or what a step wrote.
    let routines: Vec<_> = [Some(program.step()), program.sample()].into_iter().flatten().collect();
    let is_kept_finite = |cell: usize| {
        controller.memory.get(cell).is_some_and(|it| !it.public)
            && routines.iter().all(|results| blind[results[controller.controls.len() + cell].index()])
    };
    let signals = controller.measurements.len() + controller.references.len();
    given_inputs(program, |input| input.checked_sub(signals).is_some_and(is_kept_finite))
}

/// Sums and products may overflow, so only selections and bounded functions pass finiteness on.
fn given_inputs(program: &Program, is_finite: impl Fn(usize) -> bool) -> Vec<bool> {
    let (nodes, mut finite) = (program.tape.nodes(), Vec::<bool>::new());
    for node in nodes {
        let all = |operands: &[NodeId]| operands.iter().all(|operand| finite[operand.index()]);
        finite.push(match *node {
            _ if let Some([value, then, otherwise]) = finiteness_test(nodes, node) => {
                (then == value || all(&[then])) && all(&[otherwise])
            }
            Node::Input(input) => is_finite(input as usize),
            Node::Constant(value) => (value.0 as f32).is_finite(),
            Node::IfLess([_, _, then, otherwise]) => all(&[then, otherwise]),
            Node::Unary(Unary::Neg | Unary::Abs | Unary::Floor | Unary::Squash, _)
            | Node::Binary(Binary::Min | Binary::Max, _) => all(node.operands()),
            _ => false,
        });
    }
    finite
}
