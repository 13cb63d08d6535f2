//! The MPI that this worker was built with.

use std::ffi::{CStr, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::time::Duration;

use mpi::ffi;
use results::Library;
use results::protocol::{Mpi, MpiFamily, Pmi};

use crate::comm::Comm;

include!(concat!(env!("OUT_DIR"), "/same_mpi.rs"));

/// `None` for any other MPI. It is the loaded library's, as Open MPI 4 and 5 stand in for each other.
pub fn open_mpi_major() -> Option<u32> {
    let banner = mpi::environment::library_version().ok()?;
    banner.strip_prefix("Open MPI v")?.split('.').next()?.parse().ok()
}

/// Works before `MPI_Init` too.
pub fn describe() -> Mpi {
    let family = if open_mpi_major().is_some() { MpiFamily::OpenMpi } else { MpiFamily::Mpich };
    // The first line, or its first clause, holds the name and number; build details follow.
    let banner = mpi::environment::library_version().unwrap_or_default();
    let words = banner.split([',', '\n']).next().unwrap_or_default().split_whitespace();
    let version = words.filter(|&word| word != "Version:").collect::<Vec<_>>().join(" ");
    let file = symbol(c"PMPI_Init").and_then(dylib::file_holding).unwrap_or_default();
    let library = Library { name: "MPI".into(), version, path: file.display().to_string() };
    Mpi { family, pmi: pmi(family, &banner), mpirun: mpirun(family, &file), library }
}

fn pmi(family: MpiFamily, banner: &str) -> Pmi {
    // MPICH can be built on PMIx's library, and then speaks nothing else.
    let client = symbol(c"PMIx_Init").and_then(dylib::file_holding);
    let has_libpmix = client.is_some_and(|file| file.to_string_lossy().contains("libpmix"));
    if banner.contains("CRAY MPICH") {
        Pmi::Cray
    } else if family == MpiFamily::OpenMpi || has_libpmix {
        Pmi::Pmix
    } else {
        Pmi::Pmi2
    }
}

/// The address of a function that the loaded libraries may or may not have.
pub fn symbol(name: &CStr) -> Option<usize> {
    // SAFETY: the name ends in NUL.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as usize)
        .filter(|&address| address != 0)
}

/// The launcher installed with `library`, or else the one beside the `mpicc` of the build.
fn mpirun(family: MpiFamily, library: &Path) -> Option<PathBuf> {
    // Debian installs both MPIs in /usr, where plain `mpirun` may be the other's.
    let debian = if family == MpiFamily::OpenMpi { "mpirun.openmpi" } else { "mpirun.mpich" };
    let installed = library.ancestors().skip(2).take(2).map(|prefix| prefix.join("bin"));
    let built = Path::new(env!("LINKGAUGE_MPICC")).parent().map(Path::to_owned);
    let mut files = installed
        .chain(built)
        .flat_map(|bin| [debian, "mpirun", "mpiexec"].map(|name| bin.join(name)));
    files.find(|file| file.is_file())
}

/// The value of one of Open MPI's text parameters, whether it came from a flag, a variable or a file.
pub fn parameter(name: &CStr) -> Option<String> {
    let ok = |code: c_int| (code == 0).then_some(());
    // SAFETY: every pointer is to a live local, and the buffer has the length that MPI asked for.
    unsafe {
        ok(ffi::MPI_T_init_thread(ffi::RSMPI_THREAD_FUNNELED, &mut 0))?;
        let read = || {
            let (mut index, mut length, mut handle) = (0, 0, std::mem::zeroed());
            ok(ffi::MPI_T_cvar_get_index(name.as_ptr(), &mut index))?;
            ok(ffi::MPI_T_cvar_handle_alloc(index, null_mut(), &mut handle, &mut length))?;
            let mut text: Vec<c_char> = vec![0; length as usize + 1];
            let code = ffi::MPI_T_cvar_read(handle, text.as_mut_ptr().cast());
            ffi::MPI_T_cvar_handle_free(&mut handle);
            ok(code).map(|()| CStr::from_ptr(text.as_ptr()).to_string_lossy().into_owned())
        };
        let value = read();
        ffi::MPI_T_finalize();
        value
    }
}

/// Collective. Over TCP, MPICH 4.0 hangs in `MPI_Finalize` if one rank closes its connections while
/// another is still in an earlier call: that one answers, and its own closing is then never answered.
pub fn before_finalize(world: &Comm) {
    if open_mpi_major().is_none() {
        world.barrier();
        std::thread::sleep(Duration::from_millis(50));
    }
}
