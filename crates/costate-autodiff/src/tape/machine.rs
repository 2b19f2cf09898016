//! The interpreter that runs a tape on a pack of samples.

use std::ops::Range;
use std::sync::Arc;

use super::Tape;
use super::compile::{Code, DenseCall, Instruction, Opcode, compile};
use crate::network::{Matrix, product};
use crate::{Activation, Lanes, Layer, Number, Pack, Real, Simd, vectorised};

/// A tape made ready to run many times without allocating. Clones share the code, so give each thread one.
#[derive(Clone, Debug)]
pub struct Machine<P: Pack> {
    program: Arc<Program<P::Scalar>>,
    inputs: usize,
    outputs: usize,
    /// A power of two long, so that a mask replaces bounds checks.
    slots: Vec<P>,
    /// Those of the layer being run.
    sums: Vec<P>,
    /// Whether the work on the held inputs has to be done.
    stale: bool,
}

#[derive(Debug)]
struct Program<R> {
    code: Code,
    layers: Vec<(Arc<Layer>, Vec<R>)>,
    arrays: Vec<Vec<R>>,
}

/// A pack that a [`Machine`] can run on.
pub trait Executable: Pack {
    /// Runs it. Not generic, so that the interpreter is compiled once, in this crate.
    #[doc(hidden)]
    fn execute(machine: &mut Machine<Self>);
}

macro_rules! executable {
    ($($pack:ty),*) => {
        $(impl Executable for $pack {
            #[inline(never)]
            fn execute(machine: &mut Machine<Self>) {
                vectorised!(simd => machine.interpret(simd));
            }
        })*
    };
}
executable!(f64, Lanes<f32>, Lanes<f64>);

impl<P: Executable> Machine<P> {
    /// Compiles a tape.
    pub fn new(tape: &Tape) -> Self {
        Self::holding(tape, 0..0)
    }

    /// Compiles a tape whose inputs in `held` seldom change, so that [`Machine::resume`] can skip the work on them.
    pub fn holding(tape: &Tape, held: Range<usize>) -> Self {
        let code = compile(tape, held);
        let mut slots = vec![P::default(); (code.slots as usize).next_power_of_two()];
        code.constants.iter().for_each(|&(slot, value)| slots[slot as usize] = P::splat(value));
        let narrowed = |layer: &Arc<Layer>| (layer.clone(), layer.weights().iter().map(|&w| Real::narrow(w)).collect());
        let layers = tape.layers().iter().map(narrowed).collect();
        let entries = |array: &Arc<[f64]>| array.iter().map(|&entry| Real::narrow(entry)).collect();
        let widest = tape.layers().iter().map(|layer| layer.rows()).max().unwrap_or(0);
        Self {
            program: Arc::new(Program { code, layers, arrays: tape.arrays().iter().map(entries).collect() }),
            inputs: tape.inputs(),
            outputs: tape.outputs().len(),
            slots,
            sums: vec![P::default(); widest],
            stale: true,
        }
    }

    /// Runs on the concatenation of `inputs`, and returns the outputs.
    #[inline]
    pub fn run(&mut self, inputs: &[&[P]]) -> &[P] {
        let mut filled = 0;
        for group in inputs {
            self.slots[filled..filled + group.len()].copy_from_slice(group);
            filled += group.len();
        }
        assert_eq!(filled, self.inputs, "wrong number of inputs for this tape");
        self.rerun()
    }

    /// The inputs of the last run, to change in place before [`Machine::rerun`].
    #[inline]
    pub fn inputs_mut(&mut self) -> &mut [P] {
        &mut self.slots[..self.inputs]
    }

    /// Runs on the inputs as they stand, and returns the outputs.
    #[inline]
    pub fn rerun(&mut self) -> &[P] {
        self.stale = true;
        self.resume()
    }

    /// Like [`Machine::rerun`], given that the held inputs are those of the last run.
    #[inline]
    pub fn resume(&mut self) -> &[P] {
        P::execute(self);
        self.outputs()
    }

    /// The outputs of the last run.
    #[inline]
    pub fn outputs(&self) -> &[P] {
        &self.slots[self.inputs..self.inputs + self.outputs]
    }

    /// The inputs to change and the outputs of the last run, for feeding one back to the other.
    #[inline]
    pub fn inputs_and_outputs(&mut self) -> (&mut [P], &[P]) {
        let (inputs, rest) = self.slots.split_at_mut(self.inputs);
        (inputs, &rest[..self.outputs])
    }

