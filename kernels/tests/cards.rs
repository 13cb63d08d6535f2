//! Links the kernels that call NVSHMEM for every card, with the wheels of CUDA 12 and 13.
//!
//! There is one test at a time, since they set the process's environment.

use std::path::PathBuf;
use std::sync::Mutex;

use linkgauge_kernels::cache::Cache;
use linkgauge_kernels::{Program, Target, Toolchain, catalogue};
use linkgauge_tests::need_wheel;

/// A100, A40, L40, H100, B200, B300, the RTX 50 series and GB10.
const CARDS: [u32; 8] = [80, 86, 89, 90, 100, 103, 120, 121];
const CUDA_12: (&str, (u32, u32)) = ("venv-cuda-12", (12, 9));
const CUDA_13: (&str, (u32, u32)) = ("venv", (13, 0));

fn assert_link((venv, driver): (&str, (u32, u32)), cards: &[u32], programs: &[Program]) {
    static ENVIRONMENT: Mutex<()> = Mutex::new(());
    let _alone = ENVIRONMENT.lock();
    let Some(wheels) = need_wheel(venv, "nvidia") else { return };
    let bin: PathBuf = wheels.ancestors().nth(4).unwrap().join("bin");
    // SAFETY: the lock keeps the other tests away from the environment.
    unsafe { std::env::set_var("PATH", bin) };
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path());
    let mut failures = Vec::new();
    for &arch in cards {
        let toolchain = Toolchain::with_nvjitlink(Target { arch, driver }).unwrap();
        for program in programs.iter().filter(|program| program.nvshmem) {
            match toolchain.build(program, &cache, |_, _| unreachable!()) {
                Ok(cubin) => assert!(cubin.starts_with(b"\x7fELF")),
                Err(error) => failures.push(format!("sm_{arch}: {error}")),
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_newest_cards_link_with_cuda_13() {
    assert_link(CUDA_13, &[103, 121], &[catalogue::transfers(true)]);
}

#[test]
#[ignore = "takes several minutes"]
fn every_program_links_for_every_card_with_cuda_13() {
    assert_link(CUDA_13, &CARDS, &catalogue::all());
}

#[test]
#[ignore = "takes several minutes"]
fn every_program_links_for_every_card_with_cuda_12() {
    assert_link(CUDA_12, &CARDS, &catalogue::all());
}
