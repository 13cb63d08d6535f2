//! Compiles the MPI shim, and records what rsmpi forgets: where this MPI's library and `mpirun` are.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// The macros by which MPIs and their releases differ.
const IDENTITY: [&str; 5] = [
    "OMPI_MAJOR_VERSION",
    "OMPI_MINOR_VERSION",
    "MPICH_NUMVERSION",
    "I_MPI_NUMVERSION",
    "MPI_VERSION",
];

const PLUGIN: &str = "ncclProfiler_v4";

const REMEDY: &str = "this target folder was built with another MPI. Run `cargo clean -p mpi-sys -p \
    linkgauge-worker`, with the same --release or --target-dir as the build, and build again";

fn main() {
    println!("cargo::rerun-if-changed=src/mpi_shim.c");
    for variable in ["MPICC", "MPI_PKG_CONFIG", "CRAY_MPICH_DIR"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let mpi = build_probe_mpi::probe()
        .unwrap_or_else(|errors| panic!("no MPI was found; set MPICC: {errors:?}"));
    cc::Build::new().file("src/mpi_shim.c").includes(&mpi.include_paths).compile("mpi_shim");
    write_same_mpi_check(&mpi.include_paths);

    // The worker then starts with an MPI outside the system's library path, module loaded or not.
    // As a RUNPATH this yields to LD_LIBRARY_PATH.
    for folder in &mpi.lib_paths {
        println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags,-rpath,{}", folder.display());
    }
    // NCCL looks for its profiler plug-in among the program's own symbols.
    println!("cargo::rustc-link-arg=-Wl,--undefined={PLUGIN},--export-dynamic-symbol={PLUGIN}");
    let wrapper = mpi.mpicc.and_then(|name| find(&name)).unwrap_or_default();
    println!("cargo::rustc-env=LINKGAUGE_MPICC={}", wrapper.display());
}

/// Cargo does not build `mpi-sys` again when the MPI changes, and a worker that mixed two would crash.
/// This writes an assertion that its bindings come from the header that the shim has seen.
fn write_same_mpi_check(include_paths: &[PathBuf]) {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let probe = folder.join("identity.c");
    fs::write(&probe, format!("#include <mpi.h>\nidentity: {}\n", IDENTITY.join(","))).unwrap();
    let expanded = cc::Build::new().file(&probe).includes(include_paths).flag("-P").expand();
    let expanded = String::from_utf8_lossy(&expanded);
    let (_, values) = expanded.rsplit_once("identity:").expect("the probe ends with it");

    let mut absent = String::new();
    let mut assertions = String::new();
    for (name, value) in IDENTITY.iter().zip(values.split(',')) {
        let value = if value.trim() == *name { "0" } else { value.trim() };
        let Ok(value) = value.parse::<u64>() else { continue };
        absent += &format!("#[allow(dead_code)] const {name}: u32 = 0;\n");
        assertions += &format!("assert!({name} == {value}, {REMEDY:?});\n");
    }
    // What the bindings define hides the zero that stands for a macro which they lack.
    let check = format!("const _: () = {{\n{absent}{{\nuse mpi::ffi::*;\n{assertions}}}\n}};\n");
    fs::write(folder.join("same_mpi.rs"), check).unwrap();
}

fn find(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path)
        .map(|folder| folder.join(Path::new(program)))
        .find(|file| file.is_file())
}
