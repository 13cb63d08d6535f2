//! The collectives, and how their bandwidth is counted.
//!
//! A call's size is the larger of what one rank sends and what it receives. Algorithm bandwidth is
//! that size over the time, and bus bandwidth is what a rank's link must carry for it.

use crate::named::named;

named! {
    pub enum Collective {
        Allreduce,
        Allgather,
        ReduceScatter,
        Alltoall,
        Broadcast,
        Barrier,
    }
}

impl Collective {
    /// Bus bandwidth over algorithm bandwidth, as nccl-tests defines it. A barrier moves no data.
    pub fn bus_factor(self, ranks: u32) -> f64 {
        let others_share = (f64::from(ranks) - 1.0) / f64::from(ranks);
        match self {
            Self::Allreduce => 2.0 * others_share,
            Self::Allgather | Self::ReduceScatter | Self::Alltoall => others_share,
            Self::Broadcast => 1.0,
            Self::Barrier => 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn names_and_factors_on_eight_ranks() {
        let line = |collective: &Collective| format!("{collective} {}", collective.bus_factor(8));
        assert_eq!(
            Vec::from_iter(Collective::VARIANTS.iter().map(line)).join(", "),
            "allreduce 1.75, allgather 0.875, reduce-scatter 0.875, alltoall 0.875, broadcast 1, \
             barrier 0"
        );
    }
}
