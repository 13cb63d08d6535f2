//! The atomic operations, and the widths of their words.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[derive(Serialize, Deserialize, EnumString, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Op {
    Inc,
    FetchInc,
    Add,
    FetchAdd,
    And,
    FetchAnd,
    Or,
    FetchOr,
    Xor,
    FetchXor,
    Set,
    Swap,
    CompareSwap,
}

impl Op {
    /// Whether the origin gets the word's old value back.
    pub const fn fetches(self) -> bool {
        !matches!(self, Self::Inc | Self::Add | Self::And | Self::Or | Self::Xor | Self::Set)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Width {
    Bits32,
    #[default]
    Bits64,
}

impl Width {
    pub const fn bytes(self) -> u64 {
        match self {
            Self::Bits32 => 4,
            Self::Bits64 => 8,
        }
    }

    pub const fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    /// A word with all its bits set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}
