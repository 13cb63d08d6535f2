//! What the transports that a GPU kernel drives have in common.

mod atomics;
mod calls;
mod ping_pongs;
mod programs;
mod shape;
mod transfers;
mod transport;

pub use self::programs::Programs;
pub use self::transport::{DeviceRma, DeviceTransport, SHOW_ALL_GPUS, peer_path, spec};
