//! Critic targets and controller steps at given states, for any law and critic, in double precision.

use costate_autodiff::{LANES, Lanes, Machine, Pack, Tape};
use costate_controllers::closed_loop::unpacked;
use costate_critics::target;
use nalgebra::{DMatrix, DVector};

use crate::backup::{Backup, Moments, Nodes};
use crate::{Mixture, Normal, Rule, Task};

/// The slopes of `h = KL(s ‖ sᴵ) + E V(x′) + ln c − ln cᴵ` under one component of the controller. All are zero at the
/// optimum.
#[derive(Clone, Debug, PartialEq)]
pub struct Slopes {
    /// `E[h]`, less the whole mixture's.
    pub level: f64,
    /// `g = E[∇ᵤh]`.
    pub gradient: DVector<f64>,
    /// `H = E[∇ᵤ²h]`, found from first derivatives as the symmetric part of `E[∇ᵤh εᵀ] D⁻¹`.
    pub curvature: DMatrix<f64>,
}

/// What one step ahead shows at one state.
#[derive(Clone, Debug, PartialEq)]
pub struct Outlook {
    /// The critic's target: the total derivative by the state of the law's cost, one step and then the critic's.
    pub costate: Vec<f64>,
    /// What the law gives here.
    pub law: Mixture<f64>,
    /// For each of its components, which way is downhill.
    pub slopes: Vec<Slopes>,
}

/// Differentiates the Bellman equation of a [`Task`]: Equations 12 and 13 of the paper, extended to covariances that
/// depend on state and control, and to mixtures.
#[derive(Clone, Debug)]
pub struct Lookahead {
    states: usize,
    controls: usize,
    backup: Backup<f64>,
    nodes: Nodes<f64>,
}

impl Lookahead {
    /// For laws with this many components, taking expectations by `rule`.
    pub fn new(task: &Task, components: usize, rule: &Rule) -> Self {
        let (states, controls) = (task.states, task.controls);
        Self { states, controls, backup: Backup::new(task, components), nodes: rule.lanes(task) }
    }

    /// The outlook at each point. `law` maps a point to a [flat mixture](Mixture::flat), and `critic` to its costate.
    ///
    /// # Panics
    /// If the sizes of the tapes, the points or the rule do not fit the task.
    pub fn at(&mut self, law: &Tape, critic: &Tape, points: &[Vec<f64>]) -> Vec<Outlook> {
        let [mut density, mut dual, mut critic] = [law, &law.pullback(self.states), critic].map(Machine::new);
        let mut gradient = vec![Lanes::default(); law.outputs().len()];
        let mut outlooks = Vec::with_capacity(points.len());
        for batch in points.chunks(LANES) {
            let entry = |index: usize| Lanes::<f64>::from_fn(|lane| batch[lane % batch.len()][index]);
            let point: Vec<_> = (0..law.inputs()).map(entry).collect();
            let law = density.run(&[&point]);
            self.backup.expect(&point, law, &self.nodes, &mut |x, costate| costate.copy_from_slice(critic.run(&[x])));
            self.backup.gradient(0.0, &mut gradient);
            let shares = self.backup.direct.iter().zip(dual.run(&[&point, &gradient]));
            let costate: Vec<_> = shares.map(|(&direct, &through_law)| target::costate(direct, through_law)).collect();
            outlooks.extend((0..batch.len()).map(|lane| {
                let law = Mixture::from_flat(self.controls, &unpacked(law, lane));
                let slopes = self.backup.moments.iter().zip(&law.components);
                let slopes = slopes.map(|(moments, component)| Slopes::new(moments, lane, component)).collect();
                Outlook { costate: unpacked(&costate, lane), law, slopes }
            }));
        }
        outlooks
    }
}

impl Slopes {
    fn new(moments: &Moments<f64>, lane: usize, component: &Normal<f64>) -> Self {
        let size = component.mean.len();
        let half =
            DMatrix::from_row_slice(size, size, &unpacked(&moments.spread, lane)) * component.inverse_factor() * 0.5;
        let (level, gradient) = (moments.level.lane(lane), unpacked(&moments.slope, lane).into());
        Self { level, gradient, curvature: half.transpose() + half }
    }
}
