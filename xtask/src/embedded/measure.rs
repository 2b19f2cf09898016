//! Building a controller's exported C, and measuring it on an emulated chip and on this machine.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use costate::Controller;
use costate::export::{File, Format, Options, Saved, export, write_all};
use tempfile::TempDir;

const WARNINGS: &str = "-std=c99 -O2 -Wall -Wextra -Werror -pedantic";
const SECTIONS: &str = "-ffunction-sections -fdata-sections -Wl,--gc-sections";
const CORTEX_M: &str = "arm-none-eabi-gcc -mthumb -Wdouble-promotion --specs=nano.specs -T board.ld";
/// With `-icount`, the board's timer counts instructions.
const QEMU: &str =
    "qemu-system-arm -nodefaults -nic none -display none -serial stdio -no-reboot -icount shift=6,sleep=off";

/// An emulated processor.
pub struct Chip {
    pub name: &'static str,
    /// What its timer counts.
    pub counts: &'static str,
    compiler: [&'static str; 2],
    /// What the firmware needs besides.
    linker: &'static str,
    size: &'static str,
    emulator: [&'static str; 2],
}

/// Multiplications and additions fuse, as they do by default in gcc's own dialect of C.
pub const CORTEX_M4F: Chip = Chip {
    name: "Cortex-M4F",
    counts: "instructions",
    compiler: [
        CORTEX_M,
        "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard -ffp-contract=fast -Wl,--defsym=ram_bytes=4M",
    ],
    linker: "-nostartfiles -e main",
    size: "arm-none-eabi-size",
    emulator: [QEMU, "-machine mps2-an386 -kernel"],
};
pub const CORTEX_M0: Chip = Chip {
    name: "Cortex-M0",
    compiler: [CORTEX_M, "-mcpu=cortex-m0 -Wl,--defsym=ram_bytes=16K"],
    emulator: [QEMU, "-machine microbit -kernel"],
    ..CORTEX_M4F
};
pub const ATMEGA328P: Chip = Chip {
    name: "ATmega328P",
    counts: "cycles",
    compiler: ["avr-gcc", "-mmcu=atmega328p"],
    linker: "",
    size: "avr-size",
    emulator: ["simavr", "-m atmega328p -f 16000000"],
};

/// What a controller needs on a chip.
pub struct Measured {
    /// Bytes of code and tables, with what they need of the C library.
    pub flash: u64,
    /// Bytes of its memory struct, of the library's variables, and of the deepest stack of any step.
    pub ram: u64,
    /// The most instructions or cycles that a step took.
    pub step: u64,
}

impl Chip {
    /// Runs the controller's test vectors on the emulator, and fails if a command is wrong.
    pub fn measure(&self, controller: &Controller) -> Result<Measured> {
        let (folder, cc) = (Folder::with(controller)?, format!("{} {WARNINGS} {SECTIONS}", self.compiler.join(" ")));
        let (step, number) =
            controller.fixed.as_ref().map_or(("controller_step", "float"), |_| ("controller_step_fixed", "int32_t"));
        folder.run(&format!("{cc} -c controller.c"))?;

        folder.run(&format!("{cc} -nostartfiles -e {step} -u controller_init controller.o -lm -o alone"))?;
        let sizes = folder.run(&format!("{} alone", self.size))?;
        let numbers: Vec<u64> = sizes.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let [text, data, zeroed, ..] = numbers[..] else { bail!("cannot read the sizes: {sizes}") };

        let measuring = format!("-DSTEP={step} -DNUMBER={number} -Wl,--wrap={step} {}", self.linker);
        folder.run(&format!("{cc} {measuring} firmware.c controller_test.c controller.o -lm -o firmware"))?;
        let printed = folder.run(&format!("timeout 120 {} firmware", self.emulator.join(" ")))?;
        let figure = |text: &str| text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let figures: Vec<u64> = printed.split('=').skip(1).filter_map(figure).collect();
        let [wrong_row, memory, stack, ticks, ticks_per_million] = figures[..] else {
            bail!("the firmware crashed: {printed}")
        };
        ensure!(wrong_row == 0, "a command in row {wrong_row} of the test vectors is wrong");
        let step = ticks * 1_000_000 / ticks_per_million;
        Ok(Measured { flash: text + data, ram: memory + stack + data + zeroed, step })
    }
}

/// The nanoseconds that one exported step in floats takes on this machine, built with `cc -O2`.
pub fn step_nanoseconds(controller: &Controller) -> Result<f64> {
    let folder = Folder::with(controller)?;
    folder.run(&format!("cc {WARNINGS} controller.c timing.c -lm -o timing"))?;
    Ok(folder.run("./timing")?.trim().parse()?)
}

/// A temporary folder with a controller's C and the programs that measure it.
struct Folder(TempDir);

impl Folder {
    fn with(controller: &Controller) -> Result<Self> {
        // The files never leave this folder, so they need no verdict.
        let saved = Saved { controller: controller.clone(), passed: false };
        let mut files = export(&saved, Format::C, &Options { unchecked: true, ..Options::default() })?;
        files.extend([
            File::new("board.ld", include_str!("board.ld")),
            File::new("cortex_m.h", include_str!("cortex_m.h")),
            File::new("avr.h", include_str!("avr.h")),
            File::new("firmware.c", include_str!("firmware.c")),
            File::new("timing.c", include_str!("timing.c")),
        ]);
        let folder = TempDir::new()?;
        write_all(&folder, &files)?;
        Ok(Self(folder))
    }

    /// All that a command prints. simavr gives the serial port's text as its own errors.
    fn run(&self, command: &str) -> Result<String> {
        let (program, arguments) = command.split_once(' ').unwrap_or((command, ""));
        let mut process = Command::new(program);
        process.args(arguments.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        let output = process.output().with_context(|| format!("cannot run {program}; `.ci/run` installs it"))?;
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.success(), "`{command}` failed:\n{printed}");
        Ok(printed)
    }
}
