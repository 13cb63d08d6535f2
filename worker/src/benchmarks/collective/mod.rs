//! `allreduce`, `allgather`, `reduce-scatter`, `alltoall`, `broadcast` and `barrier`.
//!
//! Each call has an input and an output of its own, so every timed one is verified. Sizes and
//! bandwidths are counted as nccl-tests counts them.

mod contents;
mod fixture;
mod singles;
mod staging;

use bench_defs::catalogue::Flag;
use bench_defs::collectives::Collective;
use bench_defs::size::MIB;
use bench_defs::{Capability, Scope, Sizes, Spec};
use itertools::iproduct;

use self::fixture::Calling;
use crate::benchmark::{Benchmark, Config};
use crate::session::Session;
use crate::skip::Skip;

impl Benchmark for Collective {
    fn spec(&self) -> Spec {
        let summary = match self {
            Self::Allreduce => "the sum of all PEs' data, on each",
            Self::Allgather => "each PE's block, on all",
            Self::ReduceScatter => "the sum of all PEs' data, a block on each",
            Self::Alltoall => "a block from each PE to each",
            Self::Broadcast => "the first PE's data, on all",
            Self::Barrier => "time until all PEs have met",
        };
        let scope = Scope::Group(Capability::Collectives);
        let spec = Spec::new(self.into(), summary, scope, Sizes::Bytes(8, 64 * MIB));
        match self {
            Self::Barrier => Spec { latency: true, sizes: Sizes::OneWord, ..spec },
            _ => Spec { flags: vec![Flag::Dtype], ..spec },
        }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        let collective = *self;
        let request = &session.request;
        let config = |size, in_place| {
            let op = if collective.reduces() { "sum" } else { collective.into() };
            let config = Config::new(op, size, move |cx| {
                Ok(Box::new(Calling::new(cx, collective, size, in_place)?))
            });
            let area = fixture::area_bytes(collective, size, in_place);
            Config { shares_area: true, ..config.with_area(area) }
        };
        if collective == Self::Barrier {
            return Ok(vec![config(0, false)]);
        }
        let element = request.dtype.bytes();
        let blocks = if collective.has_blocks() { session.world.size().into() } else { 1 };
        let mut sizes = request.sizes(self.spec().sizes);
        // Only a size that the user has asked for is waived for being too small.
        let least = if request.min_size.is_some() { 0 } else { element * blocks };
        let largest = sizes.last().copied();
        sizes.retain(|&size| size >= least || Some(size) == largest);
        let whole = |size: u64| if size < element { size } else { size / element * element };
        sizes.dedup_by_key(|size| whole(*size));
        let typed = |(&in_place, size): (&bool, u64)| {
            let mut config = config(whole(size), in_place);
            config.point.key.dtype = Some(request.dtype.to_string());
            config.point.key.in_place = in_place;
            config.bytes_per_rank = collective.has_blocks().then_some(element);
            config
        };
        let placements =
            if request.both_placements { &[false, true][..] } else { &[request.in_place] };
        Ok(iproduct!(placements, sizes).map(typed).collect())
    }
}
