//! Lists the example problems, so that a file added to `problems/` needs no entry anywhere else.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=problems");
    let mut paths = fs::read_dir("problems")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<PathBuf>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    let entries = paths.iter().filter_map(|path| path.file_stem()).map(|name| {
        let text = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/problems/{}.toml"))"#, name.display());
        format!("Example {{ name: {name:?}, text: {text} }},\n")
    });
    let folder = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    fs::write(Path::new(&folder).join("examples.rs"), format!("&[\n{}]", entries.collect::<String>()))
}
