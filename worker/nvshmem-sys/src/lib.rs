//! The part of NVSHMEM's host library that linkgauge uses, loaded at run time.
//!
//! It is bootstrapped by a unique id, which works with any MPI. The structures are version 1 of
//! those in `nvshmem_uniqueid.h` and `nvshmem_types.h`, which NVSHMEM 3 keeps compatible.

use std::ffi::{c_int, c_void};
use std::path::Path;

use dylib::call;

use crate::raw::*;
pub use crate::raw::{NVSHMEM_TEAM_WORLD, NVSHMEMX_TEAM_NODE, NVSHMEMX_TEAM_SAME_MYPE_NODE};

mod raw {
    use std::ffi::{c_int, c_void};

    dylib::binding! {
        const NVSHMEMX_INIT_WITH_UNIQUEID: u32 = 1 << 3;
        const NVSHMEM_STATUS_IS_INITIALIZED: c_int = 2;
        const NVSHMEM_TEAM_WORLD: c_int = 0;
        const NVSHMEMX_TEAM_NODE: c_int = 2;
        const NVSHMEMX_TEAM_SAME_MYPE_NODE: c_int = 3;
        struct nvshmemx_uniqueid_v1 { version: c_int, internal: [u8; 124] }
        struct nvshmemx_uniqueid_args_v1 { version: c_int, id: usize, myrank: c_int, nranks: c_int }
        struct nvshmemx_init_args_v1 { version: c_int, uid_args: nvshmemx_uniqueid_args_v1, content: [u8; 96] }
        struct nvshmemx_init_attr_v1 { version: c_int, mpi_comm: usize, args: nvshmemx_init_args_v1 }
        fn nvshmemx_get_uniqueid(*mut nvshmemx_uniqueid_v1) -> c_int;
        fn nvshmemx_set_attr_uniqueid_args(c_int, c_int, *const nvshmemx_uniqueid_v1, *mut nvshmemx_init_attr_v1) -> c_int;
        fn nvshmemx_hostlib_init_attr(u32, *mut nvshmemx_init_attr_v1) -> c_int;
        fn nvshmemx_hostlib_finalize();
        fn nvshmemx_cumodule_init(*mut c_void) -> c_int;
        fn nvshmemx_cumodule_finalize(*mut c_void) -> c_int;
        fn nvshmem_align(usize, usize) -> *mut c_void;
        fn nvshmem_free(*mut c_void);
        fn nvshmem_ptr(*const c_void, c_int) -> *mut c_void;
        fn nvshmem_team_my_pe(c_int) -> c_int;
        fn nvshmem_team_n_pes(c_int) -> c_int;
        optional fn nvshmemx_init_status() -> c_int;
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load NVSHMEM")]
    Load(#[from] dylib::Error),
    #[error("{0}; NVSHMEM_DEBUG=WARN makes it say why")]
    Call(dylib::Failed),
    #[error("NVSHMEM cannot start PE {rank} of {ranks} with a unique id of {bytes} bytes")]
    Init { rank: u32, ranks: u32, bytes: usize },
    #[error("it got no further than its bootstrap")]
    NotStarted,
    #[error("nvshmem_align found no room for {0} bytes; raise NVSHMEM_SYMMETRIC_SIZE")]
    Heap(usize),
}

/// The first field of each structure.
const fn version<T>() -> c_int {
    (1 << 16) + size_of::<T>() as c_int
}

/// Every call needs the PE's CUDA context to be current.
pub struct Nvshmem {
    api: Api,
}

impl Nvshmem {
    /// # Safety
    /// `file` must be `libnvshmem_host.so.3`, and only one thread at a time may call into it.
    pub unsafe fn load(file: &Path) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the file.
        Ok(Self { api: unsafe { Api::load(file, "") }? })
    }

    /// One PE makes it, and all pass it to [`Self::init`].
    pub fn unique_id(&self) -> Result<Vec<u8>, Error> {
        let version = version::<nvshmemx_uniqueid_v1>();
        let mut id = nvshmemx_uniqueid_v1 { version, ..Default::default() };
        // SAFETY: the structure is live and of the version that it states.
        unsafe { call!(self.api, nvshmemx_get_uniqueid(&mut id)) }.map_err(Error::Call)?;
        Ok(id.internal.to_vec())
    }

    /// Collective.
    ///
    /// # Safety
    /// `id` must be unchanged from one PE's [`Self::unique_id`], and all must give the same `ranks`.
    pub unsafe fn init(&self, id: &[u8], rank: u32, ranks: u32) -> Result<(), Error> {
        let in_range = rank < ranks && c_int::try_from(ranks).is_ok();
        let internal = id.try_into().ok().filter(|_| in_range);
        let internal = internal.ok_or(Error::Init { rank, ranks, bytes: id.len() })?;
        let id = nvshmemx_uniqueid_v1 { version: version::<nvshmemx_uniqueid_v1>(), internal };
        // NVSHMEM keeps pointers to both.
        let id = Box::leak(Box::new(id));
        let attr = Box::leak(Box::<nvshmemx_init_attr_v1>::default());
        attr.version = version::<nvshmemx_init_attr_v1>();
        attr.args.version = version::<nvshmemx_init_args_v1>();
        attr.args.uid_args.version = version::<nvshmemx_uniqueid_args_v1>();
        let api = &self.api;
        // SAFETY: the structures are live and of the versions that they state.
        unsafe {
            call!(api, nvshmemx_set_attr_uniqueid_args(rank as c_int, ranks as c_int, id, attr))
                .map_err(Error::Call)?;
            call!(api, nvshmemx_hostlib_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, attr))
                .map_err(Error::Call)?;
        }
        // That call hides a failure after the bootstrap, and the next one would exit.
        // SAFETY: the call has no preconditions.
        let status = api.nvshmemx_init_status.map(|status| unsafe { status() });
        if status.is_some_and(|status| status < NVSHMEM_STATUS_IS_INITIALIZED) {
            Err(Error::NotStarted)
        } else {
            Ok(())
        }
    }

