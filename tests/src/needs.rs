//! What a test needs of the machine. Lacking it, the test skips, or fails if `CI=true`.

use std::io::Write;
use std::path::PathBuf;

/// Gives `None`, so that a test can go on with `let Some(x) = ... else { return }`.
pub fn skip<T>(reason: &str) -> Option<T> {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "no test may skip in CI: {reason}");
    let thread = std::thread::current();
    // Not `eprintln!`, whose output is hidden when the test passes.
    let _ = writeln!(std::io::stderr(), "skipped {}: {reason}", thread.name().unwrap_or("a test"));
    None
}

pub fn need_program(name: &str) -> Option<PathBuf> {
    which::which(name).ok().or_else(|| skip(&format!("{name} is not installed")))
}

pub fn need_root() -> Option<()> {
    // SAFETY: geteuid has no preconditions.
    if unsafe { libc::geteuid() } == 0 { Some(()) } else { skip("it needs root") }
}
