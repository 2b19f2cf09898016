//! Exported C, compiled and running in a process of its own.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use costate::export::File;
use tempfile::TempDir;

/// Many copies of one controller. They step together, since an exchange through the pipes takes longer than a step.
pub struct Firmware {
    process: Child,
    _folder: TempDir,
}

impl Firmware {
    /// Compiles `controller.c` of these files, and starts a controller for each of so many runs.
    pub fn start(files: &[File], runs: usize) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        for file in files.iter().chain([&File::new("driver.c", include_str!("driver.c"))]) {
            std::fs::write(folder.path().join(&file.name), &file.bytes)?;
        }
        let compiled = Command::new("cc")
            .args(["-O1", &format!("-DRUNS={runs}"), "driver.c", "controller.c", "-lm", "-o", "driver"])
            .current_dir(&folder)
            .output()
            .context("cannot run `cc`; install a C compiler")?;
        ensure!(compiled.status.success(), "the C does not compile: {}", String::from_utf8_lossy(&compiled.stderr));
        let process =
            Command::new(folder.path().join("driver")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Self { process, _folder: folder })
    }

    /// From each run's readings and references, to each run's commands.
    pub fn step(&mut self, inputs: &[f32], commands: &mut [f32]) -> Result<()> {
        let (Some(to), Some(from)) = (&mut self.process.stdin, &mut self.process.stdout) else {
            unreachable!("both are pipes")
        };
        let request: Vec<_> = inputs.iter().flat_map(|value| value.to_ne_bytes()).collect();
        let mut reply = vec![0; size_of_val(commands)];
        to.write_all(&request).and_then(|()| from.read_exact(&mut reply)).context("the compiled controller stopped")?;
        for (command, &bytes) in commands.iter_mut().zip(reply.as_chunks().0) {
            *command = f32::from_ne_bytes(bytes);
        }
        Ok(())
    }
}

impl Drop for Firmware {
    fn drop(&mut self) {
        // Waiting closes its input, at which it ends.
        self.process.wait().ok();
    }
}
