//! Ascent along the costate: the gradient of a run's cost in its start.

use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Tape};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{Mismatch, Smooth, packed};
use costate_controllers::design::Design;
use costate_plants::Interval;

use crate::cases::Case;

type Doubles = Lanes<f64>;

const ROUNDS: usize = 4;
/// The most packs kept of a run, which cuts very long ones short.
const MOST_PACKS: usize = 100_000;

/// What an ascent tries to raise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Cost,
    /// The closest approach to a limit on a state or an expression.
    Limits,
}

/// The closed loop without noise, and its pullback.
#[derive(Debug)]
pub struct Derivatives {
    pub(crate) smooth: Smooth,
    pub(crate) halves: (Tape, Tape),
    pub(crate) machine: Machine<Doubles>,
    limits: Vec<Interval>,
    horizon: usize,
}

impl Derivatives {
    /// Records a controller's loop on the design's plant.
    pub fn new(design: &Design, controller: &Controller) -> Result<Self, Mismatch> {
        let (problem, smooth) = (design.problem(), Smooth::new(design.problem(), design.sampled(), controller)?);
        Ok(Self {
            halves: smooth.step.split_pullback(smooth.memory.end),
            machine: Machine::new(&smooth.step),
            smooth,
            limits: problem.all_limits().iter().map(|limit| limit.bounds).collect(),
            horizon: problem.horizon,
        })
    }

    /// The variables of up to sixteen cases at their starts.
    pub(crate) fn variables(&self, cases: &[Case]) -> Vec<Doubles> {
        packed(&cases.iter().map(|case| self.smooth.variables(&case.start)).collect::<Vec<_>>(), |row| row)
    }

    /// How far values that range over `reached` pass the limit that they come closest to, in scales of that limit;
    /// which limit that is; and the sign of a change toward it.
    pub(crate) fn nearness(&self, reached: impl Iterator<Item = Interval>) -> (f64, usize, f64) {
        let ends = self.limits.iter().zip(reached).enumerate().flat_map(|(index, (limit, reached))| {
            let scale = limit.scale();
            [((limit.low - reached.low) / scale, index, -1.0), ((reached.high - limit.high) / scale, index, 1.0)]
        });
        ends.fold((f64::NEG_INFINITY, 0, 0.0), |best, end| if end.0 > best.0 { end } else { best })
    }

    /// Moves up to sixteen cases uphill within `ranges`, and returns every new start on the way.
    ///
    /// Only the sign of each slope is used, since near the edge of what can be recovered its size says nothing.
    /// A state's stride halves whenever its slope turns round.
    pub(crate) fn climb(&self, mut cases: Vec<Case>, ranges: &[Interval], aim: Aim) -> Vec<Case> {
        let mut machines = [self.machine.clone(), Machine::new(&self.halves.0), Machine::new(&self.halves.1)];
        let (mut strides, mut visited) = (vec![vec![0.0; ranges.len()]; cases.len()], Vec::new());
        for _ in 0..ROUNDS {
            let (costate, before) = (self.costate(&mut machines, &cases, aim), visited.len());
            for (lane, (case, strides)) in cases.iter_mut().zip(&mut strides).enumerate() {
                let old = case.start.state.clone();
                for (index, (stride, range)) in strides.iter_mut().zip(ranges).enumerate() {
                    *stride = match costate[index].lane(lane).sign() {
                        sign if *stride == 0.0 => sign * 0.5 * range.radius(),
                        sign if sign * *stride > 0.0 => *stride,
                        _ => -0.5 * *stride,
                    };
                    case.start.state[index] = range.nearest(old[index] + *stride);
                }
                visited.extend((case.start.state != old).then(|| case.clone()));
            }
            if visited.len() == before {
                break;
            }
        }
        visited
    }

    fn costate(&self, [step, forward, backward]: &mut [Machine<Doubles>; 3], cases: &[Case], aim: Aim) -> Vec<Doubles> {
        let (size, varying) = (self.smooth.step.inputs(), self.smooth.memory.end);
        let steps = self.horizon.min(MOST_PACKS / size);
        let mut path = self.variables(cases);
        path.reserve_exact(steps * size);
        let mut closest = [((f64::NEG_INFINITY, 0, 0.0), 0); LANES];
        for time in 0..steps {
            let outputs = step.run(&[&path[time * size..]]);
            path.extend_from_slice(&outputs[..size]);
            for (lane, closest) in closest.iter_mut().enumerate().filter(|_| aim == Aim::Limits) {
                let values = outputs[size + 1..].iter().map(|value| Interval::new(value.lane(lane), value.lane(lane)));
                let near = self.nearness(values);
                if near.0 > closest.0.0 {
                    *closest = (near, time);
                }
            }
        }

        let mut weights = vec![Doubles::default(); size + 1 + self.limits.len()];
        weights[size] = Lanes::splat(f64::from(aim == Aim::Cost));
        for (time, variables) in path.chunks(size).take(steps).enumerate().rev() {
            weights[size + 1..].fill(Lanes::default());
            for (lane, &((_, limit, sign), when)) in closest.iter().enumerate() {
                if aim == Aim::Limits && when == time {
                    weights[size + 1 + limit].set_lane(lane, sign);
                }
            }
            let notes = &forward.run(&[variables])[weights.len()..];
            let costate = backward.run(&[notes, &weights]);
            weights[..varying].copy_from_slice(costate);
        }
        weights
    }
}
