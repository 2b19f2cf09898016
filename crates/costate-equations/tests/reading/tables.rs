//! Tables against the formulas that they were sampled from.

use costate_autodiff::Tape;
use costate_equations::{Error, ProblemFile};
use proptest::prelude::*;

use crate::{edited, seeded};

/// A table `t` as a tape of the cart's `x`, `speed` and `u`, giving its value and then its slopes.
fn table(entry: &str, arguments: &str, csv: &[u8]) -> Result<Tape, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.csv"), csv).unwrap();
    let text = edited("x^2 + u^2", &format!("t({arguments})")) + &format!("[tables]\nt = {{ {entry} }}");
    let cost = ProblemFile::from_text(folder.path().join("cart.toml"), text).problem()?.cost();
    Ok(Tape::trace(3, |graph, at| {
        let value = graph.call(&cost, &[at, &graph.constants(&[2.0, 0.0])])[0];
        [vec![value], graph.gradient(value, at)].concat()
    }))
}

fn curve(points: &[f64], formula: impl Fn(f64) -> f64) -> Tape {
    let values: Vec<_> = points.iter().map(|&x| formula(x)).collect();
    table(&format!("axes = [{points:?}], values = {values:?}"), "x", b"").unwrap()
}

fn spaced(low: f64, high: f64, cells: u32) -> Vec<f64> {
    (0..=cells).map(|index| low + (high - low) * f64::from(index) / f64::from(cells)).collect()
}

#[test]
fn a_sampled_sine_is_met_to_fourth_order() {
    let uneven = |cells| spaced(-1.2, 1.2, cells).into_iter().map(|x| 2.0 * x.sinh()).collect::<Vec<_>>();
    for (coarse, fine) in [(spaced(-3.0, 3.0, 12), spaced(-3.0, 3.0, 24)), (uneven(16), uneven(32))] {
        let [coarse, fine] = [coarse, fine].map(|points| {
            let tape = curve(&points, f64::sin);
            let error = |x: f64| (tape.evaluate(&[x, 0.0, 0.0])[0] - x.sin()).abs();
            spaced(-3.0, 3.0, 997).into_iter().map(error).fold(0.0, f64::max)
        });
        assert!(coarse < 2e-3 && fine < coarse / 12.0, "{coarse} and {fine}");
    }
}

#[test]
fn beyond_its_edges_a_table_goes_straight_on() {
    for points in [[1.0, 2.0, 3.0, 4.0], [4.0, 3.5, 1.5, 1.0]] {
        let tape = curve(&points, |x| x * x);
        for (x, value, slope) in [(-9.0, -19.0, 2.0), (1.0, 1.0, 2.0), (4.0, 16.0, 8.0), (14.0, 96.0, 8.0)] {
            let found = tape.evaluate(&[x, 0.0, 0.0]);
            assert!((found[0] - value).abs() + (found[1] - slope).abs() < 1e-10, "at {x}: {found:?}");
        }
    }
}

#[test]
fn a_step_in_the_values_gives_no_overshoot() {
    let tape = curve(&spaced(-4.0, 4.0, 8), |x| if x > 0.0 { 1.0 } else { 0.0 });
    let values: Vec<_> = spaced(-6.0, 6.0, 240).into_iter().map(|x| tape.evaluate(&[x, 0.0, 0.0])[0]).collect();
    assert!(values.is_sorted_by(|a, b| a - b < 1e-12) && values[0] == 0.0 && values[240] == 1.0);
}

#[test]
fn three_axes_reproduce_a_polynomial_nested_or_flat() {
    let formula = |x: f64, y: f64, z: f64| (x + 3.0).powi(2) * (2.0 + y) + z * y - x * y * z;
    let (xs, ys, zs) = ([-1.0, 0.0, 0.3, 1.0], [2.0, -2.0], [3.0, 0.0, -3.0]);
    let nested = xs.map(|x| ys.map(|y| zs.map(|z| formula(x, y, z))));
    for values in [format!("{nested:?}"), format!("{:?}", nested.as_flattened().as_flattened())] {
        let tape = table(&format!("axes = [{xs:?}, {ys:?}, {zs:?}], values = {values}"), "x, speed, u", b"").unwrap();
        assert!((tape.evaluate(&[0.6, -0.7, 1.9])[0] - formula(0.6, -0.7, 1.9)).abs() < 1e-10);
    }
}

