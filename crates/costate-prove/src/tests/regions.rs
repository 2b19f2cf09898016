//! The geometry of cells, and the parts that are proved where the whole is not.

use costate_autodiff::random::{self, uniform};
use costate_autodiff::{Number, Tape};
use costate_controllers::Controller;
use nalgebra::{DMatrix, DVector};

use super::{design, work};
use crate::basin::Basin;
use crate::cells::{Cell, Region};
use crate::prove;
use crate::search::Search;

/// Follows each point down a random way of halvings, and returns how much of the cells' volume the fitting has kept.
#[track_caller]
fn assert_fitted_cells_hold(region: &Region, points: impl Iterator<Item = Vec<f64>>) -> f64 {
    let (axes, mut rng, mut kept) = (region.axes(), random::stream(5, 0), Vec::new());
    for point in points {
        let (place, mut cell) = (region.locate_point(&point), Cell::default());
        for _ in 0..4 * axes {
            let axis = uniform(&mut rng, 0.0, axes as f64) as usize;
            cell = cell.halves(axis).unwrap()[usize::from(place[axis][0] >= cell.middle(axis))];
            let part = region.fitted(&cell).expect("a cell with a point of the region is taken to have none");
            // The box that the engine is given, solved for the point afresh.
            let edges = DMatrix::from_fn(axes, axes, |k, axis| region.edge(&part, axis, k));
            let offset = DMatrix::from_fn(axes, 1, |k, _| point[k] - region.centre(&part)[k]);
            assert!(edges.lu().solve(&offset).unwrap().amax() <= 1.0, "{point:?} is cut off");
            kept.push(part[..axes].iter().map(|[_, radius]| radius).product::<f64>() / cell.volume());
        }
    }
    kept.iter().sum::<f64>() / kept.len() as f64
}

#[test]
fn fitting_a_cell_to_its_region_cuts_off_no_point_of_it() {
    let mut rng = random::stream(6, 0);
    let root = DMatrix::from_fn(4, 4, |_, _| uniform(&mut rng, -1.0, 1.0));
    let metric = &root * root.transpose();
    let on_faces = (0..500).map(|_| (0..4).map(|_| uniform(&mut rng, -1.5, 1.5).clamp(-1.0, 1.0)).collect());
    assert!(assert_fitted_cells_hold(&Region::sheared(&metric).unwrap(), on_faces) < 0.95);

    let on_sphere = (0..500).map(|_| {
        let point = DMatrix::from_fn(3, 1, |_, _| random::normal(&mut rng)).normalize() * 0.3;
        [&[uniform(&mut rng, -1.0, 1.0)], point.as_slice()].concat()
    });
    assert!(assert_fitted_cells_hold(&Region::ball(1, 3, 0.3).turned(&metric).unwrap(), on_sphere) < 0.99);
}

#[test]
fn a_basin_grows_to_the_edge_of_the_true_one_and_leaves_out_all_that_leads_into_a_trap() {
    // Beyond ±2 nothing brings `x` back, and near 1.2 it stands still.
    let plain = r#"
        dt = 1
        horizon = 200
        cost = "x^2 + y^2 + u^2"
        states = { x = { start = [-1.9, 1.9] }, y = { start = [-1, 1] } }
        controls = { u = { limits = [-0.2, 0.2] } }
        next = { x = "1.1*x + u", y = "0.9*y + 0.1*sin(x)" }"#;
    let trapped = design(&plain.replace("1.1*x + u", "x + (0.1*x + u)*min(1, max(0, 1e4*abs(x - 1.2) - 1))"));
    let (lqr, settings) = (design(plain).linear(), work(1.0));
    let search = Search::new((&trapped).into(), &lqr, &settings).unwrap();
    let (stage, _) = search.at_rest(&trapped).unwrap().unwrap();
    let (ladder, corners) = (search.ladder(&stage).unwrap(), [vec![1.0, 1.0], vec![-1.0, -1.0]]);
    let mut basin = Basin::new(&search.simulator(), &stage.frame, &corners, ladder.top).unwrap();
    basin.grow(&ladder.flow().lasting(0.3));

    let holds = |x: f64, y: f64| {
        let z = &stage.frame.matrix * (DVector::from_row_slice(&[x, y]) - stage.frame.rest_at(&[]));
        basin.proved().holds(&basin.proved().region.locate_point(z.as_slice()))
    };
    for y in [-0.9, 0.0, 0.7] {
        assert!([-1.95, -1.2, 0.0, 1.19, 1.23].iter().all(|&x| holds(x, y)), "at {y}");
        assert!([-2.0, -2.1, 2.0, 2.1, 5.0].iter().all(|&x| !holds(x, y)), "at {y}");
        // The command is on its limit all the way into the trap.
        let leading_there = std::iter::successors(Some(1.2), |x| Some((x + 0.2) / 1.1));
        assert!(leading_there.take(30).all(|x| !holds(x, y)), "at {y}");
    }
}

#[test]
fn a_swing_up_is_proved_but_for_a_sliver_that_holds_the_start_which_hangs() {
    let text = r#"
        dt = 0.1
        horizon = 200
        cost = "wrap(theta)^2 + omega^2 + torque^2"
        states = { theta = { start = [-3.1416, 3.1416], angle = true }, omega = { start = [-1, 1] } }
        controls = { torque = { limits = [-20, 20] } }
        derivatives = { theta = "omega", omega = "sin(theta) + torque" }"#;
    let design = design(text);
    let law = Tape::trace(2, |_, at| vec![at[0].sin() * -1.3 - at[1] * 0.1]);
    let controller = Controller { step: law, ..design.linear() };
    let proof = prove(&design, &controller, &work(2.0), &mut |_| ()).unwrap();
    assert!((0.9..1.0).contains(&proof.share), "{proof}");
    assert!(!proof.covers(&[std::f64::consts::PI, 0.0], &[]) && proof.covers(&[2.0, 0.0], &[]));
}

#[test]
fn in_many_dimensions_a_smaller_range_is_proved_and_ends_within_the_true_basin() {
    let list = |item: &dyn Fn(usize) -> String, joint: &str| (0..9).map(item).collect::<Vec<_>>().join(joint);
    // Each state comes back from within ±2, and from nowhere else.
    let text = |start: f64| {
        format!(
            "dt = 1\nhorizon = 60\ncost = \"{}\"\n[states]\n{}\n[controls]\n{}\n[next]\n{}",
            list(&|k| format!("x{k}^2 + u{k}^2"), " + "),
            list(&|k| format!("x{k} = {{ start = [-{start}, {start}] }}"), "\n"),
            list(&|k| format!("u{k} = {{ limits = [-1, 1] }}"), "\n"),
            list(&|k| format!("x{k} = \"1.5*x{k} + u{k}\""), "\n"),
        )
    };
    let proof = prove(&design(&text(8.0)), &design(&text(1.0)).linear(), &work(2.0), &mut |_| ()).unwrap();
    let smaller = proof.smaller.as_ref().unwrap();
    assert!((0.1..0.25).contains(&smaller.scale) && proof.share == smaller.scale.powi(9), "{proof}");
    let edge = smaller.ranges[8].1.high;
    assert!((edge - 8.0 * smaller.scale).abs() < 1e-6 && proof.covers(&[-0.999 * edge; 9], &[]));
    assert!(!proof.covers(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.001 * edge], &[]) && proof.failure.is_some());
}
