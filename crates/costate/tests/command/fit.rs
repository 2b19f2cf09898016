//! From a log to a model, to parameters, and to a controller.

use crate::{Desk, assert_near};

/// A heater with a lagging element, of which only the temperature is logged.
const OVEN: &str = "# An oven.
dt = 2
[parameters]
gain = 0.8   # degrees per percent
lag = { value = 30, range = [5, 100] }
[states]
temperature = {}
element = { start = [20, 20] }
[controls]
power = {}
[derivatives]
element = \"(20 + gain*power - element)/10\"
temperature = \"(element - temperature)/lag\"
";

const DESIGN: &str = "model = 'oven.model'
horizon = 100
cost = '(temperature - goal)^2 + 0.1*change(power)^2'
states.temperature = { start = [40, 70] }
controls.power = { limits = [0, 100] }
references.goal = { range = [50, 60] }
";

const FIT: &str = "costate fit rig.csv --time t --inputs power --outputs temperature --column temperature=Probe";

/// The oven's exact step: the element and the temperature above 20, a time of 2 later.
fn step([element, temperature]: [f64; 2], power: f64) -> [f64; 2] {
    let (fast, slow, rest) = ((-0.2_f64).exp(), (-2.0_f64 / 30.0).exp(), 0.8 * power);
    [rest + (element - rest) * fast, rest + (temperature - rest) * slow + (element - rest) * (slow - fast) / 2.0]
}

/// A folder with the oven's equations and its log as a German spreadsheet saves it, and the true temperatures.
fn rig() -> (Desk, Vec<f64>) {
    let (desk, mut text, mut state) = (Desk::with(OVEN), "Ofen 3\nt (s);Power (%);Probe (°C)\n".to_owned(), [0.0; 2]);
    let row = |row: u32| {
        let (power, temperature) = (f64::from((row / 25).pow(2) * 37 % 101), 20.0 + state[1]);
        text += &format!("{};{power};{temperature:.1}\n", 2 * row).replace('.', ",");
        state = step(state, power);
        temperature
    };
    let truth = (0..600).map(row).collect();
    desk.write("rig.csv", text);
    (desk, truth)
}

/// The largest error of what `predict` prints.
fn worst_error(desk: &Desk, model: &str, truth: &[f64]) -> f64 {
    let printed = desk.expect(0, &format!("costate predict {model} rig.csv --warmup 5")).stdout;
    assert_eq!((printed.lines().next(), printed.lines().count()), (Some("time,temperature"), truth.len() + 1));
    let values = printed.lines().skip(1).map(|line| line.split_once(',').unwrap().1.parse::<f64>().unwrap());
    values.zip(truth).map(|(found, truth)| (found - truth).abs()).fold(0.0, f64::max)
}

#[test]
fn a_log_alone_gives_a_controller_for_the_true_plant() {
    let (desk, truth) = rig();
    let output = desk.expect(0, &format!("{FIT} --out oven.model"));
    assert!(output.stdout.contains("linear, order 2") && output.stderr.contains("decimal marks"), "{}", output.stdout);
    assert!(String::from_utf8(desk.read("oven.model.html")).unwrap().contains("<svg"));
    assert!(worst_error(&desk, "oven.model", &truth) < 0.1);

    desk.write("design.toml", DESIGN);
    desk.succeed("train design.toml --out out");
    let controller = desk.controller();
    let (mut running, mut state) = (controller.start(), [45.0, 25.0]);
    for _ in 0..200 {
        state = step(state, running.step(&[20.0 + state[1]], &[55.0])[0]);
    }
    assert_near(20.0 + state[1], 55.0, 2e-3);
}

