//! nvJitLink, loaded at run time. It links for a driver that is older than NVRTC, and so cannot read its PTX.

use std::ffi::{c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use crate::ffi::{CTexts, Handle, Texts, Tool, call};
use crate::search::Place;

/// Of `nvJitLinkInputType`.
const PTX: c_int = 2;
const LIBRARY: c_int = 6;

pub(crate) struct NvJitLink {
    pub path: PathBuf,
    tool: Tool,
}

impl NvJitLink {
    /// The one in `place`, if it reads what NVRTC of this version writes.
    pub fn in_place(place: &Place, (major, minor): (u32, u32)) -> Result<Self, String> {
        let path = place.library(&format!("libnvJitLink.so.{major}")).ok_or("there is none")?;
        let unfit = |why: String| format!("{} {why}", path.display());
        // Each release has its functions under its own version and under all earlier ones.
        let tool = Tool::load(&path, "__nvJitLink", format!("_{major}_{minor}")).map_err(unfit)?;
        // SAFETY: the symbol is not used.
        unsafe { tool.symbol::<Handle>("Create") }.map_err(|_| unfit("is older".into()))?;
        Ok(Self { path, tool })
    }

    /// The cubin of `ptx` and what it calls in `archive`, or else the log.
    pub fn link(&self, ptx: &[u8], archive: &Path, arch: u32) -> Result<Vec<u8>, String> {
        let options = CTexts::new([format!("-arch=sm_{arch}")]);
        let names = CTexts::new([b"linkgauge.ptx", archive.as_os_str().as_bytes()]);
        let (tool, mut linker) = (&self.tool, null_mut());
        // SAFETY: the signatures are the header's, the texts and the PTX outlive the calls, and the
        // linker is used only between its creation and its destruction.
        unsafe {
            call!(tool, "Create", &mut linker => *mut Handle, 1 => u32,
                options.pointers.as_ptr() => Texts)?;
            let linked = (|| {
                call!(tool, "AddData", linker => Handle, PTX => c_int, ptx.as_ptr() => *const u8,
                    ptx.len() => usize, names.pointers[0] => *const c_char)?;
                call!(tool, "AddFile", linker => Handle, LIBRARY => c_int,
                    names.pointers[1] => *const c_char)?;
                call!(tool, "Complete", linker => Handle)
            })();
            let cubin = tool.outcome(linker, linked, "LinkedCubin", "ErrorLog");
            call!(tool, "Destroy", &mut linker => *mut Handle)?;
            cubin
        }
    }
}
