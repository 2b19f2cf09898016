//! Logs as people save them give the numbers of a clean one, or an error that names the cause.

use costate_identify::{Column, Columns, Log, TimeColumn};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::read;

const CLEAN: &str = "time,u,y\n0,1200.5,20.25\n0.5,0,-3\n1,7,0.125\n";

#[test]
fn every_usual_form_gives_the_same_numbers() {
    let semicolons = CLEAN.replace(',', ";").replace('.', ",");
    let forms = [
        (CLEAN.replace('\n', "\r\n"), ""),
        (CLEAN.replace('\n', "\r"), ""),
        (format!("\u{feff}{CLEAN}"), ""),
        (CLEAN.replace('\n', ",\n"), ""),
        (CLEAN.replace(',', ", ").replace("-3", "\u{2212}3"), ""),
        (format!("\"{}", CLEAN.replace(',', "\",\"").replace('\n', "\"\n\"")) + "\"", "empty row"),
        (CLEAN.replace("1200.5", "\"1,200.5\""), ""),
        (CLEAN.replace(',', "\t"), "separator"),
        (CLEAN.replace(',', "   "), "separator"),
        (semicolons.replace("1200", "1.200"), "decimal marks"),
        (semicolons.replace("1200", "1\u{a0}200"), "decimal marks"),
        (format!("sep=;\nThe time u and y ran\n\n{semicolons};;\n"), "skipped 2 rows above"),
        (CLEAN.replace("time,u,y", "Time (s), U [%] ,Y / mm"), "from the column `U [%]`"),
        (CLEAN.replace("y\n", "y\ns,%,mm\n"), "units"),
        (CLEAN.replace("\n1,", "\n# paused\ntime,u,y\n1,"), "repeated header"),
        (format!("{CLEAN}Total,1207.5,17.375\n"), "totals"),
        (format!("# {}", CLEAN.replace(',', " ")), "separator"),
        (format!("# run 4: time u y\n#{CLEAN}"), "1 row above"),
        (
            format!("| {}", CLEAN.replace(',', " | ").replace('\n', " |\n| ")).replacen('\n', "\n|---|---|---|\n", 1),
            "rule",
        ),
        ("note,y,u,time\nok,20.25,1200.5,0\n,-3,0,0.5\n\"a, b\",0.125,7,1\n".to_owned(), ""),
    ];
    for (text, repair) in forms {
        let log = read(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(log.time, [0.0, 0.5, 1.0], "{text}");
        assert_eq!(log.values, [[1200.5, 0.0, 7.0], [20.25, -3.0, 0.125]], "{text}");
        let told = log.repairs.iter().any(|made| made.to_string().contains(repair));
        assert!(told || repair.is_empty(), "{text}: {:?}", log.repairs);
    }
}

#[test]
fn dates_become_seconds() {
    let pairs = [
        ["2024-01-31T23:59:59.5", "2024-02-01 00:00:01"],
        ["2024-03-31T01:59:59.5+01:00", "2024-03-31T03:00:01+02:00"],
        ["31/01/2024 23:59:59.5", "01/02/2024 00:00:01"],
        ["1/31/2024 11:59:59.5 PM", "2/1/2024 12:00:01 AM"],
        ["02/03/2024 23:59:59.5", "03/03/2024 00:00:01"],
        ["03/02/24 23:59:59.5", "03/03/24 00:00:01"],
        ["31.01.2024 23:59:59.5", "01.02.2024 00:00:01"],
        ["31 Jan 2024 23:59:59.5", "1 Feb 2024 00:00:01"],
        ["2024/01/31 9:59:59.5", "2024/01/31 10:00:01"],
        ["23:59:59.5", "00:00:01"],
        ["47:59:59.5", "48:00:01"],
        ["59:59.5", "00:01.0"],
        ["0 days 23:59:59.5", "1 days 00:00:01"],
        ["2 sec", "3500 ms"],
        ["2024-10-27 02:59:59.5 +0200", "2024-10-27 02:00:01 +0100"],
        ["\"2024-01-31 23:59:59,500\"", "\"2024-02-01 00:00:01,000\""],
    ];
    for [first, second] in pairs {
        let log = read(&format!("time,u,y\n{first},1,2\n{second},3,4\n")).unwrap();
        assert_eq!(log.time, [0.0, 1.5], "{first}");
    }
}

#[test]
fn the_time_is_found_and_named() {
    let forms = [
        ("T,time_s,y\n20,0,1\n21,2,1\n", "time_s", 2.0),
        ("T,y\n0,1\n2,1\n", "T", 2.0),
        ("millis,y\n0,1\n2,1\n", "millis", 2.0),
        ("Date,Time,y\n2024-01-01,10:00:00,1\n2024-01-03,10:00:00,1\n", "Time", 172_800.0),
        ("time (mm:ss),y\n00:59,1\n01:01,1\n", "time (mm:ss)", 2.0),
        ("time,y\n00:59,1\n01:01,1\n", "time", 120.0),
    ];
    let wanted = Columns { time: TimeColumn::Likely(None), required: vec![Column::named("y")], optional: Vec::new() };
    for (text, header, step) in forms {
        let log = Log::parse("log.csv", text.as_bytes(), &wanted).unwrap();
        assert_eq!((&*log.time_header, log.time[1] - log.time[0]), (header, step));
        assert!(log.repairs.iter().any(|it| it.action == format!("took the time from the column `{header}`")));
    }
}

#[test]
fn columns_go_by_number_and_no_row_is_lost_for_want_of_a_header() {
    let numbered = |name: &str, number: &str| Column { name: name.to_owned(), headers: vec![number.to_owned()] };
    let required = vec![numbered("u", "2"), numbered("y", "3")];
    let wanted = Columns { time: TimeColumn::Named(Column::named("1")), required, optional: Vec::new() };
    let bare = CLEAN.split_once('\n').unwrap().1;
    let forms = [
        bare.into(),
        CLEAN.into(),
        format!("Rig 4\n{bare}"),
        bare.replace(',', ";").replace('.', ","),
        bare.replace(',', "  "),
        bare.replace(',', "\t"),
    ];
    for text in forms {
        let log = Log::parse("log.csv", text.as_bytes(), &wanted).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(
            (log.time, log.values),
            (vec![0.0, 0.5, 1.0], vec![vec![1200.5, 0.0, 7.0], vec![20.25, -3.0, 0.125]]),
            "{text}"
        );
    }
}

#[test]
fn daylight_saving_is_taken_out_of_local_time() {
    let local = |day: &str, times: [&str; 5]| {
        read(&times.iter().fold("time,u,y\n".to_owned(), |text, time| text + &format!("{day} {time},1,2\n")))
            .unwrap()
            .time
    };
    let even = [0.0, 1800.0, 3600.0, 5400.0, 7200.0];
    assert_eq!(local("2024-03-31", ["01:00", "01:30", "03:00", "03:30", "04:00"]), even);
    assert_eq!(local("2024-10-27", ["02:00", "02:30", "02:00", "02:30", "03:00"]), even);
    // No clock changes on a Saturday, so there the hour is a gap.
    assert_eq!(local("2024-03-30", ["01:00", "01:30", "03:00", "03:30", "04:00"])[2], 7200.0);
}

#[test]
fn cells_without_a_value_are_empty_and_reported() {
    let log = read("time,u,y\n0,n/a,1\n1,2,#DIV/0!\n2,inf,\n3,4,5\n4,12").unwrap();
    let shown = |column: &[f64]| format!("{column:?}");
    assert_eq!(
        [shown(&log.values[0]), shown(&log.values[1])],
        ["[NaN, 2.0, NaN, 4.0, NaN]", "[1.0, NaN, NaN, 5.0, NaN]"]
    );
    assert_eq!(log.repairs.iter().map(|repair| repair.line).collect::<Vec<_>>(), [2, 3, 4, 6].map(Some));
}

#[test]
fn faults_name_their_line_or_column() {
    let faults = [
        ("time,u,y\r\n0,1,2\r\n\r\n2,1,2\r\n1,1,2\r\n", "line 5: the time in column `time` runs backwards"),
        ("time,u,y\n0,1,2\n1,about 3,2\n", "line 3: `about 3` in column `u` is not a number"),
        ("time,u,y\n0,1.5,2\n1,\"2,5\",2\n", "line 3: `2,5` in column `u`"),
        ("time;u;y\n0;1,234;2\n1;5;2\n", "line 2: the comma of `1,234` in column `u` may mark decimals or thousands"),
        ("time,u,y\n0,1,5,2\n", "line 2 has 4 fields"),
        ("time,u,y\n0,1,2\nrestart,,\n1,1,2\n", "line 3: `restart`"),
        ("time,u,y\n01/02/2024,1,2\n01/03/2024,1,2\n", "day or the month first"),
        ("Rig 4\ntime,u,level\n0,1,2\n", "no column is called `y`; its header has `time`, `u`, `level`"),
        ("time,u,y (m),y (ft)\n0,1,2,3\n", "`y` fits more than one column"),
        ("time,u,y,remark\n0,1,2,\"sticks\n1,1,2,\n2,1,2,\n", "line 2: a quote opens"),
        ("time,u,y\n2024-10-27 02:59,1,2\n2024-10-27 02:00,1,2\n", "line 3: the time in column `time` falls back"),
        ("0,1,2\n1,1,2\n", "no header"),
        ("time,u,y\n", "no rows"),
        ("", "no rows"),
        ("t\0i\0m\0e\0,\0u\0,\0y\0\n\0", "UTF-8"),
    ];
    for (text, words) in faults {
        let said = read(text).expect_err(text).to_string();
        assert!(said.starts_with("log.csv: ") && said.contains(words), "{text}: {said}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..ProptestConfig::default() })]
    #[test]
    fn any_text_is_read_in_order_or_refused(rows in r##"(([0-9]{1,3}|[-0-9.,;:e/ "#µ]{0,5}),){2}[0-9.\n]{0,3}\n"##, more in "[0-9,.\n]{0,40}") {
        if let Ok(log) = read(&format!("time,u,y\n{rows}{more}")) {
            prop_assert!(log.time.is_sorted() && log.values.iter().all(|column| column.len() == log.time.len()));
            let record = costate_identify::Record::new(&[log], &["u".into()], &["y".into()], Default::default());
            prop_assert!(record.is_err() || record.unwrap().inputs.column(0).all(f64::is_finite));
        }
    }
}
