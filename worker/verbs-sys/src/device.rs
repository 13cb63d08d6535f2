//! An open device with its protection domain, and what it says of itself and its ports.

use std::ffi::{CStr, c_char, c_uint};
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::rc::Rc;

use dylib::call;

use crate::library::{Error, Verbs, created};
use crate::raw::{self, Api, Handle};

pub struct Device {
    pub(crate) api: &'static Api,
    pub(crate) context: *mut raw::ibv_context,
    pub(crate) domain: Handle,
    pub name: String,
    /// Its folder in /sys.
    pub folder: PathBuf,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub ports: u8,
    /// The requests that a send queue holds.
    pub queue_depth: u32,
    /// The entries that a completion queue holds.
    pub completions: u32,
    /// The reads and atomics that a queue pair has under way as their origin.
    pub reads_issued: u8,
    /// The same, as their target.
    pub reads_served: u8,
    /// Fetch-and-add and compare-and-swap, on 64 bits.
    pub has_atomics: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub number: u8,
    pub is_active: bool,
    /// RoCE, and not InfiniBand.
    pub is_ethernet: bool,
    /// Its packets must have a global route header, as those of a virtual function may.
    pub needs_global_route: bool,
    pub lid: u16,
    /// In bytes.
    pub mtu: u32,
    pub max_message: u32,
    gid_slots: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Gid {
    pub index: u8,
    pub address: Ipv6Addr,
    pub is_roce_v2: bool,
}

/// The library ends each of its texts in NUL.
fn text(characters: &[c_char]) -> String {
    let bytes: Vec<u8> = characters.iter().map(|character| character.to_ne_bytes()[0]).collect();
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}

impl Verbs {
    /// Opens each InfiniBand and RoCE device, and gives it by its name. Others, such as iWARP's and
    /// EFA, have no reliable connections that two processes can set up by themselves.
    pub fn devices(&'static self) -> Vec<(String, Result<Rc<Device>, Error>)> {
        let mut count = 0;
        // SAFETY: the list has `count` devices. Those that are open outlive it.
        unsafe {
            let list = (self.api.ibv_get_device_list)(&mut count);
            // The kernel has no RDMA support.
            if list.is_null() {
                return Vec::new();
            }
            let all = std::slice::from_raw_parts(list, count as usize).iter();
            let usable = all.filter(|&&device| (*device).transport_type == raw::IBV_TRANSPORT_IB);
            let open = |&device: &*mut raw::ibv_device| {
                (text(&(*device).name), Device::open(&self.api, device).map(Rc::new))
            };
            let devices = usable.map(open).collect();
            (self.api.ibv_free_device_list)(list);
            devices
        }
    }
}

impl Device {
    /// # Safety
    /// `device` must be from a list that has not been freed.
    unsafe fn open(api: &'static Api, device: *mut raw::ibv_device) -> Result<Self, Error> {
        let mut attributes = raw::ibv_device_attr::default();
        // SAFETY: the caller vouches for the device, and the context is then live.
        let mut open = unsafe {
            let mut open = Self {
                api,
                context: created("ibv_open_device", (api.ibv_open_device)(device))?,
                domain: null_mut(),
                name: text(&(*device).name),
                folder: text(&(*device).ibdev_path).into(),
                limits: Limits::default(),
            };
            open.domain = created("ibv_alloc_pd", (api.ibv_alloc_pd)(open.context))?;
            call!(api, ibv_query_device(open.context, &mut attributes))?;
            open
        };
        open.limits = Limits {
            ports: attributes.phys_port_cnt,
            queue_depth: attributes.max_qp_wr as u32,
            completions: attributes.max_cqe as u32,
            reads_issued: attributes.max_qp_init_rd_atom.try_into().unwrap_or(u8::MAX),
            reads_served: attributes.max_qp_rd_atom.try_into().unwrap_or(u8::MAX),
            has_atomics: attributes.atomic_cap != raw::IBV_ATOMIC_NONE,
        };
        Ok(open)
    }

    /// They are numbered from 1.
    pub fn port(&self, number: u8) -> Result<Port, Error> {
        let mut attributes = raw::ibv_port_attr::default();
        // SAFETY: the context is live, and the library checks the number.
        unsafe { call!(self.api, ibv_query_port(self.context, number, &mut attributes)) }?;
        Ok(Port {
            number,
            is_active: attributes.state == raw::IBV_PORT_ACTIVE,
            is_ethernet: attributes.link_layer == raw::IBV_LINK_LAYER_ETHERNET,
            needs_global_route: attributes.flags & raw::IBV_QPF_GRH_REQUIRED != 0,
            lid: attributes.lid,
            mtu: 256 << attributes.active_mtu.saturating_sub(raw::IBV_MTU_256),
            max_message: attributes.max_msg_sz,
            gid_slots: attributes.gid_tbl_len as u32,
        })
    }

    /// The entries of its table that are in use, and that a queue pair can name.
    pub fn gids(&self, port: &Port) -> Vec<Gid> {
        let query = self.api._ibv_query_gid_ex;
        let read = |index: u8| {
            let mut entry = raw::ibv_gid_entry::default();
            let size = size_of_val(&entry);
            // SAFETY: the context is live, and the entry has that size.
            let status = unsafe {
                query(self.context, port.number.into(), index.into(), &mut entry, 0, size)
            };
            let [high, low] = entry.gid.map(u64::from_be);
            let address = Ipv6Addr::from(u128::from(high) << 64 | u128::from(low));
            let is_roce_v2 = entry.gid_type == raw::IBV_GID_TYPE_ROCE_V2;
            // InfiniBand shows an unused entry as the subnet's prefix alone.
            (status == 0 && low != 0).then_some(Gid { index, address, is_roce_v2 })
        };
        (0..=u8::MAX).take(port.gid_slots as usize).filter_map(read).collect()
    }

    /// All that another PE may do.
    pub(crate) fn remote_access(&self) -> c_uint {
        let atomics = if self.limits.has_atomics { raw::IBV_ACCESS_REMOTE_ATOMIC } else { 0 };
        raw::IBV_ACCESS_REMOTE_WRITE | raw::IBV_ACCESS_REMOTE_READ | atomics
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: both handles are ours, and whatever was made from them has kept this alive.
        unsafe {
            if !self.domain.is_null() {
                (self.api.ibv_dealloc_pd)(self.domain);
            }
            (self.api.ibv_close_device)(self.context);
        }
    }
}
