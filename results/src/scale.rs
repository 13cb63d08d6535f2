//! The unit in which some values are shown, so that none is a row of zeros.

use std::fmt;

use itertools::Itertools;

use crate::{Unit, text};

/// A unit is too large if any value is under the first of these, or all are under the second.
const LEAST_OF_ANY: f64 = 1e-4;
const LEAST_OF_ALL: f64 = 1e-3;
const RATES: [Scale; 3] = [
    Scale { factor: 1.0, name: "GB/s" },
    Scale { factor: 1e3, name: "MB/s" },
    Scale { factor: 1e6, name: "kB/s" },
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// What a stored value is multiplied by.
    pub factor: f64,
    name: &'static str,
}

impl Scale {
    pub fn of(unit: Unit, values: impl IntoIterator<Item = f64>) -> Self {
        let (least, most) = values.into_iter().minmax().into_option().unwrap_or((1.0, 1.0));
        let suits = |scale: &Self| {
            least * scale.factor >= LEAST_OF_ANY && most * scale.factor >= LEAST_OF_ALL
        };
        match unit {
            Unit::Microseconds => Self { factor: 1.0, name: "us" },
            Unit::GigabytesPerSecond => RATES.into_iter().find(suits).unwrap_or(RATES[2]),
        }
    }

    /// Whether values are shown as they are stored.
    pub fn is_usual(self) -> bool {
        self.factor == 1.0
    }

    pub fn number(self, value: f64) -> String {
        text::number(value * self.factor)
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_is_the_largest_without_rows_of_zeros() {
        let least = |values: &[f64]| {
            let scale = Scale::of(Unit::GigabytesPerSecond, values.iter().copied());
            format!("{} {scale}", scale.number(values[0]))
        };
        assert_eq!(least(&[0.0005, 3000.0]), "0.0005000 GB/s");
        assert_eq!(least(&[0.0005, 0.0006]), "0.5000 MB/s");
        assert_eq!(least(&[0.000008143, 0.5]), "0.008143 MB/s");
        assert_eq!(least(&[2.5e-7]), "0.2500 kB/s");
    }
}
