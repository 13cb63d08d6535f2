//! Byte sizes as users type and read them, and sweeps over them.

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
pub const TIB: u64 = 1 << 40;

const UNITS: [(&str, u64); 4] = [("T", TIB), ("G", GIB), ("M", MIB), ("K", KIB)];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    #[error("expected a whole number with an optional K, M, G or T, such as 4096, 64K or 4MiB")]
    Malformed,
    #[error("it does not fit in 64 bits")]
    TooLarge,
}

/// Reads `4096`, `64k`, `4MiB` or `1GB`. Every unit is a power of 1024.
pub fn parse(text: &str) -> Result<u64, SizeError> {
    let text = text.trim();
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start().to_ascii_uppercase();
    let scaled =
        UNITS.iter().find(|(letter, _)| matches!(unit.strip_prefix(letter), Some("" | "B" | "IB")));
    let scale = match scaled {
        _ if digits.is_empty() => return Err(SizeError::Malformed),
        Some(&(_, scale)) => scale,
        None if unit.is_empty() || unit == "B" => 1,
        None => return Err(SizeError::Malformed),
    };
    digits.parse::<u64>().ok().and_then(|n| n.checked_mul(scale)).ok_or(SizeError::TooLarge)
}

/// Writes a size exactly, in the largest unit that divides it.
pub fn format(bytes: u64) -> String {
    match UNITS.iter().find(|(_, scale)| bytes > 0 && bytes.is_multiple_of(*scale)) {
        Some((letter, scale)) => format!("{} {letter}iB", bytes / scale),
        None => format!("{bytes} B"),
    }
}

/// Writes a size to one decimal, for amounts of free memory and the like.
pub fn approximate(bytes: u64) -> String {
    match UNITS.iter().find(|(_, scale)| bytes >= *scale) {
        Some((letter, scale)) => format!("{:.1} {letter}iB", bytes as f64 / *scale as f64),
        None => format(bytes),
    }
}

/// `min`, `min * step` and so on, up to `max`. `min` must be at least 1 and `step` at least 2.
pub fn sweep(min: u64, max: u64, step: u64) -> impl Iterator<Item = u64> {
    assert!(min >= 1 && step >= 2, "a sweep from {min} in steps of {step} would never end");
    std::iter::successors(Some(min), move |size| size.checked_mul(step))
        .take_while(move |&size| size <= max)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_spelling_is_a_power_of_1024() {
        for text in ["4096", "4096B", "4k", "4K", "4KB", "4kb", "4KiB", "4 KiB"] {
            assert_eq!(parse(text), Ok(4096), "{text}");
        }
        assert_eq!(parse("5G"), Ok(5 << 30));
    }

    #[test]
    fn nonsense_and_overflow_are_told_apart() {
        for text in ["", "K", "2X", "-1", "+1", "1.5M", "4Ki", "4KK", "４"] {
            assert_eq!(parse(text), Err(SizeError::Malformed), "{text}");
        }
        for text in ["18446744073709551616", "16777216T"] {
            assert_eq!(parse(text), Err(SizeError::TooLarge), "{text}");
        }
    }

    #[test]
    fn a_sweep_ends_at_the_top_of_the_range() {
        assert_eq!(sweep(8, 100, 3).collect::<Vec<_>>(), [8, 24, 72]);
        assert_eq!(sweep(1, u64::MAX, 2).count(), 64);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_is_written_reads_back(number: u64, shift in 0..64u32) {
            prop_assert_eq!(parse(&format(number << shift)), Ok(number << shift));
        }

        #[test]
        fn whatever_is_accepted_starts_with_its_digits(text in "[0-9]{0,21} ?[kKmMgGtTiIbB.x-]{0,3}|\\PC*") {
            if let Ok(size) = parse(&text) {
                let digits: String = text.trim().chars().take_while(char::is_ascii_digit).collect();
                let number: u64 = digits.parse().unwrap();
                prop_assert!([1, KIB, MIB, GIB, TIB].iter().any(|&s| number.checked_mul(s) == Some(size)));
            }
        }
    }
}
