//! Saved controllers: whole, damaged, old and new.

use std::fs;

use costate_controllers::{Actuation, Tracking};
use costate_export::{Container, Fault, Format, LoadError, MAX_FILE_BYTES, Options, Origin, Saved, Traced};
use costate_export::{File, export, load, save, write_all};
use costate_plants::{DeadBand, Interval};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use crate::controllers::{every_operation, network, with_memory};
use crate::targets::{library_commands, random_steps};

const VERSION_1: &[u8] = include_bytes!("../data/version-1.costate");

fn open(bytes: &[u8]) -> Result<Saved, Fault> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    load(&file).map_err(|error| match error {
        LoadError::Unusable { fault, .. } => fault,
        other => panic!("{other}"),
    })
}

/// `bytes` with its checksum put right.
fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

#[test]
fn a_saved_controller_comes_back_the_same() {
    let folder = TempDir::new().unwrap();
    for (controller, passed) in [(with_memory(), true), (every_operation(), false), (network(), true)] {
        let (saved, path) = (Saved { controller, passed }, folder.path().join("new/controller.costate"));
        save(&path, &saved).unwrap();
        assert_eq!(load(&path).unwrap(), saved);
        assert_eq!(fs::read(&path).unwrap(), saved.to_file().bytes);
    }
}

/// Never make these files again: they stand for those that users have.
#[test]
fn files_of_version_1_still_open_and_run() {
    let Saved { controller, passed } = open(VERSION_1).unwrap();
    let steps = random_steps(&controller, Format::C);
    assert!(passed && controller.memory[5].name.starts_with("extra gain"));
    assert_eq!(library_commands(&controller, &steps), library_commands(&with_memory(), &steps));

    let Saved { controller, passed } = open(include_bytes!("../data/version-1-operations.costate")).unwrap();
    let commands = |controller: costate_controllers::Controller| format!("{:?}", controller.step.evaluate(&[1.3, 0.4]));
    assert!(!passed);
    assert_eq!(commands(controller), commands(every_operation()));
}

/// The bytes for no dead bands, no tracking and no integer form.
const NO_ACTUATION: usize = 10;

fn payload(file: &[u8]) -> Vec<u8> {
    file[12..file.len() - 4].to_vec()
}

/// Later versions only add to version 1, so whatever was lost on the way in is missing on the way out.
#[test]
fn files_of_version_1_open_whole() {
    for file in [VERSION_1, include_bytes!("../data/version-1-operations.costate")] {
        let nothing_more = vec![0; 2 + NO_ACTUATION];
        assert_eq!(payload(&open(file).unwrap().to_file().bytes), [payload(file), nothing_more].concat());
    }
}

/// The bytes of version 2, spelt out.
#[test]
fn files_of_version_2_keep_their_origin() {
    let text = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let origin = [&[1][..], &text("oven.toml"), &7_u32.to_le_bytes(), &1_u64.to_le_bytes(), &text("gain")].concat();
    let rest = [
        &0.5_f64.to_le_bytes()[..],
        &9_u64.to_le_bytes(),
        &2.0_f64.to_le_bytes(),
        &[1, 1],
        &0.5_f64.to_le_bytes(),
        &[0],
    ]
    .concat();
    let mut bytes = [&VERSION_1[..VERSION_1.len() - 4], &origin, &rest, &[0; NO_ACTUATION], &[0; 4]].concat();
    bytes[8] = 2;
    let (bytes, file) = (resealed(bytes), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, &bytes).unwrap();

    let (problem, set) = ("oven.toml".to_owned(), vec![("gain".to_owned(), 0.5)]);
    let origin = Some(Origin { problem, checksum: 7, set, seed: 9, effort: 2.0, adaptive: true, within: Some(0.5) });
    let traced = Traced::load(&file).unwrap();
    assert_eq!(traced, Traced { saved: open(VERSION_1).unwrap(), origin });
    assert_eq!(traced.to_file().bytes, bytes);
}

#[test]
fn files_of_version_2_keep_their_dead_bands_and_tracking() {
    let whole = |numbers: &[u64]| numbers.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    let real = |numbers: &[f64]| numbers.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
    let bands = [whole(&[2]), vec![0, 1], real(&[0.1, -1.0, 2.0])].concat();
    let tracking = [vec![1], whole(&[0, 2, 0, 0, 1, 2, 2, 0, 1, 0]), real(&[0.5])].concat();
    let mut bytes = [&VERSION_1[..VERSION_1.len() - 4], &[0, 0], &bands, &tracking, &[0], &[0; 4]].concat();
    bytes[8] = 2;
    let (bytes, band) = (resealed(bytes), DeadBand { width: 0.1, commands: Interval::new(-1.0, 2.0) });
    let saved = open(&bytes).unwrap();
    let tracking = Tracking { started: 0, lines: vec![0..0, 1..2], slopes: vec![vec![], vec![(0, 0.5)]] };
    assert_eq!(saved.controller.actuation, Actuation { dead_bands: vec![None, Some(band)], tracking: Some(tracking) });
    assert_eq!(saved.to_file().bytes, bytes);
}

#[test]
fn each_kind_of_wrong_file_is_named() {
    let mut newer = VERSION_1.to_vec();
    newer[8] = 3;
    assert_eq!(open(&resealed(newer)), Err(Fault::Version { found: 3, known: 2 }));
    assert_eq!(open(b"dt = 0.02\n"), Err(Fault::Foreign));
    assert_eq!(open(&Container { holds: "model", magic: *b"COSTATE\x02", version: 1 }.encode(&0)), Err(Fault::Foreign));
    assert_eq!(open(b""), Err(Fault::Damaged));

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, VERSION_1).unwrap();
    file.as_file().set_len(2 * MAX_FILE_BYTES as u64).unwrap();
    assert!(matches!(load(&file), Err(LoadError::Unusable { fault: Fault::TooLarge, .. })));
}

#[test]
fn a_failed_write_replaces_nothing() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("first"), "old").unwrap();
    fs::create_dir(folder.path().join("second")).unwrap();
    let error = write_all(&folder, &[File::new("first", "new"), File::new("second", "new")]).unwrap_err();
    assert!(error.path.ends_with("second"));
    assert_eq!(fs::read(folder.path().join("first")).unwrap(), b"old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, failure_persistence: None, ..Default::default() })]

    #[test]
    fn damage_after_saving_is_always_noticed(place: Index, flip in 1..=255_u8, cut: bool) {
        let (mut bytes, place) = (VERSION_1.to_vec(), place.index(VERSION_1.len()));
        if cut { bytes.truncate(place) } else { bytes[place] ^= flip }
        prop_assert!(matches!(open(&bytes), Err(Fault::Damaged | Fault::Foreign)));
    }

    /// Small numbers make references that are wrong but plausible, and long runs of large ones make huge lengths.
    #[test]
    fn damage_under_a_valid_checksum_never_crashes(
        place: Index,
        patch in prop_oneof![prop::collection::vec(0..24_u8, 1), prop::collection::vec(any::<u8>(), 1..9)],
    ) {
        let mut bytes = VERSION_1.to_vec();
        let place = 12 + place.index(bytes.len() - 24);
        bytes[place..place + patch.len()].copy_from_slice(&patch);
        if let Ok(saved) = open(&resealed(bytes)) {
            for format in Format::ALL {
                export(&saved, format, &Options { unchecked: true, ..Options::default() }).unwrap();
            }
        }
    }
}
