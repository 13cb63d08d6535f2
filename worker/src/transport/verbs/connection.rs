//! Connects the queue pairs of a set of flows, and of no others.

use std::rc::Rc;
use std::time::UNIX_EPOCH;

use anyhow::{Result, anyhow};
use bench_defs::pairs::Pair;
use results::{DeviceShare, Path};
use verbs_sys::{CompletionQueue, GlobalRoute, Peer, QueuePair};

use super::address::{Address, Way};
use super::memory;
use super::ports::Port;
use super::settings::Settings;
use crate::comm::Comm;
use crate::heartbeat;
use crate::transport::api::KnownPath;

/// A PE's port, and what it knows of everyone's.
pub struct Endpoint {
    pub port: Port,
    /// By rank.
    pub addresses: Vec<Address>,
    /// The requests that each send queue of an origin holds.
    pub depth: u32,
    pub settings: Settings,
    pub rank: u32,
}

/// The queue pairs of a flow.
#[derive(Clone, Copy)]
pub struct Shape {
    pub count: u32,
    /// How many requests and receives each holds, on the origin and on the target.
    pub depths: [[u32; 2]; 2],
}

/// This PE's end of one flow.
pub struct Connection {
    pub queue_pairs: Vec<QueuePair>,
    /// Of all its queue pairs.
    pub completions: Rc<CompletionQueue>,
    pub way: Way,
}

impl Connection {
    /// The most that a request may have inline. The CPU cannot copy from a GPU.
    pub fn inline_bytes(&self, from_host: bool) -> u32 {
        let least = self.queue_pairs.iter().map(|pair| pair.inline_bytes).min();
        least.filter(|_| from_host).unwrap_or(0)
    }
}

impl Endpoint {
    /// Collective. The device may allow less than `depth`.
    pub fn new(world: &Comm, port: Port, settings: Settings, depth: u32) -> Self {
        let limits = port.device.limits;
        // When a connection breaks, every request in it completes.
        let depth = depth.min(limits.queue_depth).min(limits.completions / settings.queue_pairs);
        Self { addresses: world.share(&port.address), port, depth, settings, rank: world.rank() }
    }

    /// Collective. Gives this PE's end of each of its `flows`, once the other end is ready too.
    pub fn connect(
        &self,
        world: &Comm,
        flows: &[Pair],
        shape: Shape,
    ) -> Vec<(Pair, Result<Connection>)> {
        let is_own = |flow: &Pair| flow.origin == self.rank || flow.target == self.rank;
        let own = flows.iter().copied().filter(is_own);
        let mut ends: Vec<_> = own.map(|flow| (flow, self.create(flow, shape))).collect();
        // A late packet of an earlier connection is then out of sequence.
        let sequence_number =
            world.broadcast(UNIX_EPOCH.elapsed().unwrap_or_default().subsec_micros());
        self.with_other_ends(world, &mut ends, |flow, end, numbers| {
            self.join(flow, end, numbers, sequence_number)
        });
        self.with_other_ends(world, &mut ends, |_, _, _| Ok(()));
        ends
    }

    /// Collective: gives `step` each end and the numbers of the other end's queue pairs. Where either
    /// end has failed, both have.
    fn with_other_ends(
        &self,
        world: &Comm,
        ends: &mut [(Pair, Result<Connection>)],
        step: impl Fn(Pair, &Connection, &[u32]) -> Result<()>,
    ) {
        let state = |(flow, end): &(Pair, Result<Connection>)| {
            let numbers =
                |end: &Connection| end.queue_pairs.iter().map(QueuePair::number).collect();
            let state: Result<Vec<u32>, _> =
                end.as_ref().map(numbers).map_err(|e| format!("{e:#}"));
            ([flow.origin, flow.target], state)
        };
        let all = world.share(&Vec::from_iter(ends.iter().map(state)));
        for (flow, end) in ends {
            let Ok(connection) = end else { continue };
            let peer = self.peer(*flow);
            let theirs =
                all[peer as usize].iter().find(|(of, _)| *of == [flow.origin, flow.target]);
            let outcome = match &theirs.expect("all PEs have the same flows").1 {
                Ok(numbers) => step(*flow, connection, numbers),
                Err(why) => Err(anyhow!("on PE {peer}, {why}")),
            };
            if let Err(error) = outcome {
                *end = Err(error);
            }
            heartbeat::tick();
        }
    }

    fn peer(&self, flow: Pair) -> u32 {
        if flow.origin == self.rank { flow.target } else { flow.origin }
    }

    fn create(&self, flow: Pair, shape: Shape) -> Result<Connection> {
        let [origin, target] =
            [flow.origin, flow.target].map(|rank| &self.addresses[rank as usize]);
        let way = Way::between(origin, target)?;
        let depths = shape.depths[usize::from(flow.origin != self.rank)];
        let entries = shape.count * depths.iter().sum::<u32>();
        let entries = entries.min(self.port.device.limits.completions);
        let completions =
            CompletionQueue::new(&self.port.device, entries).map_err(memory::explain)?;
        let queue_pairs =
            (0..shape.count).map(|_| QueuePair::new(&completions, self.port.number, depths));
        let queue_pairs = queue_pairs.collect::<Result<_, _>>().map_err(memory::explain)?;
        Ok(Connection { queue_pairs, completions, way })
    }

    fn join(
        &self,
        flow: Pair,
        end: &Connection,
        numbers: &[u32],
        sequence_number: u32,
    ) -> Result<()> {
        let address = &self.addresses[self.peer(flow) as usize];
        let own = usize::from(flow.origin != self.rank);
        let global = end.way.gids.map(|gids| GlobalRoute {
            own_gid_index: gids[own].index,
            peer_gid: gids[1 - own].address,
            traffic_class: self.settings.traffic_class.unwrap_or(0),
        });
        for (own, &queue_pair) in end.queue_pairs.iter().zip(numbers) {
            let reads = self.reads_to(address);
            let lid = address.lid;
            own.connect(&Peer {
                queue_pair,
                sequence_number,
                lid,
                global,
                mtu: end.way.mtu,
                reads,
            })?;
        }
        Ok(())
    }

    fn reads_to(&self, peer: &Address) -> u8 {
        self.port.device.limits.reads_issued.min(peer.reads_served)
    }

    /// The path of this PE's `connection` to PE `target`, with all that was chosen for it.
    pub fn path(&self, target: u32, connection: &Connection) -> KnownPath {
        let own = &self.port.address;
        let far = &self.addresses[target as usize];
        let mut known = KnownPath::new(Path::Network, "verbs");
        known.route.lanes = vec![format!("rc/{}", own.port)];
        known.route.devices = vec![DeviceShare {
            name: own.port.clone(),
            protocol: own.protocol().into(),
            share: 1.0,
        }];
        let mut record = |name: &str, value: &dyn ToString| {
            known.route.connection.insert(name.into(), value.to_string());
        };
        record("target_port", &far.port);
        record("mtu", &connection.way.mtu);
        record("queue_pairs", &connection.queue_pairs.len());
        record("queue_depth", &self.depth);
        record("reads_in_flight", &self.reads_to(far));
        if let Some([gid, target_gid]) = connection.way.gids {
            record("gid_index", &gid.index);
            record("gid", &gid.address.to_canonical());
            record("target_gid", &target_gid.address.to_canonical());
            record("traffic_class", &self.settings.traffic_class.unwrap_or(0));
            if own.is_ethernet {
                record("roce_version", &(1 + u8::from(gid.is_roce_v2)));
            }
        }
        known
    }
}
