//! Finding NVRTC, and the kernel cache.

use std::fs;

use linkgauge_tests::{Execute, linkgauge, need_gpu, share_cores};
use tempfile::TempDir;

use crate::runs::{job, list, report, texts};

const COMMAND: &str = "check prefetch --filter /data";

#[test]
fn a_damaged_cache_is_mended() {
    let Some(()) = need_gpu() else { return };
    let _cores = share_cores();
    let folder = TempDir::new().unwrap();
    let run = || report(job(COMMAND).env("XDG_CACHE_HOME", folder.path()), 0);
    let libraries = list(&run()["run"]["libraries"]);
    assert!(texts(&libraries, "name").is_superset(&["CUDA driver", "NVRTC"].into()));
    let files = fs::read_dir(folder.path().join("linkgauge")).unwrap();
    let files = files.map(|file| file.unwrap().path());
    let files: Vec<_> = files.map(|file| (fs::read(&file).unwrap(), file)).collect();
    assert!(!files.is_empty());
    for (code, file) in &files {
        fs::write(file, &code[..100]).unwrap();
    }
    run();
    for (code, file) in &files {
        assert_eq!(fs::read(file).unwrap().len(), code.len());
    }
}

#[test]
fn a_wrong_cuda_home_is_refused() {
    let Some(()) = need_gpu() else { return };
    let _cores = share_cores();
    let done = linkgauge(COMMAND).env("CUDA_HOME", "/nowhere").finish().exits(64);
    assert_eq!(done.stderr.matches("CUDA_HOME is /nowhere").count(), 1, "{done}");
}
