//! Results go to stdout and everything else to stderr. Unlike `println!`, neither way panics.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
use results::secrets;

/// Writes `text` as it is. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a message and a newline to stderr, with no secrets, and no control characters but newline
/// and tab.
pub fn say(message: impl Display) {
    let unprintable = |c: char| c.is_control() && c != '\n' && c != '\t';
    let line = secrets::text(&format!("{message}\n")).replace(unprintable, "\u{fffd}");
    // One write keeps the lines of several ranks apart. If it fails there is nowhere to say so.
    let _ = io::stderr().write_all(line.as_bytes());
}
