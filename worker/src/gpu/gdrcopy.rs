//! GDRCopy's `libgdrapi`, loaded at run time: the CPU reads and writes GPU memory through a mapping.

use std::ffi::{c_int, c_ulong, c_void};
use std::io;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use bench_defs::local::host_copy::GPU_PAGE;

/// `gdr_t`.
type Connection = *mut c_void;

// Every 2.x release has these.
dylib::binding! {
    struct gdr_mh_t { h: c_ulong }
    fn gdr_runtime_get_version(*mut c_int, *mut c_int);
    fn gdr_open() -> Connection;
    fn gdr_close(Connection) -> c_int;
    fn gdr_pin_buffer(Connection, c_ulong, usize, u64, u32, *mut gdr_mh_t) -> c_int;
    fn gdr_unpin_buffer(Connection, gdr_mh_t) -> c_int;
    fn gdr_map(Connection, gdr_mh_t, *mut *mut u8, usize) -> c_int;
    fn gdr_unmap(Connection, gdr_mh_t, *mut u8, usize) -> c_int;
    fn gdr_copy_to_mapping(gdr_mh_t, *mut u8, *const u8, usize) -> c_int;
    fn gdr_copy_from_mapping(gdr_mh_t, *mut u8, *const u8, usize) -> c_int;
}

impl Api {
    fn installed() -> Result<&'static Self, String> {
        static API: OnceLock<Result<Api, dylib::Error>> = OnceLock::new();
        // SAFETY: a library of this name is GDRCopy.
        let loaded = API.get_or_init(|| unsafe { Self::load("libgdrapi.so.2".as_ref(), "") });
        loaded.as_ref().map_err(no_library)
    }

    fn describe(&self) -> results::Library {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both pointers are to live integers.
        unsafe { (self.gdr_runtime_get_version)(&mut major, &mut minor) };
        let path = self.file().display().to_string();
        results::Library { name: "GDRCopy".into(), version: format!("{major}.{minor}"), path }
    }

    fn open(&'static self) -> Result<Mapping, String> {
        // SAFETY: the call has no preconditions.
        let connection = unsafe { (self.gdr_open)() };
        if connection.is_null() {
            return Err("no GDRCopy driver (gdr_open failed); load gdrdrv and make /dev/gdrdrv \
                 accessible, or use GDRCopy 2.6 with a CUDA 13.3 driver"
                .into());
        }
        Ok(Mapping { api: self, connection, pinned: None, mapped: None })
    }
}

/// The installed library, or why there is none.
pub fn library() -> Result<results::Library, String> {
    Api::installed().map(Api::describe)
}

/// Connects to the driver, or says whether the library or the driver is missing.
pub fn open() -> Result<Mapping, String> {
    Api::installed()?.open()
}

fn no_library(why: &dylib::Error) -> String {
    format!("no GDRCopy library ({why}); install it, or add it to LD_LIBRARY_PATH")
}

/// As `dylib::call!`, for this library, whose status is an `errno`.
macro_rules! gdr {
    ($mapping:expr, $($call:tt)*) => {
        dylib::call!($mapping.api, $($call)*).map_err(|dylib::Failed { call, status }| {
            anyhow!("{call}: {}", io::Error::from_raw_os_error(status))
        })
    };
}

/// A connection to the driver, with at most one buffer. Dropping it undoes whatever is left.
pub struct Mapping {
    api: &'static Api,
    connection: Connection,
    /// With its length in bytes.
    pinned: Option<(gdr_mh_t, usize)>,
    mapped: Option<*mut u8>,
}

impl Mapping {
    /// Takes whole pages, so that the mapping starts exactly at `address`.
    ///
    /// # Safety
    /// The range must be GPU memory that stays allocated until it is unpinned.
    pub unsafe fn pin(&mut self, address: u64, bytes: u64) -> Result<()> {
        ensure!((address | bytes).is_multiple_of(GPU_PAGE), "GDRCopy pins whole 64 KiB pages");
        self.unpin()?;
        let mut handle = gdr_mh_t::default();
        let length = bytes as usize;
        // SAFETY: the connection is open, and the caller vouches for the range.
        unsafe { gdr!(self, gdr_pin_buffer(self.connection, address, length, 0, 0, &mut handle)) }?;
        self.pinned = Some((handle, length));
        Ok(())
    }

    pub fn map(&mut self) -> Result<()> {
        let (Some((handle, length)), None) = (self.pinned, self.mapped) else { return Ok(()) };
        let mut mapping = std::ptr::null_mut();
        // SAFETY: the handle is pinned, with this length.
        unsafe { gdr!(self, gdr_map(self.connection, handle, &mut mapping, length)) }?;
        self.mapped = Some(mapping);
        Ok(())
    }

    pub fn unmap(&mut self) -> Result<()> {
        let Some(((handle, length), mapping)) = self.pinned.zip(self.mapped.take()) else {
            return Ok(());
        };
        // SAFETY: this is the handle's mapping, and it has been forgotten.
        unsafe { gdr!(self, gdr_unmap(self.connection, handle, mapping, length)) }
    }