#[test]
fn estimates_replace_only_their_own_numbers() {
    let (desk, truth) = rig();
    desk.write("p.toml", OVEN.replace("0.8 ", "'1/2' ").replace("30,", "60,"));
    let fit = "fit rig.csv --equations p.toml --estimate lag,gain --column temperature=Probe --out found.toml";
    assert!(desk.expect(0, &format!("costate {fit}")).stdout.contains("standard error"));
    let found = String::from_utf8(desk.read("found.toml")).unwrap();
    let between = |before: &str, after: char| found.split_once(before).unwrap().1.split_once(after).unwrap().0;
    let (gain, lag) = (between("gain = ", ' '), between("value = ", ','));
    assert_eq!(found.replace(gain, "0.8").replace(lag, "30"), OVEN);
    assert_near(gain.parse().unwrap(), 0.8, 1e-3);
    assert_near(lag.parse().unwrap(), 30.0, 1e-3);
    assert!(worst_error(&desk, "found.toml --column temperature=Probe", &truth) < 0.1);

    desk.write("p.toml", OVEN.replace("30, range = [5", "60, range = [50"));
    desk.stop(2, fit, "outside its range [50, 100]");
    assert_eq!(desk.read("found.toml"), found.as_bytes());
}

#[test]
fn estimates_written_into_another_folder_still_find_their_tables() {
    let (desk, truth) = rig();
    desk.expect(0, "mkdir 'my \"tables\"' && ln -s 'my \"tables\"' link && echo '0,0\n100,100' > link/heat.csv");
    let tables = "[tables]\nheat = { file = 'my \"tables\"/heat.csv' }\n";
    desk.write("p.toml", OVEN.replace("gain*power", "gain*heat(power)") + tables);
    let fit = "fit rig.csv --equations p.toml --estimate gain --column temperature=Probe --out";
    for out in ["found.toml", "new/deeper/found.toml", "link/found.toml"] {
        desk.expect(0, &format!("costate {fit} {out}"));
        assert!(worst_error(&desk, &format!("{out} --column temperature=Probe"), &truth) < 0.1);
    }
    assert!(desk.read("found.toml").ends_with(tables.as_bytes()));
    assert!(String::from_utf8(desk.read("new/deeper/found.toml")).unwrap().contains("file = \"../../my"));
    desk.stop(2, &format!("{fit} link/heat.csv"), "would replace");
}

#[test]
fn a_model_file_of_version_one_still_opens() {
    let (desk, truth) = rig();
    let mut bytes = include_bytes!("fixtures/oven-v1.model").to_vec();
    desk.write("old.model", &bytes);
    assert!(worst_error(&desk, "old.model", &truth) < 0.1);
    let model = costate::fit::load_model(&desk.path("old.model")).unwrap();
    costate::fit::save_model(&desk.path("again.model"), &model).unwrap();
    // Between the frame's twelve bytes and its four, the second version begins with the first.
    assert!(
        desk.read("again.model")[12..].starts_with(&bytes[12..bytes.len() - 4]),
        "something was lost on the way in"
    );
    assert_eq!(costate::fit::load_model(&desk.path("again.model")).unwrap(), model);
    bytes[100] ^= 1;
    desk.write("old.model", bytes);
    desk.stop(2, "predict old.model rig.csv", "damaged");
}

#[test]
fn mistakes_are_refused_and_cost_no_data() {
    let (desk, _) = rig();
    let log = desk.read("rig.csv");
    assert!(desk.expect(2, &format!("{FIT} --out ./rig.csv")).stderr.contains("would replace"));
    assert!(desk.expect(2, &format!("{FIT} --out p.toml")).stderr.contains("would replace"));
    assert_eq!((desk.read("rig.csv"), desk.read("p.toml")), (log, OVEN.into()));
    desk.stop(2, "fit rig.csv --inputs power --outputs heat --out m", "`Probe (°C)`");
    desk.stop(2, "fit rig.csv --inputs power --outputs power --out m", "listed twice");
    desk.stop(2, "fit rig.csv --inputs power --outputs Probe --column heat=Probe --out m", "`heat`");
    desk.stop(2, "fit rig.csv --equations p.toml --estimate lag --out m", "no column for any of `temperature`");
    desk.stop(
        2,
        "fit rig.csv --equations p.toml --estimate mass --column temperature=Probe --out m",
        "no parameter `mass`",
    );
}