    /// Lets the kernels of a `CUmodule` call the device API.
    ///
    /// # Safety
    /// The module must be linked with `libnvshmem_device.a`, and stay loaded until [`Self::finalize`].
    pub unsafe fn adopt(&self, module: *mut c_void) -> Result<(), Error> {
        // SAFETY: the caller vouches for the module.
        unsafe { call!(self.api, nvshmemx_cumodule_init(module)) }.map_err(Error::Call)
    }

    /// Collective: page-aligned memory on the symmetric heap.
    ///
    /// # Safety
    /// [`Self::init`] must have succeeded.
    pub unsafe fn allocate(&self, bytes: usize) -> Result<u64, Error> {
        // SAFETY: the library is initialised.
        let address = unsafe { (self.api.nvshmem_align)(4096, bytes) };
        if address.is_null() { Err(Error::Heap(bytes)) } else { Ok(address as u64) }
    }

    /// Whether this PE's GPU has `pe`'s copy of the symmetric `address` mapped.
    ///
    /// # Safety
    /// `address` must come from [`Self::allocate`], and `pe` be one of the job.
    pub unsafe fn maps(&self, address: u64, pe: u32) -> bool {
        // SAFETY: the caller vouches for the address.
        !unsafe { (self.api.nvshmem_ptr)(address as *const c_void, pe as c_int) }.is_null()
    }

    /// This PE's number in `team`, and how many PEs that has.
    ///
    /// # Safety
    /// [`Self::init`] must have succeeded, and `team` be one that NVSHMEM defines.
    pub unsafe fn place_in(&self, team: c_int) -> Option<(u32, u32)> {
        let ask = |question: unsafe extern "C" fn(c_int) -> c_int| {
            // SAFETY: the caller vouches for the team.
            u32::try_from(unsafe { question(team) }).ok()
        };
        ask(self.api.nvshmem_team_my_pe).zip(ask(self.api.nvshmem_team_n_pes))
    }

    /// Collective: frees `address`, lets go of `modules`, and shuts the library down.
    ///
    /// # Safety
    /// They must come from [`Self::allocate`] and have been given to [`Self::adopt`], and be idle.
    /// No other call may follow.
    pub unsafe fn finalize(&self, address: u64, modules: impl Iterator<Item = *mut c_void>) {
        // SAFETY: the caller vouches for all of them.
        unsafe {
            (self.api.nvshmem_free)(address as *mut c_void);
            modules.for_each(|module| _ = (self.api.nvshmemx_cumodule_finalize)(module));
            (self.api.nvshmemx_hostlib_finalize)();
        }
    }
}

#[cfg(test)]
mod tests {
    use linkgauge_tests::need_wheel;

    use super::*;

    #[test]
    fn the_binding_matches_the_headers() {
        let folders = ["nvshmem/include", "cu13/include", "cu13/include/cccl"];
        let includes = folders.iter().map(|path| need_wheel("venv", &format!("nvidia/{path}")));
        let Some(includes) = includes.collect::<Option<Vec<_>>>() else { return };
        let header = "#include <nvshmem_host.h>
            constexpr nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
            constexpr nvshmemx_init_attr_t attr = NVSHMEMX_INIT_ATTR_INITIALIZER;";
        let mut claims = claims();
        claims.value("id.version", version::<nvshmemx_uniqueid_v1>().into());
        claims.value("attr.version", version::<nvshmemx_init_attr_v1>().into());
        claims.value("attr.args.version", version::<nvshmemx_init_args_v1>().into());
        claims.value("attr.args.uid_args.version", version::<nvshmemx_uniqueid_args_v1>().into());
        claims.hold_for(header, &includes);
    }

    #[test]
    fn an_id_of_the_wrong_length_or_a_rank_out_of_range_never_reaches_the_library() {
        let Some(folder) = need_wheel("venv", "nvidia/nvshmem/lib") else { return };
        // SAFETY: that is the library, and no other test calls it.
        let library = unsafe { Nvshmem::load(&folder.join("libnvshmem_host.so.3")) }.unwrap();
        for (bytes, rank, ranks) in [(0, 0, 2), (125, 0, 2), (124, 2, 2), (124, 0, u32::MAX)] {
            // SAFETY: each is refused first.
            let outcome = unsafe { library.init(&vec![0; bytes], rank, ranks) };
            assert!(matches!(outcome, Err(Error::Init { .. })), "{outcome:?}");
        }
    }
}
