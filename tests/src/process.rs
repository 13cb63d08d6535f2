//! Running a command under a time-out, and finding every process that came of it.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::Cores;

/// Far beyond what any test needs, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// A variable that all of a command's descendants inherit, whoever their parent becomes.
const MARK: &str = "LINKGAUGE_TEST_MARK";

/// Polls until `probe` gives a value, and panics with `what` if it never does.
#[track_caller]
pub fn wait_until<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(PATIENCE, probe).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        match probe() {
            None if start.elapsed() < limit => sleep(Duration::from_millis(10)),
            found => return found,
        }
    }
}

/// Runs a short command that must succeed, and gives what it printed.
pub(crate) fn run(program: &str, arguments: &str) -> String {
    let output =
        Command::new(program).args(shell_words::split(arguments).unwrap()).output().unwrap();
    assert!(output.status.success(), "{program} {arguments}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub trait Execute {
    /// Waits for its turn on the machine, then starts the command with its output captured.
    fn start(&mut self) -> Running;

    /// Runs the command to its end.
    fn finish(&mut self) -> Finished {
        self.start().finish()
    }
}

impl Execute for Command {
    fn start(&mut self) -> Running {
        let cores = Cores::alone();
        let folder = TempDir::new().unwrap();
        let file = |name| fs::File::create(folder.path().join(name)).unwrap();
        self.stdin(Stdio::null()).stdout(file("stdout")).stderr(file("stderr"));
        let name = format!("{self:?}");
        let child = self.env(MARK, folder.path()).process_group(0).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Running { name, child, folder, _cores: cores }
    }
}

/// A command that has been started. Dropping it kills whatever is left of it.
pub struct Running {
    name: String,
    child: Child,
    folder: TempDir,
    _cores: Cores,
}

impl Running {
    /// Also the id of its process group.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The live processes that descend from the command, itself included.
    pub fn processes(&self) -> Vec<u32> {
        let mark = format!("{MARK}={}", self.folder.path().display());
        let pids = fs::read_dir("/proc").unwrap().flatten();
        let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        pids.filter(|pid| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes())
        })
        .collect()
    }

    /// Signals one of [`Self::processes`]. False if it has gone.
    pub fn signal(&self, pid: u32, signal: i32) -> bool {
        // SAFETY: kill touches no memory.
        self.processes().contains(&pid) && unsafe { libc::kill(pid as i32, signal) } == 0
    }

    /// What it has written to stderr so far.
    pub fn stderr(&self) -> String {
        read(&self.folder.path().join("stderr"))
    }

    /// Waits for its end, and panics if it does not come or leaves a process behind.
    #[track_caller]
    pub fn finish(self) -> Finished {
        self.finish_within(PATIENCE)
    }

    #[track_caller]
    pub fn finish_within(mut self, patience: Duration) -> Finished {
        let Some(status) = poll(patience, || self.child.try_wait().unwrap()) else {
            panic!("{} hung. Its stderr:\n{}", self.name, self.stderr());
        };
        let gone = poll(Duration::from_secs(15), || self.processes().is_empty().then_some(()));
        assert!(gone.is_some(), "{} left {:?}:\n{}", self.name, self.processes(), self.stderr());
        let stdout = read(&self.folder.path().join("stdout"));
        Finished { name: self.name.clone(), status, stdout, stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        for pid in self.processes() {
            self.signal(pid, libc::SIGKILL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

pub struct Finished {
    name: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { name, status, stdout, stderr } = self;
        write!(f, "{name}\n{status}\n--- stdout\n{stdout:.6000}\n--- stderr\n{stderr:.6000}")
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr of {self}");
        self
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout of {self}");
        self
    }

    /// Stdout, which must be one JSON document.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }
}
