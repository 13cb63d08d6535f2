//! What a library wrote to standard error before it failed, or ended the process.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::{Mutex, Once, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};

/// A failure is passed up through several functions, each of which adds a line.
const KEPT: usize = 4;
/// For the reading thread to catch up.
const SETTLING: Duration = Duration::from_millis(50);

static LINES: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

/// From now on, keeps the last lines of standard error as it passes them on.
pub fn listen() -> Result<()> {
    let mut outcome = Ok(());
    static ONCE: Once = Once::new();
    ONCE.call_once(|| outcome = tee());
    outcome
}

fn tee() -> Result<()> {
    let mut real = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    let (reader, writer) = io::pipe()?;
    // SAFETY: both descriptors are open.
    ensure!(unsafe { libc::dup2(writer.as_raw_fd(), 2) } == 2, io::Error::last_os_error());
    std::thread::spawn(move || {
        for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
            let _ = real.write_all(&[&line[..], b"\n"].concat());
            let mut lines = LINES.lock().unwrap_or_else(PoisonError::into_inner);
            lines.extend(
                Some(gist(&String::from_utf8_lossy(&line))).filter(|gist| !gist.is_empty()),
            );
            if lines.len() > KEPT {
                lines.pop_front();
            }
        }
    });
    Ok(())
}

/// A line less the folders of the source file that it starts with.
fn gist(line: &str) -> String {
    let place = line.split(':').next().filter(|place| place.starts_with('/'));
    line[place.and_then(|place| place.rfind('/')).map_or(0, |last| last + 1)..].trim().into()
}

/// `what` happened, followed by the lines.
pub fn quote(what: &str) -> String {
    std::thread::sleep(SETTLING);
    let lines =
        Vec::from(std::mem::take(&mut *LINES.lock().unwrap_or_else(PoisonError::into_inner)));
    if lines.is_empty() { what.into() } else { format!("{what}, saying: {}", lines.join("; ")) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_loses_only_the_folders_of_its_source() {
        let gists = ["/build/src/topo.cpp:489: no path to a/b ", "see /etc/x: no"].map(super::gist);
        assert_eq!(gists, ["topo.cpp:489: no path to a/b", "see /etc/x: no"]);
    }
}