#[test]
fn a_report_gives_the_plant_in_an_engineers_terms_and_an_error_that_predict_bears_out() {
    let (desk, _) = rig();
    let said = desk.expect(0, &format!("{FIT} --out oven.model")).stdout;
    let cells = |start: &str| -> Vec<Vec<&str>> {
        said.lines()
            .filter(|line| line.trim_start().starts_with(start))
            .map(|line| line.split_whitespace().collect())
            .collect()
    };
    let number = |cell: &str| cell.parse::<f64>().unwrap();
    assert_near(number(cells("power")[0][2]), 0.8, 1e-3);
    assert_near(number(cells("lag")[0][1]), 30.0, 1e-2);
    assert_near(number(cells("lag")[1][1]), 10.0, 2e-2);

    let (log, printed) =
        (String::from_utf8(desk.read("rig.csv")).unwrap(), desk.expect(0, "costate predict oven.model rig.csv").stdout);
    let logged = log.lines().skip(2).map(|line| number(&line.rsplit(';').next().unwrap().replace(',', ".")));
    let errors = printed
        .lines()
        .skip(1)
        .zip(logged)
        .skip(5)
        .map(|(line, logged)| number(line.split_once(',').unwrap().1) - logged);
    let error = (errors.map(|error| error * error).sum::<f64>() / 595.0).sqrt();
    assert_near(number(cells("temperature")[0][4]) / error, 1.0, 1e-3);
}

#[test]
fn overrides_and_logs_without_a_header_or_a_time_are_taken() {
    let (desk, truth) = rig();
    let log = String::from_utf8(desk.read("rig.csv")).unwrap();
    desk.write(
        "bare.csv",
        log.lines().skip(2).map(|line| format!("{}\n", line.split_once(';').unwrap().1)).collect::<String>(),
    );
    let fit = "fit bare.csv --inputs power --outputs temperature --out m";
    desk.stop(2, fit, "--column power=2");
    let fit = format!("{fit} --column power=1 --column temperature=2");
    desk.stop(2, &fit, "--dt");
    desk.stop(2, &format!("{fit} --dt 2 --order 40"), "from 1 to 7 states");
    desk.stop(2, &format!("{fit} --dt 2 --delay 1,2"), "one for each");
    desk.stop(2, &format!("{fit} --dt 2 --delay 5000"), "leaves none to fit");
    desk.stop(2, &format!("{fit} --dt 2 --angles power"), "none of the outputs");
    assert!(
        desk.expect(0, &format!("costate {fit} --dt 2 --linear --order 3 --delay -1"))
            .stdout
            .contains("linear, order 3")
    );
    let model = costate::fit::load_model(&desk.path("m")).unwrap();
    assert_eq!((model.dt, model.actuators[0].delay), (2.0, -1));
    assert!(worst_error(&desk, "m --column power=Power --column temperature=Probe", &truth) < 0.2);
    assert_eq!(desk.expect(0, "costate predict m bare.csv").stdout.lines().nth(2).unwrap()[..4], *"2.0,");
}

#[test]
fn training_refuses_a_model_that_misses_its_log_and_blames_a_model_that_cannot_reach() {
    let (desk, _) = rig();
    desk.expect(0, &format!("{FIT} --out oven.model"));
    desk.write("design.toml", DESIGN.replace("[50, 60]", "[50, 160]"));
    desk.stop(2, "train design.toml --out out", "the fitted model puts");

    let rows = (0..400_u32).map(|row| {
        format!(
            "{row},{},{}\n",
            (row / 25).pow(2) * 37 % 101,
            row.wrapping_mul(2_654_435_761).rotate_left(row % 31) % 97
        )
    });
    desk.write("rig.csv", "t,power,Probe\n".to_owned() + &rows.collect::<String>());
    assert!(desk.expect(0, &format!("{FIT} --out oven.model")).stdout.contains("cannot support a controller"));
    desk.write("design.toml", DESIGN);
    desk.stop(2, "train design.toml --out out", "larger steps");
}
