//! Where the command's words go: to the process's own streams, or to the program that it runs inside.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Arc;

/// Takes the place of standard output and standard error.
pub trait Console: Send + Sync {
    /// Takes a part of the result.
    fn output(&self, bytes: &[u8]);
    /// Takes a note or a warning.
    fn remark(&self, line: &str);
    /// Is told what slow work is being done.
    fn progress(&self, doing: &str);
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<dyn Console>>> = const { RefCell::new(None) };
}

/// The console of the command that this thread runs, unless that is the process's own.
pub(super) fn current() -> Option<Arc<dyn Console>> {
    CURRENT.with_borrow(Clone::clone)
}

/// Makes `console` this thread's while `work` runs, even if that unwinds.
pub(super) fn with<T>(console: Arc<dyn Console>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<dyn Console>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
        }
    }
    let _earlier = Restore(CURRENT.replace(Some(console)));
    work()
}

/// Where the result goes.
pub(super) fn output() -> Box<dyn Write> {
    match current() {
        Some(console) => Box::new(Output(console)),
        None => Box::new(io::stdout().lock()),
    }
}

struct Output(Arc<dyn Console>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.output(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
