//! Architectures, strategies and sampling intervals compared on the pole-cart.

use std::path::Path;

use anyhow::Result;
use costate_plants::chapter::Task;
use costate_strategies::online::Schedule;

use super::scores::{FROZEN, Scores};
use super::study::{Reading, Setup, Study};
use crate::dhp::table::{Row, Verdict, list, numbers};
use crate::dhp::trials::{TRIALS, falling};
use crate::figure::{Mark, Panel, save};

const ANGLE_ONLY: [Setup; 3] = [Setup::new(2, 1), Setup::new(3, 1), Setup::new(3, 3)];
const WITH_POSITION: [Setup; 3] = [Setup::new(4, 1), Setup::new(6, 1), Setup::new(6, 3)];
const INTERVALS: [f64; 6] = [0.1, 0.05, 0.025, 0.0125, 0.006_25, 0.003_125];

/// A study with its main test: from wide angles for θ-only, and from the lessons' for θ-x.
struct Tested {
    study: Study,
    scores: Scores,
}

fn tested(setups: impl IntoIterator<Item = Setup>) -> Result<Vec<Tested>> {
    let test = |setup: Setup| {
        let study = setup.study()?;
        Ok(Tested { scores: if setup.task() == Task::Angle { study.wide()? } else { study.usual()? }, study })
    };
    setups.into_iter().map(test).collect()
}

type Measure = fn(&Tested) -> f64;
const DROPS: Measure = |tested| tested.study.drops.median();
const ANGLE_COST: Measure = |tested| tested.scores.angle_cost().median();
const POSITION_COST: Measure = |tested| tested.scores.position_cost().median();

fn each(studies: &[Tested], measure: Measure) -> Vec<f64> {
    studies.iter().map(measure).collect()
}

/// A panel per measure, with a named series for each group of studies.
fn compare(groups: &[(String, Vec<Tested>)], across: &str, categories: &[String], mark: Mark) -> Vec<Panel> {
    let measures = [
        ("(a) drops in training", DROPS),
        ("(b) θ² cost in tests", ANGLE_COST),
        ("(c) x² cost in tests", POSITION_COST),
    ];
    let shown = if groups[0].1[0].study.setup.task() == Task::Angle { 2 } else { 3 };
    let panel = |&(title, measure)| {
        let series = |panel: Panel, (name, studies): &(String, Vec<Tested>)| {
            panel.with(mark, name, (0..).map(f64::from).zip(each(studies, measure)))
        };
        let axes = Panel::new(title, across, "median of 100 trials").categories(categories);
        groups.iter().fold(if mark == Mark::Bars { axes } else { axes.logarithmic() }, series)
    };
    measures[..shown].iter().map(panel).collect()
}

pub fn architectures(out: &Path) -> Result<Vec<Row>> {
    let (small, large) = (tested(ANGLE_ONLY)?, tested(WITH_POSITION)?);
    let ordered = [&small, &large].map(|studies| falling(&each(studies, DROPS)));
    let helps = ANGLE_COST(&small[1]) < ANGLE_COST(&small[0]);

    let (mut panels, mut shifted, mut wide, mut wide_b) =
        ([Vec::new(), Vec::new()], Vec::new(), Vec::new(), Vec::new());
    for Tested { study, scores } in &large {
        let from_aside = study.score(FROZEN, &[(1.5, 0.0)])?;
        let shown = (0..TRIALS).find(|&trial| scores.0[trial].settled && from_aside.0[trial].settled).unwrap_or(0);
        panels[0].push(study.response(&format!("{} from 7.5°", study.setup.name()), shown, FROZEN, (0.0, 7.5))?);
        panels[1].push(study.response(&format!("{} from 1.5 m", study.setup.name()), shown, FROZEN, (1.5, 0.0))?);
        shifted.push(from_aside.settled());
        wide.push(study.wide()?.up());
        wide_b.push(Setup { reading: Reading::B, ..study.setup }.study()?.wide()?.up());
    }
    let panels: Vec<_> = panels.into_iter().flatten().collect();
    save(&out.join("dhp-11.svg"), "Fig 11. θ-x responses: the first trial of each that settles", 3, &panels)?;

    let costs = each(&large, POSITION_COST);
    let far_worse = |up: &[usize]| 2 * up[2] < up[1];
    Ok(vec![
        Row {
            name: "P5",
            chapter: "Figs 12a, 13a: bigger networks drop less",
            ours: format!(
                "drops of 2-1-1, 3-1-1, 3-3-1: {}. Of 4-1-1, 6-1-1, 6-3-1: {}",
                numbers(each(&small, DROPS)),
                numbers(each(&large, DROPS))
            ),
            verdict: Verdict::of(&ordered),
            criteria: vec![("both orders hold", ordered == [true; 2])],
        },
        Row {
            name: "P6",
            chapter: "Fig 12b: the angular acceleration as an input helps somewhat",
            ours: format!(
                "wide θ² cost of 2-1-1: {}. Of 3-1-1: {}",
                small[0].scores.angle_cost(),
                small[1].scores.angle_cost()
            ),
            verdict: Verdict::of(&[helps]),
            criteria: vec![("3-1-1's median is lower", helps)],
        },
        Row {
            name: "P7",
            chapter: "Figs 11, 13b, 13c: 6-1-1 responds best, and more hidden units generalise far worse",
            ours: format!(
                "4-1-1, 6-1-1, 6-3-1: x² cost {}; θ² cost {}; settled from 1.5 m {}; wide {} (B: {})",
                numbers(costs.clone()),
                numbers(each(&large, ANGLE_COST)),
                list(shifted, ", "),
                list(&wide, ", "),
                list(&wide_b, ", ")
            ),
            verdict: Verdict::of(&[costs[1] < costs[0].min(costs[2]), far_worse(&wide) && far_worse(&wide_b)]),
            criteria: Vec::new(),
        },
    ])
}

