//! The programs under test: those that `LINKGAUGE` names, or else built when a test first asks for them.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::needs::need_program;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder that cargo builds into. A test runs from its `PROFILE/deps/`.
pub(crate) fn target() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned()
}

const PROFILE: &str = if cfg!(debug_assertions) { "debug" } else { "release" };

pub(crate) fn cargo_build(target: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(repository()).args(["build", "--quiet", "--target-dir"]).arg(target);
    cargo.args((PROFILE == "release").then_some("--release"));
    cargo
}

/// Runs `cargo build` into `target`, and gives the folder that holds the programs.
pub(crate) fn build(target: &Path, configure: impl FnOnce(&mut Command)) -> PathBuf {
    let mut cargo = cargo_build(target);
    configure(&mut cargo);
    assert!(cargo.status().unwrap().success(), "{cargo:?} failed");
    target.join(PROFILE)
}

// `cargo test` does not build the programs of other packages, and stale ones would be tested.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(named) = std::env::var_os("LINKGAUGE") {
        let launcher = which::which(&named).ok().and_then(|path| path.canonicalize().ok());
        let launcher =
            launcher.unwrap_or_else(|| panic!("LINKGAUGE is {named:?}: no such program"));
        return launcher.parent().unwrap().to_owned();
    }
    assert!(repository().exists(), "set LINKGAUGE to the linkgauge program that is to be tested");
    build(&target(), |cargo| {
        cargo.args(["--workspace", "--bins"]);
        // With a test among the targets, the dependencies are those that `cargo test` has built already.
        cargo.args((PROFILE == "debug").then_some("--test=e2e"));
    })
});

pub fn launcher_path() -> PathBuf {
    BUILT.join("linkgauge")
}

/// The worker beside the launcher, built with the machine's default MPI.
pub fn worker_path() -> PathBuf {
    BUILT.join("linkgauge-worker")
}

/// The worker `name`: one of `worker/examples/` or `tests/outside/`, built as someone else's crate.
pub fn outside_worker(name: &str) -> PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let project = target().join("outside");
        let programs = project.join("src/bin");
        fs::create_dir_all(&programs).unwrap();
        for folder in ["worker/examples", "tests/outside"] {
            for source in fs::read_dir(repository().join(folder)).unwrap().map(Result::unwrap) {
                fs::copy(source.path(), programs.join(source.file_name())).unwrap();
            }
        }
        let worker = repository().join("worker");
        let manifest = format!(
            "[package]\nname = 'outside'\nedition = '2024'\n[workspace]\n[profile.dev]\ndebug = false\n\
             [dependencies]\nlibc = '0.2'\nlinkgauge-worker.path = {worker:?}\n"
        );
        fs::write(project.join("Cargo.toml"), manifest).unwrap();
        fs::copy(repository().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
        build(&target(), |cargo| {
            cargo.current_dir(&project).arg("--offline");
        })
    });
    BUILT.join(name)
}

/// `program` with `arguments`, which are split as a shell would split them.
pub fn command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(shell_words::split(arguments).unwrap());
    command
}

pub fn linkgauge(arguments: &str) -> Command {
    command(launcher_path(), arguments)
}

/// Compiles C `source` into the shared library `file`.
pub fn c_library(source: &str, file: &Path) -> Option<()> {
    let mut cc = command(need_program("cc")?, "-shared -fPIC -O1 -Wall -Werror -o");
    let source_file = file.with_extension("c");
    fs::write(&source_file, source).unwrap();
    assert!(cc.arg(file).arg(source_file).arg("-ldl").status().unwrap().success(), "{cc:?} failed");
    Some(())
}
