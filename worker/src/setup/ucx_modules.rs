//! Which of its modules UCX loads. One that is missing or broken it passes over in silence.

use std::os::unix::ffi::OsStrExt;

use procfs::process::{MMapPath, MemoryMap, Process};

#[allow(dead_code)]
mod raw {
    use std::ffi::{c_uint, c_void};

    dylib::binding! {
        fn uct_query_components(*mut *mut *mut c_void, *mut c_uint) -> i8;
        fn uct_release_component_list(*mut *mut c_void);
    }
}

/// `None` without UCX.
pub fn has_ib() -> Option<Result<bool, String>> {
    let ucx = ucx_sys::Ucx::load().ok()?;
    Some(load_all(ucx).and_then(|()| is_mapped("libuct_ib")).map_err(|error| error.to_string()))
}

/// Listing the components loads the modules, and opens no device.
fn load_all(ucx: &ucx_sys::Ucx) -> anyhow::Result<()> {
    let mut components = std::ptr::null_mut();
    let mut count = 0;
    // SAFETY: UCP depends on UCT, so it leads to these symbols. The list is freed once.
    unsafe {
        let api = raw::Api::load(&ucx.file, "")?;
        dylib::call!(api, uct_query_components(&mut components, &mut count))?;
        (api.uct_release_component_list)(components);
    }
    Ok(())
}

fn is_mapped(library: &str) -> anyhow::Result<bool> {
    let is_it = |map: MemoryMap| {
        let MMapPath::Path(file) = map.pathname else { return false };
        file.file_name().is_some_and(|name| name.as_bytes().starts_with(library.as_bytes()))
    };
    Ok(Process::myself()?.maps()?.into_iter().any(is_it))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_binding_matches_the_header() {
        if linkgauge_tests::has_header("uct/api/uct.h") {
            super::raw::claims().hold_for("#include <uct/api/uct.h>", &[]);
        } else {
            linkgauge_tests::skip::<()>("libucx-dev is not installed");
        }
    }
}