#[test]
fn files_as_people_save_them_give_the_same_table() {
    let wanted = table("axes = [[0, 1.5], [-1, 2]], values = [[1, 2], [3, 4.5]]", "x, speed", b"").unwrap();
    let files: [&[u8]; 13] = [
        b"0,-1,1\n0,2,2\n1.5,-1,3\n1.5,2,4.5",
        b"\xef\xbb\xbf0,-1,1\r\n0,2,2\r\n\r\n1.5,-1,3\r\n1.5,2,4.5\r\n",
        b"Wind tunnel, run 4\n\nalpha (\xb0), mach, lift,\n1.5, 2, 4.5,\n,,,\n0, 2, 2,\n1.5, -1, 3,\n0, -1, 1,\n# end",
        b"alpha;mach;lift\n0;-1;1\n0;2;2\n1,5;-1;3\n1,5;2;4,5",
        b"alpha\tmach\tlift\n0\t-1\t1\n0\t2\t2\n1,5\t-1\t3\n1,5\t2\t4,5",
        b"\"alpha\",\"mach\",\"lift\"\n\"0\",\"-1\",\"1\"\n0,2,2\n1.5,-1,3\n1.5,2,45e-1",
        b"T (kN),alpha,note,mach\n1,0,ok,-1\n2,0,,2\n3,1.5,,-1\n4.5,1.5,stall,2",
        b"alpha|mach|lift\n0|-1|1\n0|2|2\n1,5|-1|3\n1,5|2|4,5",
        b"| alpha | mach | lift |\n|---|---|---|\n| 0 | -1 | 1 |\n| 0 | 2 | 2 |\n| 1.5 | -1 | 3 |\n| 1.5 | 2 | 4.5 |",
        b"# t alpha mach\n1 0 -1\n 2  0  2\n3 1.5 -1\n4.5 1.5 2\n",
        b"% 2 by 2\n0 -1 1\n0 2 2\n1,5 -1 3\n1,5 2 4,5\n",
        b",-1,2\n0,1,2\n1.5,3,4.5",
        b"Lift\nalpha\\mach;2;-1\n0;2;1\n1,5;4,5;3",
    ];
    for file in files {
        assert_eq!(table("file = 't.csv'", "x, speed", file), Ok(wanted.clone()), "{}", file.escape_ascii());
    }
    let wide = b"Mach,drag,Lift,alpha [deg]\n-1,9,1,0\n2,9,2,0\n-1,9,3,1.5\n2,9,4.5,1.5";
    assert_eq!(table("file = 't.csv', columns = ['alpha', 'mach', 'lift']", "x, speed", wide), Ok(wanted));
}

#[test]
fn faults_in_a_file_are_named() {
    let cases: [(&[u8], &str); 11] = [
        (b"0,1\n1,2,\"odd\n2,3\n3,4\n", "a quote opens"),
        (b"lift,X (m)\n0,1\n1,2", "`x` is argument 1 here, but column 2"),
        (b"a,b\n(5),(2.5)\n1,2\n2,3", "neither a header"),
        (b"a,b\n0,1\n\"1,250\",2", "decimals or thousands"),
        (b"a;b\n0;1,5\n1.250;2", "decimals or thousands"),
        (b"a,b\n0,1\n1,n/a\n2,3", "t.csv:3:1"),
        (b"a,b\n0,\n1,2\n2,3", "t.csv:2:1"),
        (b"0,1\n1,2\n1,3", "the point [1.0] has two different values"),
        (b"0,0,1\n0,1,2\n1,1,3", "no value at the point [1.0, 0.0]"),
        (b"0,1", "two or more"),
        (b"", "no row"),
    ];
    for (file, words) in cases {
        let shown = table("file = 't.csv'", "x", file).unwrap_err().to_string();
        assert!(shown.contains(words), "{shown}");
    }
    assert!(table("file = 'absent.csv'", "x", b"").unwrap_err().to_string().contains("absent.csv: cannot read"));
    assert!(
        table("axes = [[0, 1]], values = [1]", "x", b"").unwrap_err().to_string().contains("2 entries here, not 1")
    );
}

proptest! {
    #![proptest_config(seeded(200))]

    /// At a grid line too, central differences agree only if the slope is continuous.
    #[test]
    fn slopes_match_differences(
        values in prop::collection::vec(-1.0..1.0_f64, 15),
        x in prop_oneof![-2.0..2.0, prop::sample::select(vec![-1.0, -0.2, 0.0, 0.7, 1.0])],
        y in prop_oneof![-3.0..3.0, prop::sample::select(vec![-2.0, 0.0, 2.0])],
    ) {
        let entry = format!("axes = [[-1, -0.2, 0, 0.7, 1], [-2, 0, 2]], values = {values:?}");
        let (tape, h) = (table(&entry, "x, speed", b"").unwrap(), 1e-7);
        let at = |x, y| tape.evaluate(&[x, y, 0.0]);
        let differences = [at(x + h, y)[0] - at(x - h, y)[0], at(x, y + h)[0] - at(x, y - h)[0]];
        for (slope, difference) in at(x, y)[1..].iter().zip(differences) {
            prop_assert!((slope - difference / (2.0 * h)).abs() < 1e-4);
        }
    }

    #[test]
    fn no_file_of_a_table_panics(text in "([0-2],|[0-2];|[0-2]\n|[-.\"#a\t\r\né]|1e308){0,24}") {
        table("file = 't.csv'", "x", text.as_bytes()).ok();
    }
}
