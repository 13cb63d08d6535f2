//! Ctrl-C, SIGTERM and SIGKILL cost no finished point.

use std::fs;

use libc::{SIGINT, SIGKILL, SIGTERM};
use linkgauge_tests::{Execute, Mpi, linkgauge, on_both_mpis};

use super::{LONG, Saved, Start, points, shared_memory_files};

fn interrupt(mpi: &Mpi, start: Start, signal: i32) {
    let saved = Saved::new();
    let job = start.command(mpi, &format!("{LONG} {}", saved.flag())).start();
    let files = shared_memory_files(&saved.under_way(&job));
    assert!(job.signal(job.pid(), signal));
    let ended = job.finish().says("interrupted by SIG").prints("atomic-bw").prints("ncomplete");
    assert!(!ended.status.success(), "{ended}");
    let report = saved.report();
    assert_eq!((&report["complete"], saved.records("end").len()), (&false.into(), 1));
    assert!(points(&report, "ok").len() >= 3 && points(&report, "failed").is_empty());
    assert!(!files.iter().any(|file| file.exists()), "left behind: some of {files:?}");
}

on_both_mpis! {
    fn ctrl_c_prints_the_table_so_far(mpi) {
        interrupt(mpi, Start::Alone, SIGINT);
    }

    fn so_does_sigterm_to_mpirun(mpi) {
        interrupt(mpi, Start::UnderMpirun, SIGTERM);
    }

    fn sigkill_of_linkgauge_alone_leaves_no_orphans(mpi) {
        let saved = Saved::new();
        let job = mpi.alone(&format!("{LONG} {}", saved.flag())).start();
        let files = shared_memory_files(&saved.under_way(&job));
        assert!(job.signal(job.pid(), SIGKILL));
        job.finish();
        assert!(!files.iter().any(|file| file.exists()), "left behind: some of {files:?}");
    }

    fn after_sigkill_of_everything_the_file_reads_even_if_torn(mpi) {
        let saved = Saved::new();
        let job = mpi.mpirun("-np 2", &format!("{LONG} {}", saved.flag())).start();
        let files = shared_memory_files(&saved.under_way(&job));
        job.processes().into_iter().for_each(|pid| _ = job.signal(pid, SIGKILL));
        job.finish();
        // Nothing was left alive that could have done this.
        files.iter().for_each(|file| _ = fs::remove_file(file));

        let text = fs::read_to_string(&saved.path).unwrap();
        fs::write(&saved.path, text + r#"{"record":"point","benchmark":"ato"#).unwrap();
        assert_eq!(points(&saved.report(), "ok").len(), saved.records("point").len());
        linkgauge("show").arg(&saved.path).finish().prints("ncomplete");
    }
}
