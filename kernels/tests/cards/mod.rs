//! Links the kernels that call NVSHMEM, which needs no GPU. A process finds only one set of wheels.

use std::sync::Once;

use linkgauge_kernels::cache::Cache;
use linkgauge_kernels::{Program, Target, Toolchain};
use linkgauge_tests::need_wheel;

/// A100, A40, L40, H100, B200, B300, the RTX 50 series and GB10.
pub const ALL: [u32; 8] = [80, 86, 89, 90, 100, 103, 120, 121];

pub fn assert_link(venv: &str, cuda: (u32, u32), cards: &[u32], programs: &[Program]) {
    static ENVIRONMENT: Once = Once::new();
    let Some(wheels) = need_wheel(venv, "nvidia") else { return };
    let bin = wheels.ancestors().nth(4).unwrap().join("bin");
    // SAFETY: every test waits here before it uses the environment.
    ENVIRONMENT.call_once(|| unsafe { std::env::set_var("PATH", bin) });
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path());
    let mut failures = Vec::new();
    for &arch in cards {
        let toolchain = Toolchain::with_nvjitlink(Target { arch, driver: cuda }).unwrap();
        assert_eq!(toolchain.nvrtc.version.0, cuda.0);
        for program in programs.iter().filter(|program| program.nvshmem) {
            match toolchain.build(program, &cache, |_, _| unreachable!()) {
                Ok(cubin) => assert!(cubin.starts_with(b"\x7fELF")),
                Err(error) => failures.push(format!("sm_{arch}: {error}")),
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
