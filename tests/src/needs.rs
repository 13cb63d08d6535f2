//! What a test needs of the machine. Lacking it, the test skips, or fails if `CI=true`.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

/// Gives `None`, so that a test can go on with `let Some(x) = ... else { return }`.
pub fn skip<T>(reason: &str) -> Option<T> {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "no test may skip in CI: {reason}");
    skip_anywhere(reason)
}

/// As [`skip`], for what CI does not have either.
pub fn skip_anywhere<T>(reason: &str) -> Option<T> {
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

/// It asks `nvidia-smi`, so that a linkgauge that overlooks the GPU fails the tests and does not skip them.
pub fn need_gpu() -> Option<()> {
    static LISTED: LazyLock<bool> = LazyLock::new(|| {
        let listing = Command::new("nvidia-smi").arg("-L").output();
        listing.is_ok_and(|listing| listing.stdout.starts_with(b"GPU "))
    });
    if *LISTED { Some(()) } else { skip_anywhere("nvidia-smi lists no GPU") }
}
