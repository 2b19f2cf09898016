//! Rows come to lie on equal steps, and whatever that takes is reported.

use costate_identify::Record;

use crate::{csv, record};

/// A log at these times, whose input counts the rows and whose output is twice the time.
fn ramp(times: impl IntoIterator<Item = f64>) -> String {
    csv(&times.into_iter().enumerate().map(|(row, time)| [time, row as f64, 2.0 * time]).collect::<Vec<_>>())
}

#[track_caller]
fn assert_told(record: &Record, words: &str) {
    assert!(record.repairs.iter().any(|repair| repair.to_string().contains(words)), "{:?}", record.repairs);
}

#[test]
fn jitter_leaves_the_rows_as_they_are() {
    let record = record(&[&ramp((0..101).map(|row| 0.1 * f64::from(row) + 0.01 * f64::from(row % 2)))]);
    assert_eq!((record.dt, record.rows()), (0.1, 101));
    assert!(record.inputs.column(0).eq((0..101).map(f64::from)));
    assert_told(&record, "jitter of up to 10.0 %");
}

#[test]
fn a_short_gap_is_bridged_and_a_long_one_ends_the_run() {
    let record = record(&[&ramp((0..5).chain(7..12).chain(500..505).map(f64::from))]);
    assert_eq!(record.runs, [0..12, 12..17]);
    assert_eq!(record.inputs.column(0).skip(4).take(4).collect::<Vec<_>>(), [4.0, 4.0, 4.0, 5.0]);
    assert!(record.outputs.row(5)[0].is_nan() && record.outputs.row(7) == [14.0]);
    assert_told(&record, "short gap in time (line 7)");
    assert_told(&record, "new run after a gap in the time or the inputs (line 12)");
}

#[test]
fn another_sample_time_and_unit_are_converted() {
    let fine = ramp((0..9).map(|row| 250.0 * f64::from(row))).replace("time", "time (ms)");
    let record = record(&[&ramp((0..20).map(f64::from)).replace("time", "time (s)"), &fine]);
    assert_eq!((record.dt, &record.runs[..]), (1.0, &[0..20, 20..23][..]));
    // An input is averaged over the step, and an output is taken at its start.
    assert_eq!([record.inputs.row(21), record.outputs.row(21)], [[5.5], [2000.0]]);
    assert_told(&record, "resampled steps of about 0.25 to steps of 1");
}

#[test]
fn a_coarse_clock_is_spread_out() {
    let record = record(&[&ramp((2..39).map(|row| f64::from(row / 4)))]);
    assert_eq!((record.dt, record.rows()), (0.25, 37));
    assert_told(&record, "share a time");
}

#[test]
fn empty_inputs_are_held_and_empty_outputs_left_out() {
    let record = record(&["time,u,y\n0,1,5\n1,,6\n2,3,\n3,4,8\n"]);
    assert_eq!(record.inputs.column(0).collect::<Vec<_>>(), [1.0, 1.0, 3.0, 4.0]);
    assert!(record.outputs.row(2)[0].is_nan());
    assert_told(&record, "held `u` over an empty cell (line 3)");
    assert_told(&record, "`y` where its cell is empty (line 4)");
}

#[test]
fn error_codes_and_spikes_are_left_out_by_line_and_true_jumps_kept() {
    let true_value = |row: usize| 20.0 + (row as f64 / 9.0).sin() + if row >= 70 { 6.0 } else { 0.0 };
    let mut rows: Vec<_> = (0..120).map(|row| [row as f64, (row / 30) as f64, true_value(row)]).collect();
    for (row, value) in [(0, -127.0), (10, -127.0), (11, -127.0), (40, 85.0), (100, 23.0)] {
        rows[row][2] = value;
    }
    rows[50][1] = -9999.0;
    let record = record(&[&csv(&rows)]);
    let missing: Vec<_> =
        record.outputs.column(0).enumerate().filter(|(_, value)| value.is_nan()).map(|(row, _)| row).collect();
    assert_eq!((missing, record.inputs.row(50)), (vec![0, 10, 11, 40, 100], &[1.0][..]));
    assert_told(&record, "took -127 in `y` for an error code, and did without it (lines 2, 12, 13)");
    assert_eq!(record.repairs.len(), 3, "{:?}", record.repairs);
    assert_told(&record, "spike in `y` (lines 42, 102)");
}
