//! What a benchmark or a check suite knows of the PE that runs it.

use std::cell::OnceCell;
use std::collections::HashSet;

use anyhow::{Result, anyhow};
use bench_defs::local::pattern;
use bench_defs::local::prefetch::Place;
use bench_defs::{Benchmark, Request};
use results::{Key, Path, Point};

use super::rig::Rig;
use crate::engine::{self, Batch, Crew, Trial, Work};
use crate::gpu::{self, Context, Device};
use crate::session::Session;

/// A PE that has a GPU and can compile for it.
pub struct Pe {
    pub rank: u32,
    pub request: Request,
    pub device: &'static Device,
    /// Every GPU that it sees, by ordinal.
    pub visible: &'static [Device],
    /// It is the first PE with a GPU on its host.
    pub leads_host: bool,
    /// How many GPUs of the host's other PEs it cannot see.
    pub hidden: usize,
    /// If it leads its host, the GPUs that it sees and no PE has taken.
    pub unclaimed: Vec<&'static Device>,
    rigs: Vec<OnceCell<Rig>>,
}

impl Pe {
    pub fn new(session: &Session, device: &'static Device) -> Self {
        let visible = gpu::devices().unwrap_or_default();
        let users = || {
            session.on_this_host().filter_map(|place| Some((place.pe.rank, place.pe.gpu.as_ref()?)))
        };
        let leads_host = users().all(|(rank, _)| rank >= session.rank());
        let in_use: HashSet<&str> = users().map(|(_, gpu)| gpu.uuid.as_str()).collect();
        let (claimed, mut unclaimed): (Vec<_>, Vec<_>) =
            visible.iter().partition(|device| in_use.contains(&*device.gpu.uuid));
        unclaimed.retain(|_| leads_host);
        Self {
            rank: session.rank(),
            request: session.request.clone(),
            device,
            visible,
            leads_host,
            hidden: in_use.len().saturating_sub(claimed.len()),
            unclaimed,
            rigs: visible.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    /// The rig on its own GPU.
    pub fn rig(&self) -> Result<&Rig> {
        self.rig_on(self.device.gpu.ordinal)
    }

    /// Sets a GPU up on first use, and makes its context current.
    pub fn rig_on(&self, ordinal: u32) -> Result<&Rig> {
        let cell = &self.rigs[ordinal as usize];
        let rig = match cell.get() {
            Some(rig) => rig,
            None => {
                let rig = Rig::new(Context::of(&self.visible[ordinal as usize])?)?;
                cell.get_or_init(|| rig)
            }
        };
        rig.context.make_current()?;
        Ok(rig)
    }

    /// What the data of `batch` derives from.
    pub fn seed(&self, batch: &Batch) -> u32 {
        pattern::seed(self.rank, batch.serial)
    }

    /// A point for work that stays on this PE's GPU.
    pub fn point(&self, benchmark: Benchmark, op: impl ToString, size_bytes: u64) -> Point {
        let mut point = bare_point(self.rank, benchmark, op.to_string());
        point.key.size_bytes = size_bytes;
        Point { path: Path::SameGpu, path_detail: self.device.gpu.name.clone(), ..point }
    }

    /// The path between two places that this PE sees.
    pub fn path(&self, from: Place, to: Place) -> (Path, String) {
        let gpu = |ordinal: u32| &self.visible[ordinal as usize].gpu;
        let (path, link, card) = match (from, to) {
            (Place::Gpu(from), Place::Gpu(to)) => {
                (Path::GpuPeer, gpu::peer_detail(gpu(from), gpu(to)).map(String::from), to)
            }
            (Place::Gpu(card), _) | (_, Place::Gpu(card)) => {
                (Path::HostGpu, gpu::host_link(&self.visible[card as usize]), card)
            }
            _ => return (Path::Unknown, String::new()),
        };
        (path, link.map(|link| link + ", ").unwrap_or_default() + &gpu(card).name)
    }

    pub fn measure(&self, point: Point, trial: &mut dyn Trial, work: Work) -> Result<Point> {
        let outcome = engine::measure(&Crew::alone(), trial, work, &self.request);
        let gate_warnings = self.rigs.iter().filter_map(|rig| rig.get()?.timer.take_warning());
        let warnings = point.warnings.iter().cloned().chain(gate_warnings).collect();
        let measurement = outcome.map_err(|fault| anyhow!(fault))?.expect("a PE alone issues");
        Ok(measurement.describe(Point { warnings, ..point }))
    }
}

pub fn bare_point(rank: u32, benchmark: Benchmark, op: String) -> Point {
    let key =
        Key { benchmark: benchmark.to_string(), op, origin: rank, target: rank, ..Key::default() };
    Point { key, transport: "cuda".into(), ..Point::default() }
}
