//! The bytes that this process's own TCP connections have moved, and the interfaces that they use.

use std::collections::{BTreeMap, HashMap};
use std::mem::{ManuallyDrop, offset_of};
use std::net::{IpAddr, TcpStream};
use std::os::fd::{FromRawFd, RawFd};

use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::route::{RouteAttribute, RouteMessage};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use procfs::process::{FDTarget, Process};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Addresses {
    local: IpAddr,
    peer: IpAddr,
}

#[derive(Default)]
pub struct Sockets {
    /// By inode.
    connections: HashMap<u64, (Addresses, u64)>,
    /// Some socket may move bytes that are not counted here, such as one for UDP.
    pub has_uncounted: bool,
}

impl Sockets {
    pub fn read() -> Self {
        let mut sockets = Self::default();
        let Ok(files) = Process::myself().and_then(|me| me.fd()) else {
            return Self { has_uncounted: true, ..sockets };
        };
        for file in files.flatten() {
            if let FDTarget::Socket(inode) = file.target {
                sockets.add(file.fd, inode);
            }
        }
        sockets
    }

    fn add(&mut self, descriptor: RawFd, inode: u64) {
        // SAFETY: the descriptor is never closed or written to. If its owner has closed it, the calls fail.
        let socket = ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(descriptor) });
        // This fails for every socket that is not IP.
        let Ok(local) = socket.local_addr() else { return };
        match (tcp_bytes(descriptor), socket.peer_addr()) {
            // The handshake counts as a byte, so a connection with none is on a kernel that does not count.
            (None, _) | (Some(0), Ok(_)) => self.has_uncounted = true,
            (Some(bytes), Ok(peer)) => {
                let local = local.ip().to_canonical();
                let peer = peer.ip().to_canonical();
                self.connections.insert(inode, (Addresses { local, peer }, bytes));
            }
            (Some(_), Err(_listening)) => {}
        }
    }

    /// The bytes sent and received since `earlier`, by the interface that the kernel routes them through.
    pub fn moved_since(&self, earlier: &Self) -> BTreeMap<String, u64> {
        let mut by_interface = BTreeMap::new();
        for (inode, &(addresses, bytes)) in &self.connections {
            let before = earlier.connections.get(inode).map_or(0, |&(_, bytes)| bytes);
            if bytes > before {
                let name = interface(addresses).unwrap_or_else(|| addresses.local.to_string());
                *by_interface.entry(name).or_default() += bytes - before;
            }
        }
        by_interface
    }
}

/// `None` if it is not a TCP socket, or the kernel is too old to say.
fn tcp_bytes(descriptor: RawFd) -> Option<u64> {
    let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: zeros are a valid `tcp_info`, and the kernel writes at most `len` bytes of it.
    let (status, info) = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let to = (&raw mut info).cast();
        (libc::getsockopt(descriptor, libc::IPPROTO_TCP, libc::TCP_INFO, to, &mut len), info)
    };
    let is_filled = status == 0 && len as usize > offset_of!(libc::tcp_info, tcpi_bytes_received);
    is_filled.then_some(info.tcpi_bytes_acked + info.tcpi_bytes_received)
}

/// Asks as `ip route get PEER from LOCAL` does. The interface that has the local address may be another.
fn interface(Addresses { local, peer }: Addresses) -> Option<String> {
    let (family, bits) =
        if peer.is_ipv4() { (AddressFamily::Inet, 32) } else { (AddressFamily::Inet6, 128) };
    let mut question = RouteMessage::default();
    question.header.address_family = family;
    question.header.source_prefix_length = bits;
    question.header.destination_prefix_length = bits;
    question.attributes =
        vec![RouteAttribute::Source(local.into()), RouteAttribute::Destination(peer.into())];
    let mut request = NetlinkMessage::from(RouteNetlinkMessage::GetRoute(question));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);

    let socket = netlink_sys::Socket::new(netlink_sys::protocols::NETLINK_ROUTE).ok()?;
    socket.send(&bytes, 0).ok()?;
    let (reply, _) = socket.recv_from_full().ok()?;
    let NetlinkPayload::InnerMessage(RouteNetlinkMessage::NewRoute(route)) =
        NetlinkMessage::deserialize(&reply).ok()?.payload
    else {
        return None;
    };
    route.attributes.iter().find_map(|attribute| match attribute {
        RouteAttribute::Oif(index) => interface_name(*index),
        _ => None,
    })
}

fn interface_name(index: u32) -> Option<String> {
    let mut name = [0u8; libc::IF_NAMESIZE];
    // SAFETY: the buffer has the length that the call asks for.
    let found = !unsafe { libc::if_indextoname(index, name.as_mut_ptr().cast()) }.is_null();
    let name = std::ffi::CStr::from_bytes_until_nul(&name).ok().filter(|_| found)?;
    Some(name.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, UdpSocket};

    use super::*;

    #[test]
    fn a_connection_is_counted_at_both_its_ends_and_udp_is_not() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut far, _) = listener.accept().unwrap();
        let mut exchange = |len: usize| {
            near.write_all(&vec![0; len]).unwrap();
            far.read_exact(&mut vec![0; len]).unwrap();
            far.write_all(&[0]).unwrap();
            near.read_exact(&mut [0]).unwrap();
        };
        exchange(1);
        let before = Sockets::read();
        exchange(5000);
        let after = Sockets::read();
        // The last byte may not have been acknowledged yet.
        assert!((10_001..=10_003).contains(&after.moved_since(&before)["lo"]));
        assert!(!after.has_uncounted);
        let _udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        assert!(Sockets::read().has_uncounted);
    }
}
