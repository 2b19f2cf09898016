//! A proof that is made only where it costs little.

use std::time::Duration;

use costate_controllers::Controller;
use costate_controllers::design::Design;

use crate::cells::Region;
use crate::cover::Cover;
use crate::flow::Target;
use crate::forecast::Forecast;
use crate::ladder::CHEAP;
use crate::program::step_seconds;
use crate::search::Search;
use crate::witness::random_starts;
use crate::{Clock, Proof, Settings};

/// The seconds of work, by [`Clock::Work`].
const TIME: f64 = 0.1;
/// The least that a proof takes is about so many cells to each axis, each for this share of the horizon.
const CELLS: f64 = 8.0;
const OF_HORIZON: f64 = 0.25;
/// The starts that the forecast follows, which fill a register, and the ball that it takes the ladder to reach.
const PROBES: usize = 8;
const LIKELY_BALL: f64 = 0.1;

/// Proves the whole range if that takes about a tenth of a second, or finds a start that fails on the way.
///
/// Otherwise there is nothing, and for most loops at next to no cost. The work is counted, not timed, so the result is
/// the same on every run.
pub fn prove_quickly(design: &Design, controller: &Controller) -> Option<Proof> {
    let problem = design.problem();
    let ranges = problem.states.iter().map(|it| it.start).chain(problem.references.iter().map(|it| it.range));
    let axes = ranges.chain(problem.parameters.iter().filter_map(|it| it.range)).filter(|it| it.low < it.high).count();
    let least_steps = CELLS.powi(axes as i32) * OF_HORIZON * problem.horizon as f64;
    // No continuous loop shrinks a circle to a point.
    let has_circle = problem.states.iter().any(|state| state.angle && state.start.radius() > 3.0);
    let weights = controller.step.layers().iter().map(|layer| layer.rows() * layer.columns()).sum();
    let units = controller.step.layers().iter().map(|layer| layer.rows()).sum();
    if has_circle || least_steps * step_seconds(axes, units, weights) > TIME {
        return None;
    }

    let settings = Settings { time: Duration::from_secs_f64(TIME), clock: Clock::Work };
    let search = Search::new(design.into(), controller, &settings).ok()?;
    let (stage, offsets) = search.at_rest(design).ok()?.ok()?;
    let (flow, axes) = (search.flow(&stage, Target::Ball(LIKELY_BALL)), search.system.axes());
    let (probes, affordable) = (random_starts(axes, PROBES).collect::<Vec<_>>(), TIME / flow.step.seconds());
    let forecast = Forecast::new(&flow, Region::cube(axes), &probes, 2.0 * affordable);
    if !forecast.reaches_all() || forecast.total() > affordable {
        return None;
    }

    let mut proof = search.blank();
    let mut ladder = search.ladder(&stage)?;
    proof.rests(&stage.frame, ladder.tube(), &offsets);
    ladder.raise(CHEAP.min((forecast.total() / 8.0) as usize), f64::INFINITY);
    let mut cover = Cover::new(Region::cube(axes));
    while cover.abandoned == 0 && cover.extend(&ladder.flow()) {}
    proof.conclude(cover);
    search.find_failure(&mut proof);
    (proof.is_whole() || proof.failure.is_some()).then_some(proof)
}