pub fn strategies(out: &Path) -> Result<Vec<Row>> {
    let schedules = Schedule::all(Schedule::EPOCH);
    let mut drops = Vec::new();
    for (number, task, setups) in [(12, "θ-only", ANGLE_ONLY), (13, "θ-x", WITH_POSITION)] {
        let group =
            |schedule: Schedule| Ok((schedule.to_string(), tested(setups.map(|setup| Setup { schedule, ..setup }))?));
        let groups = schedules.into_iter().map(group).collect::<Result<Vec<_>>>()?;
        let panels = compare(&groups, "", &setups.map(Setup::name), Mark::Bars);
        let caption = format!("Fig {number}. {task} controllers by architecture and strategy");
        save(&out.join(format!("dhp-{number}.svg")), &caption, panels.len(), &panels)?;
        drops.push(groups.iter().map(|(_, studies)| DROPS(&studies[1])).collect::<Vec<_>>());
    }
    let alike = drops.iter().all(|drops| drops[2..].iter().all(|shadow| (shadow / drops[0] - 1.0).abs() <= 0.2));
    let slower = drops.iter().all(|drops| drops[1] >= 1.8 * drops[0]);
    let settled = Setup { schedule: schedules[1], ..ANGLE_ONLY[1] }.study()?.usual()?.settled();
    let up_with = |epoch: u64| -> Result<usize> {
        Ok(Setup { schedule: Schedule::ShadowCriticA(epoch.try_into()?), ..WITH_POSITION[1] }.study()?.usual()?.up())
    };
    Ok(vec![Row {
        name: "P8",
        chapter: "Figs 12, 13: Shadow Critic is like Classical, and Flip/Flop takes twice as long",
        ours: format!(
            "drops under {}. 3-1-1: {}. 6-1-1: {}. Flip/Flop 3-1-1: {settled} settled. \
             Shadow Critic a, 6-1-1, with epochs of 50 and 200: {} and {} up",
            list(schedules, ", "),
            numbers(drops[0].clone()),
            numbers(drops[1].clone()),
            up_with(50)?,
            up_with(200)?
        ),
        verdict: Verdict::of(&[alike, slower]),
        criteria: vec![
            ("shadows within 20 % of Classical", alike),
            ("Flip/Flop ≥ 1.8 times it", slower),
            ("with ≥ 98 settled", settled >= 98),
        ],
    }])
}

pub fn sampling(out: &Path) -> Result<Vec<Row>> {
    let sweep = |number: usize, task: &str, setups: &[Setup]| -> Result<Vec<Tested>> {
        let group = |setup: &Setup| Ok((setup.name(), tested(INTERVALS.map(|dt| Setup { dt, ..*setup }))?));
        let mut groups = setups.iter().map(group).collect::<Result<Vec<_>>>()?;
        let panels =
            compare(&groups, "sampling interval (ms)", &INTERVALS.map(|dt| (1e3 * dt).to_string()), Mark::Line);
        let caption = format!("Fig {number}. {task} controllers by sampling interval");
        save(&out.join(format!("dhp-{number}.svg")), &caption, panels.len(), &panels)?;
        Ok(groups.swap_remove(0).1)
    };
    let (small, large) = (sweep(14, "θ-only", &ANGLE_ONLY[1..2])?, sweep(15, "θ-x", &WITH_POSITION[1..])?);
    let (drops, costs) = (each(&small, DROPS), each(&small, ANGLE_COST));
    let (never_rise, fifth) = (drops.is_sorted_by(|a, b| a >= b), 5.0 * drops[5] <= drops[0]);
    let levels_off = costs[4] - costs[5] < costs[0] - costs[1];
    let fewer = falling(&each(&large, DROPS));
    Ok(vec![
        Row {
            name: "P9",
            chapter: "Fig 14: θ-only gains from faster sampling, and then levels off",
            ours: format!(
                "3-1-1 at 0.1 s, halved five times: drops {}; wide θ² cost {}",
                numbers(drops),
                numbers(costs)
            ),
            verdict: Verdict::of(&[never_rise && fifth, levels_off]),
            criteria: vec![("drops never rise", never_rise), ("the last is ≤ 1/5 of the first", fifth)],
        },
        Row {
            name: "P10",
            chapter: "Fig 15: so does θ-x",
            ours: format!(
                "6-1-1: drops {}; x² cost {}; up {}",
                numbers(each(&large, DROPS)),
                numbers(each(&large, POSITION_COST)),
                list(large.iter().map(|tested| tested.scores.up()), ", ")
            ),
            verdict: Verdict::of(&[fewer, falling(&each(&large, POSITION_COST))]),
            criteria: vec![("drops fall at each halving", fewer)],
        },
    ])
}
