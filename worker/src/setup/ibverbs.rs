//! What the survey of a host needs of libibverbs.

use std::ffi::{CStr, c_void};

use results::setup::Nic;

use super::host::entries;

#[allow(non_camel_case_types, dead_code)]
mod raw {
    use std::ffi::{c_char, c_int, c_void};

    dylib::binding! {
        const IBV_MTU_256: u32 = 1;
        struct ibv_port_attr { state: u32, max_mtu: u32, active_mtu: u32, rest: [u32; 29] }
        fn ibv_get_device_list(*mut c_int) -> *mut *mut c_void;
        fn ibv_free_device_list(*mut *mut c_void);
        fn ibv_get_device_name(*mut c_void) -> *const c_char;
        fn ibv_open_device(*mut c_void) -> *mut c_void;
        fn ibv_close_device(*mut c_void) -> c_int;
        fn ibv_query_port(*mut c_void, u8, *mut c_void) -> c_int;
    }
}

/// Call it before MPI starts. Open MPI loads and unloads components that are linked with providers,
/// and libibverbs would later call into one that is gone. The first listing loads them for good.
pub fn keep_providers_loaded() {
    if !entries("/sys/class/infiniband").is_empty() {
        for_each_device(|_, _| ());
    }
}

/// Gives an MTU, which sysfs does not have, to each port that is up and that this process may open.
pub fn add_mtus(nics: &mut [Nic]) {
    let mut ports = Vec::from_iter(nics.iter_mut().filter(|n| n.port.is_some() && n.is_up()));
    if ports.is_empty() {
        return;
    }
    // SAFETY: the device is from a live list, and each context is used only while it is open.
    for_each_device(|api, device| unsafe {
        let name = CStr::from_ptr((api.ibv_get_device_name)(device)).to_string_lossy();
        for nic in ports.iter_mut().filter(|nic| nic.name == name) {
            let context = (api.ibv_open_device)(device);
            if context.is_null() {
                continue;
            }
            let mut found = raw::ibv_port_attr::default();
            let port = nic.port.unwrap_or(1) as u8;
            let status = (api.ibv_query_port)(context, port, (&raw mut found).cast());
            let doublings = found.active_mtu.checked_sub(raw::IBV_MTU_256);
            nic.mtu = doublings.filter(|_| status == 0).and_then(|n| 256u32.checked_shl(n));
            (api.ibv_close_device)(context);
        }
    });
}

fn for_each_device(mut visit: impl FnMut(&raw::Api, *mut c_void)) {
    let mut count = 0;
    // SAFETY: a library of this name is libibverbs. Its list has `count` devices, and is freed last.
    unsafe {
        let Ok(api) = raw::Api::load("libibverbs.so.1".as_ref(), "") else { return };
        let list = (api.ibv_get_device_list)(&mut count);
        if !list.is_null() {
            let devices = std::slice::from_raw_parts(list, count as usize);
            devices.iter().for_each(|&device| visit(&api, device));
            (api.ibv_free_device_list)(list);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_binding_matches_the_header() {
        if linkgauge_tests::has_header("infiniband/verbs.h") {
            super::raw::claims().hold_for("#include <infiniband/verbs.h>", &[]);
        } else {
            linkgauge_tests::skip::<()>("libibverbs-dev is not installed");
        }
    }
}
