//! GPU fills: the variants, their geometry and their values.

use itertools::iproduct;
use strum::VariantArray;

use super::few_sizes;
use super::pattern::Pattern;
use super::region::Region;
use crate::named::named;
use crate::size::{self, GIB, KIB, MIB};
use crate::{Request, Sizes};

pub const SIZES: Sizes = Sizes::Bytes(4 * KIB, GIB);

named! {
    pub enum Memory {
        /// Pitched for 2D and 3D.
        Device,
        Pinned,
        Registered,
        /// Registered host memory, through its device pointer.
        RegisteredMapped,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Bytes,
    D8,
    D16,
    D32,
    #[strum(serialize = "2d")]
    TwoD,
    #[strum(serialize = "3d")]
    ThreeD,
}

named! {
    pub enum Mode {
        Sync,
        NullStream,
        CreatedStream,
    }
}

impl Kind {
    pub const fn element_bytes(self) -> u64 {
        match self {
            Self::D16 => 2,
            Self::D32 => 4,
            _ => 1,
        }
    }

    pub const fn has_rows(self) -> bool {
        matches!(self, Self::TwoD | Self::ThreeD)
    }

    /// What a fill with the low element of `value` leaves.
    pub fn pattern(self, value: u32) -> Pattern {
        Pattern::constant(match self.element_bytes() {
            1 => (value & 0xff) * 0x0101_0101,
            2 => (value & 0xffff) * 0x0001_0001,
            _ => value,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill {
    pub memory: Memory,
    pub kind: Kind,
    pub mode: Mode,
    /// It starts away from the allocation's origin in every dimension.
    pub offset: bool,
    /// It covers as many whole elements, rows and slices as fit in this many bytes.
    pub size: u64,
    /// The bytes in a row, for the kinds that have rows.
    pub row: u64,
}

const SLICES: u64 = 4;
const USUAL_ROW: u64 = 4 * KIB;
const ROWS: [u64; 5] = [32, 100, 512, USUAL_ROW, 64 * KIB];

/// Every memory, kind, mode and offset at one size.
fn product(size: u64, row: u64) -> impl Iterator<Item = Fill> {
    let all = iproduct!(Memory::VARIANTS, Kind::VARIANTS, Mode::VARIANTS, [false, true]);
    all.map(move |(&memory, &kind, &mode, offset)| Fill { memory, kind, mode, offset, size, row })
}

/// The cases of `check memset`. Rows are odd, as is the length of `bytes`, which sets it off from `d8`.
pub fn cases() -> Vec<Fill> {
    let odd = |fill: Fill| Fill { size: fill.size + u64::from(fill.kind == Kind::Bytes), ..fill };
    product(256 * KIB, 333).map(odd).collect()
}

/// The points of the benchmark, each with its variant: a sweep of sizes, one of row widths, and the
/// full product. The last two have one size each, and would take minutes beyond 64 MiB.
pub fn plan(request: &Request) -> Vec<(Fill, Option<String>)> {
    let sizes = request.sizes(SIZES);
    let few = few_sizes(request, SIZES);
    let (memory, mode, row) = (Memory::Device, Mode::CreatedStream, USUAL_ROW);
    let usual = Fill { memory, kind: Kind::TwoD, mode, offset: false, size: 0, row };
    let mut fills = Vec::new();
    for &kind in Kind::VARIANTS {
        let sizes = if kind == Kind::Bytes { &sizes } else { &few };
        fills.extend(sizes.iter().map(|&size| (Fill { kind, size, ..usual }, None)));
    }
    let up_to = |limit| sizes.iter().copied().rfind(|&size| size <= limit);
    if let Some(size) = up_to(64 * MIB) {
        let with_row =
            |row| (Fill { size, row, ..usual }, Some(format!("row {}", size::format(row))));
        fills.extend(ROWS.map(with_row));
        let variant =
            |fill: Fill| format!("{}{}", fill.mode, if fill.offset { ", offset" } else { "" });
        let product = product(up_to(4 * MIB).unwrap_or(sizes[0]), row);
        fills.extend(product.map(|fill| (fill, Some(variant(fill)))));
    }
    fills.retain(|(fill, _)| !fill.region().extent.contains(&0));
    fills
}

impl Fill {
    /// Its box in the smallest allocation with a guard after it in every dimension. A pitched
    /// allocation widens the rows.
    pub fn region(&self) -> Region {
        let element = self.kind.element_bytes();
        let shift = |by: u64| if self.offset { by } else { 0 };
        if !self.kind.has_rows() {
            return Region::span(shift(3 * element), self.size / element * element);
        }
        let is_3d = u64::from(self.kind == Kind::ThreeD);
        let slices = if is_3d == 1 { SLICES } else { 1 };
        let origin = [shift(5), shift(2), shift(is_3d)];
        let extent = [self.row, self.size / self.row / slices, slices];
        let end = |axis: usize| origin[axis] + extent[axis];
        let buffer = [(end(0) + 1).next_multiple_of(512), end(1) + 1, end(2) + is_3d];
        Region { buffer, origin, extent }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::local::pattern::{Mismatch, words};

    const VALUE: u32 = 0x1234_5678;

    /// Does on the CPU what the driver is asked to, over `done`, and judges it as `fill`.
    fn judge(fill: Fill, done: Region) -> Result<(), Mismatch> {
        let (region, pattern) = (fill.region(), fill.kind.pattern(VALUE));
        let element = &VALUE.to_le_bytes()[..fill.kind.element_bytes() as usize];
        let mut buffer = pattern.inverse().bytes(region.buffer_bytes() as usize);
        for (row, slice) in
            (0..done.extent[1]).flat_map(|y| (0..done.extent[2]).map(move |z| (y, z)))
        {
            let row = &mut buffer[done.offset_of(row, slice) as usize..][..done.extent[0] as usize];
            row.iter_mut().zip(element.iter().cycle()).for_each(|(byte, value)| *byte = *value);
        }
        region.check(pattern, 0, &words(&buffer).collect::<Vec<_>>())
    }

    #[test]
    fn checks_and_benchmark_both_hold_the_full_product() {
        assert_eq!(cases().len(), 4 * 6 * 3 * 2);
        let plan = plan(&Request::default());
        let holds = |wanted: Fill| plan.iter().any(|(fill, _)| *fill == wanted);
        assert!(product(4 * MIB, USUAL_ROW).into_iter().all(holds));
        assert!(plan.iter().any(|(fill, _)| fill.row == 100));
        let keys = plan
            .iter()
            .map(|(fill, variant)| format!("{:?}", (fill.kind, fill.memory, fill.size, variant)));
        assert_eq!(keys.collect::<std::collections::HashSet<_>>().len(), plan.len());
    }

    #[test]
    fn what_a_size_is_too_small_or_too_large_for_is_left_out() {
        let tiny = plan(&Request { max_size: Some(2), ..Request::default() });
        assert!(tiny.iter().all(|(fill, _)| fill.region().payload_bytes() == 2));
        assert!(tiny.iter().any(|(fill, _)| fill.kind == Kind::D16));
        assert_eq!(plan(&Request { min_size: Some(1024 * MIB), ..Request::default() }).len(), 6);
    }

    proptest! {
        #![proptest_config(crate::local::seeded())]

        #[test]
        fn a_fill_that_is_short_long_or_shifted_in_any_dimension_is_rejected(
            case in prop::sample::select(cases()), size in 2400..6000u64, row in 1..600u64, axis in 0..3usize,
        ) {
            let fill = Fill { size, row, ..case };
            let right = fill.region();
            prop_assert_eq!(judge(fill, right), Ok(()));
            let axis = if right.buffer[axis] > 1 { axis } else { 0 };
            let (mut short, mut long, mut shifted) = (right, right, right);
            short.extent[axis] -= 1;
            long.extent[axis] += 1;
            shifted.origin[axis] += 1;
            for wrong in [short, long, shifted] {
                prop_assert!(judge(fill, wrong).is_err(), "{wrong:?}");
            }
        }
    }
}
