//! What `ethtool -i` says of an interface. Neither sysfs nor ethtool's netlink has the firmware.

use std::ffi::CStr;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;

const ETHTOOL_GDRVINFO: u32 = 3;

/// `struct ethtool_drvinfo`.
#[repr(C)]
struct DriverInfo {
    cmd: u32,
    driver: [u8; 32],
    version: [u8; 32],
    fw_version: [u8; 32],
    rest: [u8; 96],
}

/// The name of its driver, and its firmware.
pub fn driver_and_firmware(interface: &str) -> [Option<String>; 2] {
    let text = |bytes: [u8; 32]| {
        let text = CStr::from_bytes_until_nul(&bytes).ok()?.to_string_lossy();
        (!["", "N/A"].contains(&text.trim())).then(|| text.trim().to_owned())
    };
    ask(interface).map(|info| [info.driver, info.fw_version].map(text)).unwrap_or_default()
}

fn ask(interface: &str) -> Option<DriverInfo> {
    // Any socket passes the call on to the interfaces of its namespace.
    let socket = UnixDatagram::unbound().ok()?;
    // SAFETY: zeros are valid for both structures. The name keeps its last zero, and the kernel
    // writes no more than `info` holds.
    unsafe {
        let mut info = DriverInfo { cmd: ETHTOOL_GDRVINFO, ..std::mem::zeroed() };
        let mut request: libc::ifreq = std::mem::zeroed();
        let name = request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut();
        name.zip(interface.bytes()).for_each(|(to, byte)| *to = byte as libc::c_char);
        request.ifr_ifru.ifru_data = (&raw mut info).cast();
        (libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &mut request) == 0).then_some(info)
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;

    #[test]
    fn the_structure_matches_the_kernels_header() {
        let mut claims = linkgauge_tests::Claims::default();
        claims.value("ETHTOOL_GDRVINFO", ETHTOOL_GDRVINFO.into());
        let fields = [
            ("driver", offset_of!(DriverInfo, driver), 32),
            ("fw_version", offset_of!(DriverInfo, fw_version), 32),
        ];
        claims.layout("ethtool_drvinfo", size_of::<DriverInfo>(), &fields);
        claims.hold_for("#include <linux/ethtool.h>", &[]);
    }
}
