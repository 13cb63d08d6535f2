//! The part of NVSHMEM's host library that linkgauge uses, loaded at run time.
//!
//! It is bootstrapped by a unique id, which works with any MPI. The structures are version 1 of
//! those in `nvshmem_uniqueid.h` and `nvshmem_types.h`, which NVSHMEM 3 keeps compatible.

use std::ffi::{c_int, c_void};
use std::path::Path;

const INIT_WITH_UNIQUE_ID: u32 = 1 << 3;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load NVSHMEM")]
    Load(#[from] libloading::Error),
    #[error("{call} failed with status {status}; NVSHMEM_DEBUG=WARN makes it say why")]
    Call { call: &'static str, status: c_int },
    #[error("nvshmem_align found no room for {0} bytes; raise NVSHMEM_SYMMETRIC_SIZE")]
    Heap(usize),
}

fn check(call: &'static str, status: c_int) -> Result<(), Error> {
    if status == 0 { Ok(()) } else { Err(Error::Call { call, status }) }
}

/// The first field of each structure.
const fn version<T>() -> c_int {
    (1 << 16) + size_of::<T>() as c_int
}

#[repr(C)]
struct UniqueId {
    version: c_int,
    internal: [u8; 124],
}

#[repr(C)]
struct UniqueIdArgs {
    version: c_int,
    id: *const UniqueId,
    rank: c_int,
    ranks: c_int,
}

#[repr(C)]
struct InitArgs {
    version: c_int,
    unique_id: UniqueIdArgs,
    padding: [u8; 96],
}

#[repr(C)]
struct InitAttr {
    version: c_int,
    mpi_comm: *mut c_void,
    args: InitArgs,
}

const _: () = assert!(size_of::<UniqueId>() == 128 && size_of::<UniqueIdArgs>() == 24);
const _: () = assert!(size_of::<InitArgs>() == 128 && size_of::<InitAttr>() == 144);

/// Every call needs the PE's CUDA context to be current.
pub struct Nvshmem {
    get_unique_id: unsafe extern "C" fn(*mut UniqueId) -> c_int,
    set_unique_id: unsafe extern "C" fn(c_int, c_int, *const UniqueId, *mut InitAttr) -> c_int,
    init: unsafe extern "C" fn(u32, *mut InitAttr) -> c_int,
    finalize: unsafe extern "C" fn(),
    module_init: unsafe extern "C" fn(*mut c_void) -> c_int,
    module_finalize: unsafe extern "C" fn(*mut c_void) -> c_int,
    align: unsafe extern "C" fn(usize, usize) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    ptr: unsafe extern "C" fn(*const c_void, c_int) -> *mut c_void,
}

impl Nvshmem {
    /// Loads `libnvshmem_host.so.3` for good: its threads and exit handlers outlive any owner.
    pub fn load(file: &Path) -> Result<Self, Error> {
        // SAFETY: its initialisers may run at any time, and these are its functions' signatures.
        unsafe {
            let library: &libloading::Library =
                Box::leak(Box::new(libloading::Library::new(file)?));
            Ok(Self {
                get_unique_id: *library.get("nvshmemx_get_uniqueid")?,
                set_unique_id: *library.get("nvshmemx_set_attr_uniqueid_args")?,
                init: *library.get("nvshmemx_hostlib_init_attr")?,
                finalize: *library.get("nvshmemx_hostlib_finalize")?,
                module_init: *library.get("nvshmemx_cumodule_init")?,
                module_finalize: *library.get("nvshmemx_cumodule_finalize")?,
                align: *library.get("nvshmem_align")?,
                free: *library.get("nvshmem_free")?,
                ptr: *library.get("nvshmem_ptr")?,
            })
        }
    }

    /// One PE makes it, and all pass it to [`Self::init`].
    pub fn unique_id(&self) -> Result<Vec<u8>, Error> {
        let mut id = UniqueId { version: version::<UniqueId>(), internal: [0; 124] };
        // SAFETY: the structure is live and of the version that it states.
        check("nvshmemx_get_uniqueid", unsafe { (self.get_unique_id)(&mut id) })?;
        Ok(id.internal.to_vec())
    }

    /// Collective.
    pub fn init(&self, id: &[u8], rank: u32, ranks: u32) -> Result<(), Error> {
        let internal = id.try_into().expect("it came from `unique_id`");
        // NVSHMEM keeps pointers to both.
        let id = Box::leak(Box::new(UniqueId { version: version::<UniqueId>(), internal }));
        let unique_id = UniqueIdArgs {
            version: version::<UniqueIdArgs>(),
            id: std::ptr::null(),
            rank: -1,
            ranks: -1,
        };
        let args = InitArgs { version: version::<InitArgs>(), unique_id, padding: [0; 96] };
        let attr = Box::leak(Box::new(InitAttr {
            version: version::<InitAttr>(),
            mpi_comm: std::ptr::null_mut(),
            args,
        }));
        // SAFETY: the structures are live and of the versions that they state.
        unsafe {
            check(
                "nvshmemx_set_attr_uniqueid_args",
                (self.set_unique_id)(rank as c_int, ranks as c_int, id, attr),
            )?;
            check("nvshmemx_hostlib_init_attr", (self.init)(INIT_WITH_UNIQUE_ID, attr))
        }
    }

    /// Lets the kernels of a `CUmodule` call the device API.
    ///
    /// # Safety
    /// The module must be linked with `libnvshmem_device.a`, and stay loaded until [`Self::finalize`].
    pub unsafe fn adopt(&self, module: *mut c_void) -> Result<(), Error> {
        // SAFETY: the caller vouches for the module.
        check("nvshmemx_cumodule_init", unsafe { (self.module_init)(module) })
    }

    /// Collective: page-aligned memory on the symmetric heap.
    ///
    /// # Safety
    /// [`Self::init`] must have succeeded.
    pub unsafe fn allocate(&self, bytes: usize) -> Result<u64, Error> {
        // SAFETY: the library is initialised.
        Some(unsafe { (self.align)(4096, bytes) } as u64)
            .filter(|&address| address != 0)
            .ok_or(Error::Heap(bytes))
    }

    /// Whether this PE's GPU has `pe`'s copy of the symmetric `address` mapped.
    ///
    /// # Safety
    /// `address` must come from [`Self::allocate`].
    pub unsafe fn maps(&self, address: u64, pe: u32) -> bool {
        // SAFETY: the caller vouches for the address.
        !unsafe { (self.ptr)(address as *const c_void, pe as c_int) }.is_null()
    }

    /// Collective: frees `address`, lets go of `modules`, and shuts the library down.
    ///
    /// # Safety
    /// They must come from [`Self::allocate`] and have been given to [`Self::adopt`], and be idle.
    pub unsafe fn finalize(self, address: u64, modules: impl Iterator<Item = *mut c_void>) {
        // SAFETY: the caller vouches for all of them.
        unsafe {
            (self.free)(address as *mut c_void);
            modules.for_each(|module| _ = (self.module_finalize)(module));
            (self.finalize)();
        }
    }
}
