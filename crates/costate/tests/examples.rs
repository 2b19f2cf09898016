//! The examples that `costate new` gives.

use costate::{Error, Example, Options};

#[test]
#[ignore = "takes minutes"]
fn every_example_passes_but_for_the_two_that_show_a_refusal() {
    for example @ Example { name, .. } in Example::ALL {
        let problem = example.file().problem().unwrap();
        if problem.task.is_some() {
            let verdict = costate::tasks::solve(&problem, &Options::default()).unwrap().verdict;
            assert!(verdict.passed(), "{name}: {verdict}");
            continue;
        }
        match costate::solve(&problem, &Options::default()) {
            Ok(checked) => assert!(checked.verdict.passed(), "{name}: {}", checked.verdict),
            Err(error) => {
                assert!(matches!(error, Error::Refusal(_)) && ["myopic", "one_fan"].contains(name), "{name}: {error}")
            }
        }
    }
}
