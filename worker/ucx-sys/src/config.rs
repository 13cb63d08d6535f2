//! UCP's settings, as its environment variables and configuration files give them.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use dylib::call;

use crate::library::{Error, Ucx, printed};
use crate::raw::{Handle, UCS_CONFIG_PRINT_CONFIG};

pub struct Config {
    pub(crate) ucx: &'static Ucx,
    pub(crate) raw: Handle,
}

impl Config {
    pub fn read(ucx: &'static Ucx) -> Result<Self, Error> {
        let mut raw = null_mut();
        // SAFETY: the prefix and the file name may be null.
        unsafe { call!(ucx.api, ucp_config_read(null(), null(), &mut raw)) }?;
        Ok(Self { ucx, raw })
    }

    /// `name` is without `UCX_`. `None` if this version has no such setting.
    pub fn get(&self, name: &CStr) -> Option<String> {
        let print = self.ucx.api.ucp_config_print;
        // SAFETY: the handle is live, and the title may be null.
        let all =
            printed(|stream| unsafe { print(self.raw, stream, null(), UCS_CONFIG_PRINT_CONFIG) });
        let start = format!("UCX_{}=", name.to_string_lossy());
        all.lines().find_map(|line| line.strip_prefix(&start)).map(str::to_owned)
    }

    pub fn set(&mut self, name: &CStr, value: &CStr) -> Result<(), Error> {
        let api = &self.ucx.api;
        // SAFETY: the handle is live, and both texts end in NUL.
        Ok(unsafe { call!(api, ucp_config_modify(self.raw, name.as_ptr(), value.as_ptr())) }?)
    }
}

impl Drop for Config {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        unsafe { (self.ucx.api.ucp_config_release)(self.raw) };
    }
}
