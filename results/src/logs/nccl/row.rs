//! One row of nccl-tests, and what it shows of the program that printed it.

use crate::logs::names::{NCCL_TYPES, NcclProgram};
use crate::logs::number::Number;

/// `none` and the empty one are no reductions. Some programs leave that cell blank.
const REDOPS: [&str; 8] = ["sum", "prod", "max", "min", "avg", "mulsum", "none", ""];

pub struct Row {
    pub size: u64,
    /// Our name for its type.
    pub dtype: &'static str,
    /// The bytes in its `count` of elements.
    pub counted: u64,
    /// `None` if the table has no such column.
    pub redop: Option<&'static str>,
    pub root: Option<i64>,
    /// Out of place, then in place.
    pub halves: [Half; 2],
}

#[derive(Clone, Copy, Default)]
pub struct Half {
    pub figures: Option<Figures>,
    /// The `#wrong` or `error` column, if the data was checked.
    pub check: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Figures {
    pub time: Number,
    pub algbw: Number,
    pub busbw: Number,
}

impl Figures {
    /// For a table whose time is the CPU's, and not the call's.
    pub fn timed_by_rate(self, size: u64) -> Self {
        Self { time: self.algbw.rate(size).unwrap_or(self.algbw), ..self }
    }
}

impl Row {
    pub fn new(
        size: u64,
        count: u64,
        type_name: &str,
        redop: Option<&str>,
        root: Option<i64>,
    ) -> Option<Self> {
        let &(dtype, _, bytes) = NCCL_TYPES.iter().find(|(_, name, _)| *name == type_name)?;
        let redop = match redop {
            Some(name) => Some(REDOPS.into_iter().find(|redop| *redop == name)?),
            None => None,
        };
        let counted = count.checked_mul(bytes)?;
        Some(Self { size, dtype, counted, redop, root, halves: Default::default() })
    }

    pub fn reduction(&self) -> Option<&'static str> {
        self.redop.filter(|redop| !["none", ""].contains(redop))
    }

    /// How many ranks ran, if its count is one rank's share.
    pub fn shares(&self) -> Option<u32> {
        let shares = self.size.checked_div(self.counted)?;
        u32::try_from(shares).ok().filter(|_| shares > 1 && shares * self.counted == self.size)
    }

    /// Whether its bus bandwidth is its size over its time, times `factor`.
    pub fn has_factor(&self, factor: f64) -> bool {
        self.halves.iter().filter_map(|half| half.figures).all(|figures| {
            figures.time.rate(self.size).is_none_or(|rate| figures.busbw.agrees(rate.times(factor)))
        })
    }

    /// Only logs from mid-2025 on name their program. The rest differ in their columns, in what
    /// they count, and in that two programs do not check their work in place.
    pub fn could_be_from(&self, program: NcclProgram) -> bool {
        let skips_check_in_place = ["alltoall", "sendrecv"].contains(&program.name);
        let checks_fit = match self.halves.map(|half| half.check.is_some()) {
            [_, true] => !skips_check_in_place,
            [true, false] => skips_check_in_place,
            [false, false] => true,
        };
        let redop_fits = match (program.name, self.redop) {
            // It prints the default reduction, and does none.
            ("sendrecv", _) => self.has_factor(1.0),
            // Before `root` was always a column, these two had headers of their own.
            (name, Some("")) => name == "alltoall" && self.root.is_none(),
            ("alltoall", None) => false,
            _ => self.reduction().is_some() == program.reduces,
        };
        checks_fit
            && redop_fits
            && self.root.is_some_and(|root| root >= 0) == program.has_root
            && self.shares().is_some() == program.counts_per_rank()
    }
}
