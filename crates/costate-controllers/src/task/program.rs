//! The controller of a task: its policy, with the estimator, the predictor, the limits and the clock around it.

use costate_autodiff::{Graph, Number, Tape, Var};
use costate_plants::{Ending, Interval, Measurement, StateKind};

use super::belief::{Belief, largest};
use super::outlook::price_of_returning;
use super::{Lookahead, Method, Strictness, TaskDesign};
use crate::observer::{Memory, all_finite, below, select};
use crate::{Cell, Controller, Port, Tracking};

/// The name of the public cell that tells whether the task has ended.
pub const DONE: &str = "done: 1 from the step at which the task has ended, and 0 before";

/// What training has found.
#[derive(Clone, Debug)]
pub struct Policy {
    /// How it was trained.
    pub method: Method,
    /// And with what prices, which a policy that chooses goes on weighing.
    pub strictness: Strictness,
    /// From the observation to the commands asked for; or to those that the options leave open.
    pub actor: Tape,
    /// From the observation to its value, in typical costs of a step. Only a policy that chooses reads it.
    pub critic: Tape,
}

impl TaskDesign {
    /// The whole controller. Once the task has ended, and while a state is not finite, it gives the commands from before
    /// the task, as far as limits, rates and dwell times allow.
    pub fn controller(&self, policy: &Policy) -> Controller {
        let (problem, graph, ports) = (&self.problem, Graph::new(), self.ports());
        let readings = graph.inputs(ports.len());
        let reference = problem.finite_references(&graph.inputs(problem.references.len()));
        let (mut memory, zero) = (Memory::new(&graph), graph.constant(0.0));
        let started = memory.recall(Cell::new("commands given"));
        let mut recall_if = |needed: bool, name: String| if needed { memory.recall(Cell::new(name)) } else { zero };
        let elapsed = recall_if(self.task.ends(), "steps taken".to_owned());
        let wait: Vec<_> =
            problem.controls.iter().map(|it| recall_if(it.dwell > 1, format!("dwell of {}", it.name))).collect();
        let lines: Vec<_> = problem
            .controls
            .iter()
            .map(|it| memory.recall_many(&Cell::new(format!("past {}", it.name)), it.delay + 1))
            .collect();
        let filled =
            |(line, before): (&Vec<_>, f64)| line.iter().map(|&cell| select(started, cell, zero + before)).collect();
        let past = lines.iter().zip(self.commands_before()).map(filled).collect();
        let mut belief = Belief { state: readings.clone(), reference, past, wait: wait.clone(), elapsed };
        let mut filter = Vec::new();
        if let Some(estimator) = &self.estimator {
            let cells = memory.recall_many(&Cell::new("estimator"), estimator.cells());
            filter = estimator.update(&cells, [&readings, &belief.acted(), &belief.reference], false);
            memory.store_many(&cells, filter.iter().copied());
            belief.state = estimator.estimates(&filter).to_vec();
        }
        belief.state.resize(problem.states.len(), zero);
        let belief = self.clocked(belief);

        let sound = all_finite(&graph, self.relevant_states().into_iter().map(|state| belief.state[state]));
        let mut going = sound;
        if self.task.ends() {
            let done = memory.recall(Cell { name: DONE.to_owned(), learnt: false, public: true });
            let ended = done.max(self.has_ended(&belief, &filter, sound));
            memory.store(done, ended);
            memory.store(elapsed, elapsed + 1.0);
            going = going * (-ended + 1.0);
        }
        let doubts = self.heeded_doubts(&belief, &filter);
        let asked = self.asked(&self.ahead(&belief), doubts.as_deref(), policy, &mut memory);
        let mut commands = self.commands(&belief, &asked);
        for (control, (command, before)) in commands.iter_mut().zip(self.commands_before()).enumerate() {
            let idle = self.allowed(&belief, control, zero + before);
            *command = select(going, command.finite_or(idle), idle);
        }
        let next = self.remembering(&belief, &commands);
        memory.store(started, zero + 1.0);
        memory.store_many(&lines.concat(), next.past.concat());
        wait.into_iter()
            .zip(next.wait)
            .filter(|(cell, _)| *cell != zero)
            .for_each(|(cell, left)| memory.store(cell, left));

        let lines = lines.iter().map(|line| memory.position(line[0])..memory.position(line[0]) + line.len()).collect();
        let tracking = Tracking { started: memory.position(started), lines, slopes: vec![Vec::new(); commands.len()] };
        let (cells, next) = memory.finish();
        let mut controller = Controller::on_states(problem, cells, graph.finish(&[commands, next].concat()));
        (controller.measurements, controller.actuation.tracking) = (ports, Some(tracking));
        controller
    }

