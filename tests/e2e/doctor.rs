//! `doctor`, and the manuals that come with the command.

use linkgauge_tests::{Execute, Mpi, command, linkgauge, worker_path};

#[test]
fn doctor_lists_what_it_finds_and_tries_a_launch() {
    let done = linkgauge("doctor")
        .finish()
        .exits(0)
        .prints("verified atomics through")
        .prints("No problems");
    for name in ["MPI", "UCX", "CUDA driver", "NVRTC", "NVSHMEM", "GDRCopy", "mpirun", "srun"] {
        assert!(
            done.stdout
                .lines()
                .any(|line| line.get(11..).is_some_and(|rest| rest.starts_with(name))),
            "{name}: {}",
            done.stdout
        );
    }
    done.prints("libucp.so").prints(&worker_path().display().to_string());
}

#[test]
fn doctor_names_the_right_mpirun_when_the_others_comes_first() {
    let (Some(open_mpi), Some(mpich)) = (Mpi::open_mpi(), Mpi::mpich()) else { return };
    let bin = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(&mpich.mpirun, bin.path().join("mpirun")).unwrap();
    let path = format!("{}:{}", bin.path().display(), std::env::var("PATH").unwrap());
    let done = open_mpi.alone("doctor").env("PATH", path).finish().exits(1);
    done.prints("is not this Open MPI's; type /usr/bin/mpirun.openmpi").prints("1 problem");
}

#[test]
fn doctor_reports_a_launch_that_fails_and_a_worker_that_is_missing() {
    let Some(mpi) = Mpi::open_mpi() else { return };
    mpi.alone("doctor")
        .env("OMPI_MCA_pml", "nonesuch")
        .finish()
        .exits(1)
        .prints("PROBLEM  two ranks");
    linkgauge("doctor --worker /nowhere").finish().exits(1).prints("install the two in one folder");
}

#[test]
fn completions_and_manual_pages_cover_the_flags() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("completions");
    std::fs::write(&script, linkgauge("completions bash").finish().exits(0).stdout).unwrap();
    let complete = "source $0; COMP_WORDS=(linkgauge run --round); COMP_CWORD=2; _linkgauge linkgauge --round run; echo $COMPREPLY";
    command("bash", "-c").arg(complete).arg(&script).finish().exits(0).prints("--round-barrier");

    linkgauge("man").arg(folder.path()).finish().exits(0);
    let page = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(
        page("linkgauge.1").contains("campaign")
            && page("linkgauge-run.1").contains(r"\-\-atomic\-op")
    );
}
