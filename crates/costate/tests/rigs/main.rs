//! From a log alone to a verdict that holds on the true plant, over generated rigs.
//!
//! A few are tried by default. `RIGS=0..200` tries those, and `--nocapture` prints a line for each.

mod rig;

use costate::identify::{Column, Columns, Log, Record, Sampling, TimeColumn, fit};
use costate::{Checked, Error, Options, ProblemFile};
use rig::{Excitation, Rig};

fn solve(rig: &Rig, number: u64) -> Result<Checked, Error> {
    let required = vec![Column::named("u"), Column::named("y")];
    let columns = Columns { time: TimeColumn::Likely(None), required, optional: Vec::new() };
    let logs = [Log::parse("rig.csv", rig.log(number).as_bytes(), &columns)?];
    let model = fit(&Record::new(&logs, &["u".into()], &["y".into()], Sampling::default())?)?.model;
    costate::solve(
        &ProblemFile::from_text("rig.toml", rig.wish()).problem_on(&model.fitted_plant())?,
        &Options::default(),
    )
}

#[test]
fn what_passes_holds_its_plant_and_good_logs_mostly_pass() {
    let range = |given: String| {
        let (first, end) = given.split_once("..").expect("write RIGS=FIRST..END");
        (first.parse().unwrap()..end.parse().unwrap()).collect()
    };
    // In the last two, the loop's inverse fits the log better than the plant does.
    let numbers: Vec<u64> = std::env::var("RIGS").map_or(vec![1, 2, 3, 4, 192, 193], range);
    let (mut lost, mut tried, mut passed) = (Vec::new(), [0; 2], [0; 2]);
    for number in numbers {
        let rig = Rig::numbered(number);
        if let Some(folder) = std::env::var_os("RIGS_KEEP").map(std::path::PathBuf::from) {
            std::fs::write(folder.join(format!("{number}.csv")), rig.log(number)).unwrap();
            std::fs::write(folder.join(format!("{number}.toml")), format!("# {rig:?}\n{}", rig.wish())).unwrap();
        }
        let poor = usize::from(rig.excitation != Excitation::Good);
        tried[poor] += 1;
        let outcome = match solve(&rig, number) {
            Ok(checked) if checked.verdict.passed() => {
                let mut running = checked.trained.controller.start();
                let shortfall = rig.shortfall(!number, |reading, goal| running.step(&[reading], &[goal])[0]);
                passed[poor] += 1;
                lost.extend((shortfall.is_nan() || shortfall > 1.0).then_some(number));
                format!("passed, and errs by {shortfall:.2} of what is allowed")
            }
            Ok(checked) => format!("failed: {}", checked.verdict.causes().join(" ")),
            Err(error) => format!("refused: {}", error.to_string().lines().next().unwrap_or_default()),
        };
        println!("{number} {:?} {:?} {outcome}", rig.family, rig.excitation);
    }
    println!("good logs: {} of {} pass; poor logs: {} of {}; lost: {lost:?}", passed[0], tried[0], passed[1], tried[1]);
    assert!(lost.is_empty() && 5 * passed[0] >= 4 * tried[0]);
}