    /// The sensors; or else the states, but for the clock.
    fn ports(&self) -> Vec<Port> {
        let states = self.problem.states.iter().zip(&self.scales.ranges).filter(|(it, _)| it.kind != StateKind::Clock);
        let sensor = |sensor: &Measurement| {
            let (ranges, mut rng) = (self.problem.ranges(), costate_autodiff::random::stream(0, 0));
            let ranges =
                self.scales.ranges[..self.problem.states.len()].iter().chain(&ranges[self.problem.states.len()..]);
            let reading =
                |_| sensor.value.evaluate(&ranges.clone().map(|range| range.draw(&mut rng)).collect::<Vec<_>>())[0];
            let readings = (0..64).map(reading).filter(|it| it.is_finite()).map(|it| Interval::new(it, it));
            let range = readings.reduce(Interval::hull).unwrap_or(Interval::ALL);
            Port { name: sensor.name.clone(), range }
        };
        match &self.problem.measurements[..] {
            [] => states.map(|(state, &range)| Port { name: state.name.clone(), range }).collect(),
            sensors => sensors.iter().map(sensor).collect(),
        }
    }

    fn has_ended<'g>(&self, belief: &Belief<'g>, filter: &[Var<'g>], sound: Var<'g>) -> Var<'g> {
        if self.task.ending == Ending::Horizon {
            return below(-belief.elapsed, 0.5 - self.problem.horizon as f64);
        }
        below(largest(sound, &self.errors_in_doubt(belief, &self.doubts(belief, filter))), 1.0) * sound
    }

    fn asked<'g>(
        &self,
        ahead: &Belief<'g>,
        doubts: Option<&[Var<'g>]>,
        policy: &Policy,
        memory: &mut Memory<'g>,
    ) -> Vec<Var<'g>> {
        let graph = ahead.elapsed.graph();
        let Method::Values(lookahead) = policy.method else {
            return graph.call(&policy.actor, &[&self.observation(ahead, self.is_timed())]);
        };
        let now = self.chooser_sees(ahead);
        let mut open = graph.call(&policy.actor, &[&now]).into_iter();
        // Where the critic has a false hollow, a policy that may undo its last move would rock there for ever.
        let before = self.must_move().then(|| memory.recall_many(&Cell::new("last observation"), now.len()));
        before
            .iter()
            .for_each(|cells| memory.store_many(cells, now.iter().map(|it| it.finite_or(graph.constant(0.0)))));
        let mut weighed = |option: &Vec<Option<f64>>| {
            let asked: Vec<_> =
                option.iter().filter_map(|it| it.map(|it| graph.constant(it)).or_else(|| open.next())).collect();
            let outlook = self.outlook(ahead, doubts, &asked, Lookahead { hold: 1, ..lookahead }, policy.strictness);
            let (seen, &[known, weight, guess]) = outlook.split_last_chunk().expect("an outlook ends with these");
            let known = before.as_ref().map_or(known, |before| known + price_of_returning(seen, before));
            let future =
                Interval::new(self.floor(), f64::INFINITY).clip(guess + graph.call(&policy.critic, &[seen])[0]);
            (known + weight * future, asked)
        };
        // An option whose worth is no number is passed over.
        let better = |(least, best): (Var<'g>, Vec<Var<'g>>), (value, asked): (Var<'g>, Vec<Var<'g>>)| {
            let least = least.finite_or(value + value.abs() + 1.0);
            let choose = |(new, old)| value.if_less(least, new, old);
            (choose((value, least)), asked.into_iter().zip(best).map(choose).collect())
        };
        self.options().iter().map(&mut weighed).reduce(better).expect("there is always an option").1
    }
}