    #[inline(always)]
    pub(crate) fn interpret<S: Simd>(&mut self, simd: S) {
        let Program { code, layers, arrays } = &*self.program;
        let Some(mask) = self.slots.len().checked_sub(1) else { return };
        let slots = &mut self.slots[..=mask];
        let mut left = &code.instructions[if std::mem::take(&mut self.stale) { 0 } else { code.held }..];
        while let Some(&Instruction { opcode, operands, .. }) = left.first() {
            // Neighbours of one kind share a loop, because a jump through the table is often mispredicted.
            macro_rules! compute {
                (|$($name:ident $position:literal),*| $value:expr) => {
                    while let [Instruction { opcode: next, result, operands }, rest @ ..] = left && *next == opcode {
                        let mut computed = P::default();
                        for part in 0..P::parts::<S>() {
                            $(let $name = slots[operands[$position] as usize & mask].load(simd, part);)*
                            computed.store(part, $value);
                        }
                        (slots[*result as usize & mask], left) = (computed, rest);
                    }
                };
            }
            match opcode {
                Opcode::Copy => compute!(|a 0| a),
                Opcode::Neg => compute!(|a 0| -a),
                Opcode::Sin => compute!(|a 0| a.sin()),
                Opcode::Cos => compute!(|a 0| a.cos()),
                Opcode::Tanh => compute!(|a 0| a.tanh()),
                Opcode::Exp => compute!(|a 0| a.exp()),
                Opcode::Ln => compute!(|a 0| a.ln()),
                Opcode::Sqrt => compute!(|a 0| a.sqrt()),
                Opcode::Abs => compute!(|a 0| a.abs()),
                Opcode::Atan => compute!(|a 0| a.atan()),
                Opcode::Floor => compute!(|a 0| a.floor()),
                Opcode::Squash => compute!(|a 0| a.squash()),
                Opcode::Add => compute!(|a 0, b 1| a + b),
                Opcode::Sub => compute!(|a 0, b 1| a - b),
                Opcode::Mul => compute!(|a 0, b 1| a * b),
                Opcode::Div => compute!(|a 0, b 1| a / b),
                Opcode::Min => compute!(|a 0, b 1| a.min(b)),
                Opcode::Max => compute!(|a 0, b 1| a.max(b)),
                Opcode::Pow => compute!(|a 0, b 1| a.powf(b)),
                Opcode::MulAdd => compute!(|a 0, b 1, c 2| a.mul_add(b, c)),
                Opcode::MulSub => compute!(|a 0, b 1, c 2| a.mul_add(b, -c)),
                Opcode::SubMul => compute!(|a 0, b 1, c 2| (-a).mul_add(b, c)),
                Opcode::IfLess => compute!(|a 0, b 1, c 2, d 3| a.if_less(b, c, d)),
                Opcode::LookUp => {
                    let count = left.iter().take_while(|next| next.opcode == opcode).count();
                    look_up(simd, &left[..count], arrays, slots);
                    left = &left[count..];
                }
                Opcode::Dense => {
                    let call = &code.calls[operands[0] as usize];
                    run_layer(simd, call, &layers[call.layer], slots, &mut self.sums);
                    left = &left[1..];
                }
            }
        }
    }
}

/// Reads tables. Neighbours that have the same index share the work of making it a whole number.
#[inline(never)]
fn look_up<S: Simd, P: Pack>(simd: S, instructions: &[Instruction], arrays: &[Vec<P::Scalar>], slots: &mut [P]) {
    simd.vectorize(
        #[inline(always)]
        || {
            for group in instructions.chunk_by(|a, b| a.operands[0] == b.operands[0] && a.result != a.operands[0]) {
                let mut indices = slots[group[0].operands[0] as usize];
                for part in 0..P::parts::<S>() {
                    let (index, whole) = (indices.load(simd, part), (1_u64 << P::Scalar::FRACTION_BITS) as f64);
                    // NaN gives zero. The sum has the index in its lowest bits.
                    let within = index.constant(0.0).max(index).min(index.constant(whole - 1.0));
                    indices.store(part, within.floor() + whole);
                }
                for &Instruction { result, operands, .. } in group {
                    let array = &arrays[operands[1] as usize][..];
                    let Some(last) = array.len().checked_sub(1) else { continue };
                    let entries = &mut slots[result as usize];
                    for lane in 0..P::LANES {
                        let place = P::Scalar::narrow(indices.lane(lane)).fraction();
                        entries.set_lane(lane, array[place.min(last)].widen());
                    }
                }
            }
        },
    );
}

/// Kept out of line, so that the interpreter's loop holds its state in registers.
#[inline(never)]
fn run_layer<S: Simd, P: Pack>(
    simd: S,
    call: &DenseCall,
    (layer, weights): &(Arc<Layer>, Vec<P::Scalar>),
    slots: &mut [P],
    sums: &mut [P],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let Some(mask) = slots.len().checked_sub(1) else { return };
            let matrix = Matrix { weights, columns: call.arguments.len(), biased: true };
            let arguments = call.arguments.iter().map(|&slot| &slots[slot as usize & mask]);
            product(simd, matrix, true, arguments, &mut sums[..call.rows]);
            for &(row, slot) in &call.results {
                let (sum, result) = (&sums[row], &mut slots[slot as usize & mask]);
                for part in 0..P::parts::<S>() {
                    let sum = sum.load(simd, part);
                    result.store(part, if layer.activation() == Activation::Squash { sum.squash() } else { sum });
                }
            }
        },
    );
}