    pub fn unpin(&mut self) -> Result<()> {
        self.unmap()?;
        let Some((handle, _)) = self.pinned.take() else { return Ok(()) };
        // SAFETY: the handle is pinned, unmapped, and has been forgotten.
        unsafe { gdr!(self, gdr_unpin_buffer(self.connection, handle)) }
    }

    fn at(&self, offset: u64, length: usize) -> Result<(gdr_mh_t, *mut u8)> {
        let ((handle, mapped), mapping) = self.pinned.zip(self.mapped).context("no mapping")?;
        let end = length.saturating_add(offset as usize);
        ensure!(end <= mapped, "{length} bytes at {offset} are not mapped");
        Ok((handle, mapping.wrapping_add(offset as usize)))
    }

    /// The data may still be on its way when this returns: see [`Self::flush`].
    pub fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        let (handle, to) = self.at(offset, data.len())?;
        // SAFETY: both ranges are live.
        unsafe { gdr!(self, gdr_copy_to_mapping(handle, to, data.as_ptr(), data.len())) }
    }

    pub fn read(&self, offset: u64, data: &mut [u8]) -> Result<()> {
        let (handle, from) = self.at(offset, data.len())?;
        // Loads from write-combined memory may otherwise pass whatever said that the data is ready.
        fence();
        // SAFETY: both ranges are live.
        unsafe { gdr!(self, gdr_copy_from_mapping(handle, data.as_mut_ptr(), from, data.len())) }
    }

    /// Returns once earlier writes have reached the GPU. The fence before the read drains the CPU's
    /// write-combining buffers, and on PCIe a read cannot pass the writes that were posted before it.
    pub fn flush(&self) -> Result<()> {
        self.read(0, &mut [0])
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let _ = self.unpin();
        // SAFETY: the connection is open, and is not used again.
        unsafe { (self.api.gdr_close)(self.connection) };
    }
}

/// Orders all accesses, also those to a device. Rust's `fence` promises that only among CPUs.
fn fence() {
    // SAFETY: a barrier has no other effect.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mfence", options(nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("dmb sy", options(nostack, preserves_flags));
        #[cfg(target_arch = "powerpc64")]
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// The stand-in of `tests/`, which aborts on a call out of order and takes host memory for the GPU's.
    fn stand_in(options: &[&str]) -> &'static Api {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("libgdrapi.so.2");
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/shims/gdr_strict.c");
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&file).args(options);
        assert!(cc.status().unwrap().success());
        // SAFETY: the stand-in has GDRCopy's functions.
        Box::leak(Box::new(unsafe { Api::load(&file, "") }.unwrap()))
    }

    #[test]
    fn data_goes_through_the_mapping_and_a_dropped_session_undoes_every_step() {
        #[repr(align(65536))]
        struct Page([u8; GPU_PAGE as usize]);
        let mut page = Box::new(Page([0; GPU_PAGE as usize]));
        let address = page.0.as_mut_ptr() as u64;
        let api = stand_in(&[]);
        assert_eq!(api.describe().version, "2.99");
        let mut session = api.open().unwrap();
        // SAFETY: the page outlives the session.
        unsafe {
            assert!(session.pin(address + 4096, GPU_PAGE).is_err());
            let error = session.pin(address, 0).unwrap_err().to_string();
            assert!(error.starts_with("gdr_pin_buffer: Invalid argument"), "{error}");
            session.pin(address, GPU_PAGE).unwrap();
        }
        assert!(session.write(7, b"early").is_err());
        session.map().unwrap();
        session.write(7, b"data").and(session.flush()).unwrap();
        assert!(session.write(GPU_PAGE - 1, b"too long").is_err());
        assert!(session.write(u64::MAX, b"wraps around").is_err());
        let mut read = [9; 6];
        session.read(6, &mut read).unwrap();
        drop(session);
        assert_eq!((&read, &page.0[7..11]), (b"\0data\0", &b"data"[..]));
    }

    #[test]
    fn the_binding_matches_the_header() {
        if linkgauge_tests::has_header("gdrapi.h") {
            let mut claims = claims();
            claims.value("GPU_PAGE_SIZE", GPU_PAGE.into());
            claims.hold_for("#include <gdrapi.h>", &[]);
        } else {
            linkgauge_tests::skip_anywhere::<()>("gdrapi.h is neither installed nor on CPATH");
        }
    }

    #[test]
    fn a_missing_library_and_a_missing_driver_are_told_apart() {
        // SAFETY: there is no such file.
        let missing = unsafe { Api::load("/nowhere/libgdrapi.so.2".as_ref(), "") };
        let library = no_library(&missing.err().unwrap());
        assert!(library.starts_with("no GDRCopy library"), "{library}");
        let driver = stand_in(&["-DNO_DRIVER"]).open().err().unwrap();
        assert!(driver.starts_with("no GDRCopy driver"), "{driver}");
    }
}
