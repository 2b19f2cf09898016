//! A folder holds one set of files, through links and among other writers.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::os::unix::net::UnixListener;

use costate_export::{File, Folder, write_all, write_atomically};
use tempfile::TempDir;

const NAMES: [&str; 4] = ["first", "second", "third", "fourth"];

fn set(text: &str) -> [File; 4] {
    NAMES.map(|name| File::new(name, text))
}

#[test]
fn links_stay_and_their_targets_are_replaced() {
    let root = TempDir::new().unwrap();
    let path = |name: &str| root.path().join(name);
    write_all(path("firmware"), &set("old")).unwrap();
    fs::create_dir(path("out")).unwrap();
    symlink("../firmware/first", path("out/first")).unwrap();
    symlink("firmware/second", path("hop")).unwrap();
    symlink(path("hop"), path("out/second")).unwrap();
    symlink("../firmware/absent", path("out/third")).unwrap();
    write_all(path("out"), &set("new")).unwrap();
    for name in ["firmware/first", "firmware/second", "firmware/absent", "out/fourth"] {
        assert_eq!(fs::read(path(name)).unwrap(), b"new", "{name}");
    }
    assert!(NAMES[..3].iter().all(|name| path("out").join(name).is_symlink()));
}

#[test]
fn what_is_no_file_of_its_own_is_left_alone() {
    let root = TempDir::new().unwrap();
    let path = |name: &str| root.path().join(name);
    let _socket = UnixListener::bind(path("socket")).unwrap();
    write_atomically(path("first"), "old").unwrap();
    for (target, words) in [("socket", "not an ordinary file"), ("second", "circle"), ("first", "the same file")] {
        symlink(target, path("second")).unwrap();
        let error = write_all(&root, &set("new")).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        fs::remove_file(path("second")).unwrap();
    }
    assert!(path("socket").metadata().unwrap().file_type().is_socket());
    assert_eq!((fs::read(path("first")).unwrap(), fs::read_dir(&root).unwrap().count()), (b"old".to_vec(), 2));
}

#[test]
fn writers_take_turns() {
    let root = TempDir::new().unwrap();
    let write = |writer: usize| {
        for _ in 0..20 {
            write_all(&root, &set(&writer.to_string())).unwrap();
            let folder = Folder::lock(&root).unwrap();
            let found = NAMES.map(|name| folder.read(name).unwrap().bytes);
            assert!(found.iter().all(|bytes| *bytes == found[0]), "{found:?}");
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|writer| drop(scope.spawn(move || write(writer)))));
    assert_eq!(fs::read_dir(&root).unwrap().count(), NAMES.len());
}

/// A kill leaves what a reader that takes no lock could see at that instant.
#[test]
fn at_no_instant_are_two_sets_mixed() {
    let root = TempDir::new().unwrap();
    let read = |name: &str| fs::read_to_string(root.path().join(name)).ok();
    write_all(&root, &set("0")).unwrap();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (1..100).for_each(|round| write_all(&root, &set(&round.to_string())).unwrap()));
        while !writer.is_finished() {
            let (found, first_again) = (NAMES.map(read), read(NAMES[0]));
            assert!(found[0].is_some(), "the first file is never missing");
            assert!(
                found[0] != first_again || found.iter().flatten().all(|it| Some(it) == found[0].as_ref()),
                "{found:?}"
            );
        }
    });
}
