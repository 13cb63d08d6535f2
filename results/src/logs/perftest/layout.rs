//! The layouts in which perftest's releases print a table.

use crate::Unit;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Up to 3.0: `| 1024 | 0.500000 |`, with the scope beside the title.
    Boxed(Unit),
    /// 3.1.7 heads every value `latency(us)`, even a rate. The value is in this column.
    Mislabelled(usize),
    /// From 3.2: `1024  None  0.500000`.
    Scoped(Unit),
    /// A column headed `PE 0 -> PE 1`, with the unit beside the title.
    Pair { origin: u32, target: u32 },
}

const SCOPES: [&str; 4] = ["None", "Thread", "Warp", "Block"];

/// A line's words, without the walls of a box.
pub fn cells(text: &str) -> Vec<&str> {
    text.split_whitespace().filter(|cell| *cell != "|").collect()
}

pub fn is_header(cells: &[&str]) -> bool {
    matches!(cells, ["size(B)", ..] | ["size", "(Bytes)" | "(B)", ..])
}

impl Layout {
    /// `None` for a table of something else, such as a collective or a message rate.
    pub fn of(header: &[&str]) -> Option<Self> {
        Some(match header {
            ["size", "(Bytes)", "BW", "GB/sec"] => Self::Boxed(Unit::GigabytesPerSecond),
            ["size", "(Bytes)", "latency", "us"] => Self::Boxed(Unit::Microseconds),
            ["size(B)", "scope", "latency(us)"] => Self::Mislabelled(2),
            ["size(B)", "type", "scope", "latency(us)", ..] => Self::Mislabelled(3),
            ["size(B)", "scope", "BW", "(GB/sec)"] => Self::Scoped(Unit::GigabytesPerSecond),
            ["size(B)", "scope", "latency", "(us)"] => Self::Scoped(Unit::Microseconds),
            ["size", "(B)", "PE", origin, "->" | "<->", "PE", target] => {
                Self::Pair { origin: origin.parse().ok()?, target: target.parse().ok()? }
            }
            _ => return None,
        })
    }

    /// Whether the releases that print this layout take a GB to be 2^30 bytes.
    pub fn binary_gigabyte(self) -> bool {
        matches!(self, Self::Boxed(_) | Self::Mislabelled(_))
    }

    /// The digits after the point in a whole value.
    pub fn decimals(self) -> usize {
        if matches!(self, Self::Pair { .. }) { 2 } else { 6 }
    }

    /// The scope, if rows name it, and the cells of size and value. `None` for what is no row.
    pub fn row<'a>(self, cells: &[&'a str]) -> Option<(Option<&'a str>, Vec<&'a str>)> {
        let column = match self {
            Self::Boxed(_) | Self::Pair { .. } => return Some((None, cells.to_vec())),
            Self::Mislabelled(column) => column,
            Self::Scoped(_) => 2,
        };
        let [size, scope, ..] = *cells else { return None };
        let row = [size].into_iter().chain(cells.get(column).copied()).collect();
        (size.parse::<u64>().is_ok() && SCOPES.contains(&scope)).then_some((Some(scope), row))
    }
}
