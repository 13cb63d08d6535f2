//! An MPI window, open for passive-target access from its creation until it is freed.

use std::ffi::{CStr, c_char, c_int, c_void};

use anyhow::{Result, anyhow};
use mpi::ffi;

use crate::comm::Comm;
use crate::heartbeat;
use crate::memory::Buffer;

unsafe extern "C" {
    static LINKGAUGE_ERRORS_RETURN: ffi::MPI_Errhandler;
}

/// Calls an MPI function, and names it in the error. It is as unsafe as the call.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        match mpi::ffi::$name($($argument),*) {
            0 => Ok(()),
            code => Err($crate::transport::mpi::window::error(stringify!($name), code)),
        }
    };
}
pub(super) use call;

#[cold]
pub fn error(call: &str, code: c_int) -> anyhow::Error {
    // SAFETY: the buffer is longer than MPI_MAX_ERROR_STRING.
    anyhow!("{call}: {}", text(|to, length| unsafe { ffi::MPI_Error_string(code, to, length) }))
}

fn text(fill: impl FnOnce(*mut c_char, &mut c_int) -> c_int) -> String {
    let mut bytes = [0u8; 4096];
    fill(bytes.as_mut_ptr().cast(), &mut 0);
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}

#[derive(Clone, Copy)]
pub enum Storage<'a> {
    /// MPI allocates it, and picks the component.
    Allocated,
    /// MPI allocates it as shared memory, which in Open MPI only the `sm` component does.
    Shared,
    /// It is this buffer.
    In(&'a dyn Buffer),
}

pub struct Window {
    raw: ffi::MPI_Win,
    base: *mut u8,
}

impl Window {
    /// Collective. Each of `hints` is an info key that is set to `true`.
    ///
    /// # Safety
    /// The buffer of a [`Storage::In`] must outlive the window.
    pub unsafe fn create(
        world: &Comm,
        bytes: u64,
        storage: Storage,
        hints: &[&CStr],
    ) -> Result<Self> {
        let comm = world.raw();
        let size = ffi::MPI_Aint::try_from(bytes)?;
        let mut base: *mut c_void = std::ptr::null_mut();
        // SAFETY: a handle is valid as zeros, and every pointer is to a live local.
        unsafe {
            let mut raw: ffi::MPI_Win = std::mem::zeroed();
            let to = (&raw mut base).cast();
            let mut info = std::mem::zeroed();
            call!(MPI_Info_create(&mut info))?;
            for hint in hints {
                call!(MPI_Info_set(info, hint.as_ptr(), c"true".as_ptr()))?;
            }
            let mut usual = std::mem::zeroed();
            call!(MPI_Comm_get_errhandler(comm, &mut usual))?;
            call!(MPI_Comm_set_errhandler(comm, LINKGAUGE_ERRORS_RETURN))?;
            let created = heartbeat::waiting(|| match storage {
                Storage::Allocated => call!(MPI_Win_allocate(size, 1, info, comm, to, &mut raw)),
                Storage::Shared => {
                    call!(MPI_Win_allocate_shared(size, 1, info, comm, to, &mut raw))
                }
                Storage::In(buffer) => {
                    let address = buffer.at(0, bytes)?;
                    call!(MPI_Win_create(address as *mut c_void, size, 1, info, comm, &mut raw))
                }
            });
            call!(MPI_Comm_set_errhandler(comm, usual))?;
            call!(MPI_Errhandler_free(&mut usual))?;
            call!(MPI_Info_free(&mut info))?;
            created?;
            call!(MPI_Win_set_errhandler(raw, LINKGAUGE_ERRORS_RETURN))?;
            call!(MPI_Win_lock_all(ffi::MPI_MODE_NOCHECK as c_int, raw))?;
            Ok(Self { raw, base: base.cast() })
        }
    }

    #[inline(always)]
    pub fn raw(&self) -> ffi::MPI_Win {
        self.raw
    }

    /// The start of the memory that MPI has allocated.
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    /// The one-sided component, where the library names the window after it, as Open MPI does.
    pub fn component(&self) -> Option<String> {
        // SAFETY: the window is live, and the buffer is longer than MPI_MAX_OBJECT_NAME.
        let name = text(|to, length| unsafe { ffi::MPI_Win_get_name(self.raw, to, length) });
        name.split_once(" window").map(|(component, _)| component.to_owned())
    }

    /// Collective.
    pub fn free(mut self) {
        // SAFETY: the window is live, and nothing is in flight. An error here changes no result.
        heartbeat::waiting(|| unsafe {
            ffi::MPI_Win_unlock_all(self.raw);
            ffi::MPI_Win_free(&mut self.raw);
        });
    }
}
