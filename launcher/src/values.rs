//! Parsers for the values of flags.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use bench_defs::size;
use clap::builder::{PossibleValuesParser, TypedValueParser};

/// One of `values`, by its name. `--help` and the shell's completions list them.
pub fn one_of<T>(values: &[T]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: Copy + Into<&'static str> + FromStr<Err = strum::ParseError> + Send + Sync + 'static,
{
    PossibleValuesParser::new(values.iter().map(|&value| value.into())).try_map(|name| name.parse())
}

/// A whole number. perftest takes K, M and G on counts too.
pub fn count<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let number = size::parse_whole(text).map_err(|error| match error {
        size::SizeError::Malformed => "expected a whole number that is not negative".to_owned(),
        size::SizeError::Fraction | size::SizeError::TooLarge => error.to_string(),
    })?;
    T::try_from(number).map_err(|_| "it is too large".to_owned())
}

/// The two halves of `KEY=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let halves = text.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, value) = halves.ok_or("expected KEY=VALUE; `linkgauge list` names the keys")?;
    Ok((key.into(), value.into()))
}

pub fn seconds(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| match text.parse() {
        Ok(seconds) if range.contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("expected a number of seconds from {} to {}", range.start(), range.end())),
    }
}

/// `named` in the order given and each only once, or `default` if nothing was named.
pub fn each_once<T: Clone + PartialEq>(named: &[T], default: &[T]) -> Vec<T> {
    let items = if named.is_empty() { default } else { named };
    let first = |&(index, item): &(usize, &T)| !items[..index].contains(item);
    items.iter().enumerate().filter(first).map(|(_, item)| item.clone()).collect()
}
