//! The output formats, and the choices that they share.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Display, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
    Html,
    Nvshmem,
    Osu,
    Nccl,
    Junit,
    Prometheus,
}

impl Format {
    /// Whether it is another tool's layout, which holds figures and little else.
    pub fn is_another_tools(self) -> bool {
        matches!(self, Self::Nvshmem | Self::Osu | Self::Nccl)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// A row for every point, in place of grids and summaries.
    pub all_rows: bool,
    /// `nvshmem` prints `&&&& PERF` lines.
    pub machine_readable: bool,
}

impl Options {
    /// Follows `NVSHMEM_MACHINE_READABLE_OUTPUT`, which perftest reads as a number.
    pub fn from_env() -> Self {
        let value = std::env::var("NVSHMEM_MACHINE_READABLE_OUTPUT").unwrap_or_default();
        let machine_readable = value.trim().parse::<i64>().is_ok_and(|number| number != 0);
        Self { machine_readable, all_rows: false }
    }

    /// How many lines or tables to show, where `usual` are shown without `--all-rows`.
    pub fn most(&self, usual: usize) -> usize {
        if self.all_rows { usize::MAX } else { usual }
    }

    /// The format for a user who names none.
    pub fn usual_format(&self) -> Format {
        if self.machine_readable { Format::Nvshmem } else { Format::Table }
    }
}
