//! A number as another tool printed it.

use std::sync::LazyLock;

use regex_lite::Regex;

static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\d+(?:\.(\d+))?(?:[eE]([-+]?\d+))?$").expect("a valid pattern"));

/// Turns 2^20 bytes a second into GB/s.
pub const MEBIBYTE: f64 = 1.048576e-3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub value: f64,
    /// The size of its last digit: 0.01 for `12.30`, and 100 for `1.5e+03`.
    pub resolution: f64,
    /// The digits after its point.
    pub decimals: usize,
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let parts = NUMBER.captures(text)?;
        let decimals = parts.get(1).map_or(0, |digits| digits.len());
        let exponent: i16 = parts.get(2).map_or(Ok(0), |digits| digits.as_str().parse()).ok()?;
        let resolution = 10_f64.powi(i32::from(exponent) - i32::try_from(decimals).ok()?);
        Some(Self { value: text.parse().ok()?, resolution, decimals })
    }

    /// In a table, a number without a point is a count, or what is left of a broken value.
    pub fn with_point(text: &str) -> Option<Self> {
        Self::parse(text).filter(|number| number.decimals > 0)
    }

    /// The GB/s of `bytes` in this many microseconds, or the other way round.
    /// Its resolution covers all that the rounding of this number leaves open.
    pub fn rate(self, bytes: u64) -> Option<Self> {
        let value = bytes as f64 / self.value / 1e3;
        let resolution = value * self.resolution / (self.value - self.resolution / 2.0);
        (value > 0.0 && value.is_finite()).then_some(Self { value, resolution, ..self })
    }

    /// Whether the two can be one figure, but for rounding and 1%.
    pub fn agrees(self, other: Self) -> bool {
        let rounding = (self.resolution + other.resolution) / 2.0;
        (self.value - other.value).abs() <= rounding + self.value.max(other.value) / 100.0
    }

    /// This rate as printed, or the one `derived` from other columns if that says more: where
    /// rounding has left under three digits, or where the unit is not the one it seemed.
    pub fn or(self, derived: Self) -> Self {
        let is_coarse = self.value < 99.5 * self.resolution && derived.resolution < self.resolution;
        if is_coarse || !self.agrees(derived) { derived } else { self }
    }

    /// The same number in another unit.
    pub fn times(self, scale: f64) -> Self {
        // Rounding to 15 digits keeps 1.19 MB/s from becoming 0.0011899999999999999 GB/s.
        let scaled = |number: f64| format!("{:.14e}", number * scale).parse().unwrap_or(f64::NAN);
        Self { value: scaled(self.value), resolution: scaled(self.resolution), ..self }
    }
}
