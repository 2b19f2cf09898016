//! Building a controller's exported C, and measuring it on an emulated Cortex-M4F and on this machine.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use costate::Controller;
use costate::export::{File, Format, Options, Saved, export, write_all};
use tempfile::TempDir;

const WARNINGS: &str = "-std=c99 -O2 -Wall -Wextra -Werror -pedantic -Wdouble-promotion";
/// Multiplications and additions fuse, as they do by default in gcc's own dialect of C.
const CROSS_COMPILER: &str = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard \
    -ffp-contract=fast --specs=nano.specs -nostartfiles -T board.ld -Wl,--gc-sections";
/// With `-icount`, the board's timer counts instructions.
const EMULATOR: &str = "qemu-system-arm -machine mps2-an386 -nodefaults -nic none -display none -serial stdio \
    -no-reboot -icount shift=6,sleep=off";

/// What a controller needs on the Cortex-M4F.
pub struct Footprint {
    /// Bytes of code and tables, with what they need of the C library.
    pub flash: u64,
    /// Bytes of its memory struct.
    pub memory: u64,
    /// The most bytes of stack that a step took.
    pub stack: u64,
    /// Bytes of the C library's variables.
    pub library: u64,
    /// The most instructions that a step took.
    pub instructions: u64,
}

impl Footprint {
    /// Runs the controller's test vectors on the emulator, and fails if a command is wrong.
    pub fn measure(controller: &Controller) -> Result<Self> {
        let folder = Folder::with(controller)?;
        folder.run(&format!("{CROSS_COMPILER} {WARNINGS} -c controller.c"))?;

        folder.run(&format!("{CROSS_COMPILER} -e controller_step -u controller_init controller.o -lm -o alone"))?;
        let sizes = folder.run("arm-none-eabi-size alone")?;
        let [text, data, zeroed, ..] = numbers(&sizes)[..] else { bail!("cannot read the sizes: {sizes}") };

        let sources = "firmware.c controller_test.c controller.o -lm";
        folder
            .run(&format!("{CROSS_COMPILER} {WARNINGS} -e start -Wl,--wrap=controller_step {sources} -o firmware"))?;
        let printed = folder.run(&format!("{EMULATOR} -kernel firmware"))?;
        let [wrong_row, memory, stack, ticks, ticks_per_million] = numbers(&printed)[..] else {
            bail!("the firmware crashed")
        };
        ensure!(wrong_row == 0, "a command in row {wrong_row} of the test vectors is wrong");
        let instructions = ticks * 1_000_000 / ticks_per_million;
        Ok(Self { flash: text + data, memory, stack, library: data + zeroed, instructions })
    }

    /// All the bytes of RAM that it needs.
    pub fn ram(&self) -> u64 {
        self.memory + self.stack + self.library
    }
}

/// The nanoseconds that one exported step takes on this machine, built with `cc -O2`.
pub fn step_nanoseconds(controller: &Controller) -> Result<f64> {
    let folder = Folder::with(controller)?;
    folder.run(&format!("cc {WARNINGS} controller.c timing.c -lm -o timing"))?;
    Ok(folder.run("./timing")?.trim().parse()?)
}

fn numbers(text: &str) -> Vec<u64> {
    text.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// A temporary folder with a controller's C and the programs that measure it.
struct Folder(TempDir);

impl Folder {
    fn with(controller: &Controller) -> Result<Self> {
        // The files never leave this folder, so they need no verdict.
        let saved = Saved { controller: controller.clone(), passed: false };
        let mut files = export(&saved, Format::C, &Options { unchecked: true, ..Options::default() })?;
        files.push(File::new("board.ld", include_str!("board.ld")));
        files.push(File::new("firmware.c", include_str!("firmware.c")));
        files.push(File::new("timing.c", include_str!("timing.c")));
        let folder = TempDir::new()?;
        write_all(&folder, &files)?;
        Ok(Self(folder))
    }

    /// What a command prints.
    fn run(&self, command: &str) -> Result<String> {
        let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
        let mut process = Command::new(program);
        process.args(arguments.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        let output = process.output().with_context(|| format!("cannot run {program}; `.ci/run` installs it"))?;
        ensure!(output.status.success(), "`{command}` failed:\n{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}
