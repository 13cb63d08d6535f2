//! The GPUs that one PE sees.

use std::cell::OnceCell;
use std::collections::HashSet;

use anyhow::Result;
use bench_defs::local::pattern;
use bench_defs::local::prefetch::Location;
use results::{Key, Path, Point};

use super::harness::GpuHarness;
use crate::engine::Batch;
use crate::gpu::{self, CudaContext, Device};
use crate::setup::Placement;
use crate::skip::Skip;

/// Those of a PE that has a GPU and can compile for it.
pub struct Gpus {
    pub rank: u32,
    /// Its own.
    pub device: &'static Device,
    /// Every GPU that it sees, by ordinal.
    pub visible: &'static [Device],
    /// It is the first PE with a GPU on its host.
    pub leads_host: bool,
    /// How many GPUs of the host's other PEs it cannot see.
    pub hidden: usize,
    /// If it leads its host, the GPUs that it sees and no PE has taken.
    pub unclaimed: Vec<&'static Device>,
    harnesses: Vec<OnceCell<GpuHarness>>,
}

impl Gpus {
    /// `on_host` are the PEs of its host, and `is_first` says that none before it has the same GPU.
    pub fn new(
        rank: u32,
        device: &'static Device,
        on_host: &[&Placement],
        is_first: bool,
    ) -> Result<Self, Skip> {
        match gpu::toolchain(device, false) {
            Err(kernels::Error::Missing(reason)) => return Err(Skip::waived(reason)),
            found => found.map_err(Skip::refused)?,
        };
        // A GPU in exclusive mode goes to whoever comes first, and `prefetch` is about to visit them all.
        // An error will come again, and fail the points.
        if is_first {
            let _ = CudaContext::of(device);
        }
        let visible = gpu::devices().unwrap_or_default();
        let users =
            || on_host.iter().filter_map(|place| Some((place.pe.rank, place.pe.gpu.as_ref()?)));
        let leads_host = users().all(|(other, _)| other >= rank);
        let in_use: HashSet<&str> = users().map(|(_, gpu)| gpu.uuid.as_str()).collect();
        let (claimed, mut unclaimed): (Vec<_>, Vec<_>) =
            visible.iter().partition(|device| in_use.contains(&*device.gpu.uuid));
        unclaimed.retain(|_| leads_host);
        Ok(Self {
            rank,
            device,
            visible,
            leads_host,
            hidden: in_use.len().saturating_sub(claimed.len()),
            unclaimed,
            harnesses: visible.iter().map(|_| OnceCell::new()).collect(),
        })
    }

    /// The harness on its own GPU.
    pub fn harness(&self) -> Result<&GpuHarness> {
        self.harness_on(self.device.gpu.ordinal)
    }

    /// Sets a GPU up on first use, and makes its context current.
    pub fn harness_on(&self, ordinal: u32) -> Result<&GpuHarness> {
        let cell = &self.harnesses[ordinal as usize];
        let harness = match cell.get() {
            Some(harness) => harness,
            None => {
                let harness = GpuHarness::new(CudaContext::of(&self.visible[ordinal as usize])?)?;
                cell.get_or_init(|| harness)
            }
        };
        harness.context.make_current()?;
        Ok(harness)
    }

    /// What the data of `batch` derives from.
    pub fn seed(&self, batch: &Batch) -> u32 {
        pattern::seed(self.rank, batch.serial)
    }

    /// A point for work that stays on this PE's GPU.
    pub fn point(&self, op: impl ToString, size_bytes: u64) -> Point {
        let key = Key { op: op.to_string(), size_bytes, ..Key::default() };
        Point {
            key,
            path: Path::SameGpu,
            path_detail: self.device.gpu.name.clone(),
            ..Point::default()
        }
    }

    /// Whether the GPU numbered `from` has peer access to the other.
    pub fn reaches(&self, from: u32, to: u32) -> bool {
        self.visible[from as usize].reaches(&self.visible[to as usize])
    }

    /// The path between two places that this PE sees.
    pub fn path(&self, from: Location, to: Location) -> (Path, String) {
        let gpu = |ordinal: u32| &self.visible[ordinal as usize].gpu;
        let (path, link, card) = match (from, to) {
            (Location::Gpu(from), Location::Gpu(to)) if !self.reaches(to, from) => {
                (Path::HostGpu, Some("staged through the host".into()), to)
            }
            (Location::Gpu(from), Location::Gpu(to)) => {
                (Path::GpuPeer, gpu::peer_detail(gpu(from), gpu(to)).map(String::from), to)
            }
            (Location::Gpu(card), _) | (_, Location::Gpu(card)) => {
                (Path::HostGpu, gpu::host_link(&self.visible[card as usize]), card)
            }
            _ => return (Path::Unknown, String::new()),
        };
        (path, link.map(|link| link + ", ").unwrap_or_default() + &gpu(card).name)
    }

    /// What the timers have to say of the work since the last call.
    pub fn take_warnings(&self) -> impl Iterator<Item = String> {
        self.harnesses.iter().filter_map(|harness| harness.get()?.timer.take_warning())
    }
}
