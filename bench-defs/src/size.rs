//! Byte sizes as users type and read them, and sweeps over them.

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const GIB: u64 = 1 << 30;
pub const TIB: u64 = 1 << 40;

const UNITS: [(&str, u64); 4] = [("T", TIB), ("G", GIB), ("M", MIB), ("K", KIB)];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SizeError {
    #[error("expected a number with an optional K, M, G or T, such as 4096, 64K, 1.5M or 4MiB")]
    Malformed,
    #[error("it is not a whole number")]
    Fraction,
    #[error("it does not fit in 64 bits")]
    TooLarge,
}

/// Reads `4096`, `64k`, `1.5M`, `1e6`, `4MiB` or `1GB`. Every unit is a power of 1024. Part of a byte
/// is rounded up, as in NVSHMEM's perftest.
pub fn parse(text: &str) -> Result<u64, SizeError> {
    let (whole, has_fraction) = scaled(text)?;
    whole.checked_add(has_fraction.into()).ok_or(SizeError::TooLarge)
}

/// As [`parse`], for a count, which is not rounded.
pub fn parse_whole(text: &str) -> Result<u64, SizeError> {
    let (whole, has_fraction) = scaled(text)?;
    if has_fraction { Err(SizeError::Fraction) } else { Ok(whole) }
}

/// The whole part of the number times its unit, and whether a fraction is left over.
fn scaled(text: &str) -> Result<(u64, bool), SizeError> {
    let text = text.trim().to_ascii_uppercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let scale = scale(&text[number.len()..]).ok_or(SizeError::Malformed)?;
    let (whole, fraction) = digits(number.trim_end()).ok_or(SizeError::Malformed)?;

    // Long multiplication of the fraction, from its last digit.
    let mut carry = 0;
    let mut has_fraction = false;
    for digit in fraction.bytes().rev() {
        let product = u64::from(digit - b'0') * scale + carry;
        has_fraction |= !product.is_multiple_of(10);
        carry = product / 10;
    }
    let whole = whole.parse::<u64>().ok().and_then(|n| n.checked_mul(scale)?.checked_add(carry));
    Ok((whole.ok_or(SizeError::TooLarge)?, has_fraction))
}

fn scale(unit: &str) -> Option<u64> {
    if unit.is_empty() || unit == "B" {
        return Some(1);
    }
    let is_unit = |letter| matches!(unit.strip_prefix(letter), Some("" | "B" | "IB"));
    UNITS.iter().find(|(letter, _)| is_unit(*letter)).map(|&(_, scale)| scale)
}

/// The digits before and after the point, once the exponent has moved it.
fn digits(number: &str) -> Option<(String, String)> {
    let (mantissa, exponent) = number.split_once('E').unwrap_or((number, "0"));
    let exponent = isize::from(exponent.parse::<i8>().ok()?);
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let zeros = "0".repeat(exponent.unsigned_abs() + 1);
    let mut before = format!("{zeros}{all}{zeros}");
    let after = before.split_off((zeros.len() + whole.len()).checked_add_signed(exponent)?);
    Some((before, after))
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
    fn fractions_are_exact_and_round_up_as_in_perftest() {
        for (text, bytes) in [
            ("1.5k", 1536),
            (".5M", 512 * KIB),
            ("2.K", 2048),
            ("0.1k", 103),
            ("1.5", 2),
            ("1e6", 1_000_000),
            ("2.5E+2k", 256_000),
            ("25e-2K", 256),
            ("9007199254740993.0", (1 << 53) + 1),
            ("1.0000000000000000000000000000000000000001T", TIB + 1),
        ] {
            assert_eq!(parse(text), Ok(bytes), "{text}");
        }
        assert_eq!(parse_whole("1.5k"), Ok(1536));
        assert_eq!(parse_whole("0.1k"), Err(SizeError::Fraction));
    }

    #[test]
    fn nonsense_and_overflow_are_told_apart() {
        for text in
            ["", "K", "2X", "-1", "+1", ".", "1,5M", "1.2.3", "1e", "e3", "inf", "4Ki", "4KK", "４"]
        {
            assert_eq!(parse(text), Err(SizeError::Malformed), "{text}");
        }
        for text in ["18446744073709551616", "16777216T", "18446744073709551615.1", "1e20"] {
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
        fn thousandths_are_rounded_up(thousandths: u32, unit in 0..4usize) {
            let (letter, scale) = UNITS[unit];
            let text = format!("{}.{:03}{letter}", thousandths / 1000, thousandths % 1000);
            let exact = (u128::from(thousandths) * u128::from(scale)).div_ceil(1000);
            prop_assert_eq!(parse(&text).map(u128::from), Ok(exact));
        }

        #[test]
        fn whatever_is_accepted_starts_as_a_number(text in "[0-9.]{0,21} ?[kKmMeEtTiIbB0-9.x-]{0,4}|\\PC*") {
            let starts = text.trim().starts_with(|c: char| c.is_ascii_digit() || c == '.');
            prop_assert!(parse(&text).is_err() || starts);
        }
    }
}
