//! Calls on 2^31 elements or more, which MPI-3's counts cannot hold.

use std::ffi::c_int;
use std::mem::zeroed;

use anyhow::Result;
use mpi::ffi::{self, MPI_Aint, MPI_Datatype};

use super::window::call;

/// The elements in each part of a [`Whole`] but the last.
const PART: u64 = 1 << 30;

/// Makes a call in which `N` stands for `COUNT`. If an `int` cannot hold that, it calls MPI 4's form of
/// the function, or evaluates `OTHERWISE` where the library has none. It is as unsafe as the call.
macro_rules! call_counted {
    ($n:ident = $count:expr, $name:ident($($argument:expr),*), $otherwise:expr) => {
        if let Ok($n) = std::ffi::c_int::try_from($count) {
            $crate::transport::mpi::window::call!($name($($argument),*))
        } else {
            let name = concat!(stringify!($name), "_c");
            match $crate::setup::mpi::symbol(&std::ffi::CString::new(name).expect("it has no NUL")) {
                Some(address) => {
                    let $n = $count as mpi::ffi::MPI_Count;
                    // The two forms differ only in the type of their counts.
                    let function: unsafe extern "C" fn($($crate::transport::mpi::large::inferred!($argument)),*) -> std::ffi::c_int =
                        std::mem::transmute(address);
                    match function($($argument),*) {
                        0 => Ok(()),
                        code => Err($crate::transport::mpi::window::error(name, code)),
                    }
                }
                None => $otherwise,
            }
        }
    };
}

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

/// As [`call_counted`], for a call that only moves elements of the type in the variable `DATATYPE`.
/// MPI-3 moves them as one [`Whole`].
macro_rules! call_moving {
    ($n:ident = $count:expr, $datatype:ident, $name:ident($($argument:expr),*)) => {
        $crate::transport::mpi::large::call_counted!(
            $n = $count,
            $name($($argument),*),
            $crate::transport::mpi::large::Whole::of($count, $datatype).and_then(|whole| {
                let $n = 1;
                let $datatype = whole.0;
                $crate::transport::mpi::window::call!($name($($argument),*))
            })
        )
    };
}
pub(super) use {call_counted, call_moving, inferred};

/// A derived type that covers many elements with no gap. It may be dropped while a call still uses it.
pub struct Whole(pub MPI_Datatype);

impl Whole {
    /// # Safety
    /// `element` must be a live type.
    #[cold]
    pub unsafe fn of(count: u64, element: MPI_Datatype) -> Result<Self> {
        let parts = count / PART;
        let lengths = [c_int::try_from(parts)?, (count % PART) as c_int];
        // SAFETY: the caller vouches for the type, and the arrays have two entries each.
        unsafe {
            let mut bytes = 0;
            call!(MPI_Type_size(element, &mut bytes))?;
            let starts = [0, (parts * PART) as MPI_Aint * bytes as MPI_Aint];
            let mut part = zeroed();
            call!(MPI_Type_contiguous(PART as c_int, element, &mut part))?;
            let part = Self(part);
            let types = [part.0, element];
            let mut whole = zeroed();
            call!(MPI_Type_create_struct(
                2,
                lengths.as_ptr(),
                starts.as_ptr(),
                types.as_ptr(),
                &mut whole
            ))?;
            let mut whole = Self(whole);
            call!(MPI_Type_commit(&mut whole.0)).map(|()| whole)
        }
    }
}

impl Drop for Whole {
    fn drop(&mut self) {
        // SAFETY: the type is live, and is not used again.
        unsafe { ffi::MPI_Type_free(&mut self.0) };
    }
}
