//! Whether a model's numbers fit into half precision.

use costate_autodiff::Node;

use crate::description::Description;
use crate::names;

/// The largest number in half precision.
const LARGEST: f64 = 65_504.0;
/// Half precision has eleven bits, so it cuts a range this narrow for its distance from zero into about fifty steps.
const NARROWEST: f64 = 0.025;
/// Below this, it has fewer than seven bits left.
const SMALLEST: f64 = 4e-6;

/// Why a cast to half precision would give another law, if it would.
pub fn obstacle_to_half(Description { controller, program, .. }: &Description<'_>) -> Option<String> {
    let mut ports = controller.measurements.iter().chain(&controller.references).chain(&controller.controls);
    let unresolved = ports.find(|port| {
        let (size, radius) = (port.range.middle().abs() + port.range.radius(), port.range.radius());
        size.is_finite() && radius > 0.0 && (size > LARGEST || radius < (NARROWEST * size).max(SMALLEST))
    });
    if let Some(port) = unresolved {
        return Some(format!("it cannot resolve the range of {}", names::comment(&port.name)));
    }
    // A bound of a comparison may become infinite: that still tells finite numbers from others.
    let nodes = program.tape.nodes();
    let operands = nodes.iter().flat_map(|node| &node.operands()[if let Node::IfLess(_) = node { 2 } else { 0 }..]);
    let constants = operands.filter_map(|operand| match nodes[operand.index()] {
        Node::Constant(value) => Some(value.0),
        _ => None,
    });
    let weights = program.layers.iter().flat_map(|used| {
        used.rows.iter().flat_map(|&row| used.layer.row(row).iter().copied().chain([used.layer.bias(row)]))
    });
    let tables = program.tape.arrays().iter().flat_map(|array| array.iter().copied());
    let too_large = constants.chain(weights).chain(tables).find(|value| value.is_finite() && value.abs() > LARGEST)?;
    Some(format!("the constant {:?} would overflow", too_large as f32))
}
