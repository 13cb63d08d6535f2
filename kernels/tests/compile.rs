//! Compiles the catalogue with the real NVRTC, which needs no GPU.

use linkgauge_kernels::cache::Cache;
use linkgauge_kernels::{Error, Program, Target, Toolchain, catalogue};

const HOPPER: Target = Target { arch: 90, driver: (13, 0) };

fn or_skip(found: Result<Toolchain, Error>) -> Option<Toolchain> {
    match found {
        Err(Error::Missing(why)) => linkgauge_tests::skip(&why),
        found => Some(found.unwrap_or_else(|error| panic!("{error}"))),
    }
}

/// Linking takes a driver, so a program that calls NVSHMEM comes back as PTX.
fn build(toolchain: &Toolchain, program: &Program) -> Result<Vec<u8>, Error> {
    let folder = tempfile::tempdir().unwrap();
    toolchain.build(program, &Cache::at(folder.path()), |ptx, _| Ok(ptx.to_bytes().to_vec()))
}

#[test]
fn plain_programs_compile_without_headers_for_old_and_new_cards() {
    for arch in [75, 80, 90] {
        let Some(toolchain) = or_skip(Toolchain::find(Target { arch, ..HOPPER })) else { return };
        for program in catalogue::all().iter().filter(|program| !program.nvshmem) {
            let cubin = build(&toolchain, program).unwrap_or_else(|e| panic!("sm_{arch}: {e}"));
            assert!(cubin.starts_with(b"\x7fELF"), "{}", program.name);
        }
    }
}

#[test]
fn programs_that_call_nvshmem_compile() {
    let Some(toolchain) = or_skip(Toolchain::with_nvshmem(HOPPER)) else { return };
    for program in catalogue::all().iter().filter(|program| program.nvshmem) {
        let ptx = build(&toolchain, program).unwrap_or_else(|error| panic!("{error}"));
        assert!(String::from_utf8_lossy(&ptx).contains("nvshmemi_device_state_d"));
    }
}

#[test]
fn a_define_is_part_of_the_key_and_an_error_carries_the_log() {
    let Some(toolchain) = or_skip(Toolchain::find(HOPPER)) else { return };
    let folder = tempfile::tempdir().unwrap();
    let build = |define: &str| {
        let source = "__global__ void store(int* to) { *to = VALUE; }";
        let program = Program { source, defines: vec![define.into()], ..catalogue::GATE };
        toolchain.build(&program, &Cache::at(folder.path()), |_, _| unreachable!())
    };
    assert_ne!(build("VALUE=1").unwrap(), build("VALUE=2").unwrap());
    let error = build("VALUE=nonsense").unwrap_err().to_string();
    assert!(error.contains("\"nonsense\" is undefined"), "{error}");
    let error = build("VALUE=\0").unwrap_err().to_string();
    assert!(error.contains("nul byte"), "{error}");
}
