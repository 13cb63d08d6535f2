//! Which requests make sense, so that the others are refused before anything is launched.

use crate::catalogue::{Catalogue, Flag, Param, ParamKind, Scope, Spec};
use crate::pairs;
use crate::request::{Pairs, Request, Traffic};
use crate::size::{self, TIB};

/// Enough for every pair of 1,024 PEs, and few enough for one process to hold and render.
pub const MAX_POINTS: u64 = 2_000_000;
pub const MAX_SIZE: u64 = 1024 * TIB;
/// A request travels in the arguments of `mpirun`.
pub const MAX_LISTED_SIZES: usize = 1000;
pub const MAX_ROUNDS: u64 = 1_000_000_000;
pub const MAX_WINDOW: u64 = 65_536;
pub const MAX_CTAS: u64 = 1 << 20;
/// CUDA's own limit.
pub const MAX_THREADS_PER_CTA: u64 = 1024;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

macro_rules! refuse_if {
    ($condition:expr, $($message:tt)*) => {
        if $condition {
            return Err(Invalid(format!($($message)*)));
        }
    };
}

impl Request {
    /// Whether `pes` workers that have `catalogue` can run this. [`Request::sizes`] may panic on a
    /// request that they cannot.
    pub fn validate(&self, catalogue: &Catalogue, pes: u32) -> Result<(), Invalid> {
        self.validate_numbers()?;
        self.validate_names(catalogue)?;
        self.validate_memory(catalogue)?;
        self.validate_params(catalogue)?;
        let mut points = 0;
        for spec in self.specs(catalogue) {
            let name = &spec.name;
            let largest = self.sizes(spec.sizes).last().copied();
            let word = self.width.bytes();
            refuse_if!(
                largest.is_none(),
                "{name} has nothing to measure: --max-size is less than one {word}-byte word"
            );
            let rounds = self.iters.max(self.warmup_iters).unwrap_or(1);
            refuse_if!(
                largest.and_then(|bytes| bytes.checked_mul(rounds)).is_none(),
                "{rounds} rounds of {name}'s largest size are more bytes than 64 bits can count"
            );
            refuse_if!(
                spec.scope != Scope::Pe && pes < 2,
                "{name} runs between two PEs, and this job has one: start at least two"
            );
            points += self.fewest_points(spec, pes);
        }
        refuse_if!(
            points > MAX_POINTS.into(),
            "this sweep has {points} points, and the limit is {MAX_POINTS}: \
             ask for fewer sizes (-b, -e, -f), operations (-a) or --pairs"
        );
        Ok(())
    }

    /// Whether it is only for several pairs, none of which needs another PE.
    pub fn is_survey(&self, catalogue: &Catalogue) -> bool {
        let is_of_pairs = self.specs(catalogue).all(|spec| matches!(spec.scope, Scope::Pair(_)));
        is_of_pairs && self.pairs != Pairs::First && self.traffic != Traffic::Incast
    }

    /// Those of its benchmarks, in its order.
    pub fn specs<'a>(&'a self, catalogue: &'a Catalogue) -> impl Iterator<Item = &'a Spec> {
        self.benchmarks.iter().filter_map(|name| catalogue.benchmark(name))
    }

    /// The options of its benchmarks, and of the transports that may carry them.
    pub fn declared_params<'a>(&'a self, catalogue: &'a Catalogue) -> Vec<&'a Param> {
        let may_be_used = |name| self.transport.as_ref().is_none_or(|named| named == name);
        let transports = catalogue.transports.iter().filter(|spec| may_be_used(&spec.name));
        let of_benchmarks = self.specs(catalogue).flat_map(|spec| &spec.params);
        of_benchmarks.chain(transports.flat_map(|spec| &spec.params)).collect()
    }

    fn validate_names(&self, catalogue: &Catalogue) -> Result<(), Invalid> {
        let benchmarks = catalogue.benchmarks.iter();
        let suites = benchmarks.clone().filter(|spec| spec.has_checks);
        all_among("benchmark", &self.benchmarks, benchmarks.map(|spec| &spec.name))?;
        all_among("suite", &self.suites, suites.map(|spec| &spec.name))?;
        all_among("transport", &self.transport, catalogue.transports.iter().map(|spec| &spec.name))
    }

    fn validate_params(&self, catalogue: &Catalogue) -> Result<(), Invalid> {
        let declared = self.declared_params(catalogue);
        all_among("--param", self.params.keys(), declared.iter().map(|param| &param.name))?;
        for Param { name, kind, .. } in declared {
            let Some(text) = self.params.get(name) else { continue };
            let (value, least, most) = match *kind {
                ParamKind::Size(least, most) => (size::parse(text), least, most),
                ParamKind::Count(least, most) => (size::parse_whole(text), least, most),
                ParamKind::Text => continue,
            };
            let value =
                value.map_err(|error| Invalid(format!("--param {name}={text}: {error}")))?;
            refuse_if!(
                !(least..=most).contains(&value),
                "--param {name} must be from {least} to {most}, not {value}"
            );
        }
        Ok(())
    }

    /// The part of [`Self::validate`] that needs no catalogue.
    pub fn validate_numbers(&self) -> Result<(), Invalid> {
        let listed = self.listed_sizes.len();
        refuse_if!(
            listed > MAX_LISTED_SIZES,
            "--sizes names {listed} sizes, and the limit is {MAX_LISTED_SIZES}"
        );
        let listed = self.listed_sizes.iter().map(|&bytes| ("--sizes", Some(bytes)));
        let ends = [("--min-size", self.min_size), ("--max-size", self.max_size)];
        for (flag, bytes) in listed.chain(ends) {
            refuse_if!(bytes == Some(0), "{flag} must be at least 1 byte");
            let (asked, limit) = (size::format(bytes.unwrap_or(1)), size::format(MAX_SIZE));
            refuse_if!(
                bytes > Some(MAX_SIZE),
                "{flag}: a buffer of {asked} cannot fit in memory; the limit is {limit}"
            );
        }
        if let (Some(min), Some(max)) = (self.min_size, self.max_size) {
            let (low, high) = (size::format(min), size::format(max));
            refuse_if!(min > max, "--min-size ({low}) is above --max-size ({high})");
        }
        refuse_if!(self.step < 2, "--step multiplies each size, so it must be at least 2");
        for (flag, value, least, most) in [
            ("--iters", self.iters, 1, MAX_ROUNDS),
            ("--warmup-iters", self.warmup_iters, 0, MAX_ROUNDS),
            ("--window", self.window, 1, MAX_WINDOW),
            ("--ctas", self.ctas.map(u64::from), 1, MAX_CTAS),
            ("--threads-per-cta", self.threads_per_cta.map(u64::from), 1, MAX_THREADS_PER_CTA),
        ] {
            let value = value.unwrap_or(least);
            refuse_if!(
                !(least..=most).contains(&value),
                "{flag} must be from {least} to {most}, not {value}"
            );
        }
        Ok(())
    }

    fn validate_memory(&self, catalogue: &Catalogue) -> Result<(), Invalid> {
        let (Some(transport), Some(memory)) = (&self.transport, self.memory) else { return Ok(()) };
        let able = catalogue.transports.iter().filter(|spec| spec.memories.contains(&memory));
        let able: Vec<&str> = able.map(|spec| spec.name.as_str()).collect();
        refuse_if!(
            !able.contains(&transport.as_str()),
            "--transport {transport} cannot use --memory {memory}; these can: {}",
            able.join(", ")
        );
        Ok(())
    }

    /// This leaves out a benchmark's own axes, which may depend on the GPUs found.
    pub fn fewest_points(&self, spec: &Spec, pes: u32) -> u128 {
        let places = match spec.scope {
            Scope::Pe => pes.into(),
            Scope::Pair(_) => pairs::count(self, pes),
            Scope::Group(_) => 1,
        };
        let ops = if spec.flags.contains(&Flag::AtomicOp) { self.ops.len() } else { 1 };
        u128::from(places) * (ops * self.sizes(spec.sizes).len()) as u128
    }
}

fn all_among<'a>(
    noun: &str,
    names: impl IntoIterator<Item = &'a String>,
    known: impl Iterator<Item = &'a String>,
) -> Result<(), Invalid> {
    let known: Vec<&str> = known.map(String::as_str).collect();
    let choices = if known.is_empty() { "none".into() } else { known.join(", ") };
    for name in names {
        refuse_if!(
            !known.contains(&name.as_str()),
            "there is no {noun} {name:?} here; possible values: {choices}"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalogue::{Capability, Sizes, TransportSpec};
    use crate::request::Pairs;
    use crate::size::MIB;
    use crate::{Op, Width};

    fn validate(request: &Request, pes: u32) -> Result<(), String> {
        let words = Sizes::Words(8, 4 * MIB);
        let atomics = Spec {
            flags: vec![Flag::AtomicOp],
            params: vec![Param::new("stride", "", ParamKind::Size(8, MIB), None)],
            ..Spec::new("atomic-bw", "", Scope::Pair(Capability::Atomics), words)
        };
        let benchmarks = vec![atomics, Spec::new("prefetch", "", Scope::Pe, Sizes::Bytes(1, 1))];
        let catalogue = Catalogue { benchmarks, transports: vec![TransportSpec::new("shm", "")] };
        request.validate(&catalogue, pes).map_err(|invalid| invalid.0)
    }

    fn of(benchmark: &str) -> Request {
        Request { benchmarks: vec![benchmark.into()], ..Request::default() }
    }

    #[test]
    fn all_pairs_of_1024_pes_are_allowed_at_one_size_but_not_over_a_sweep() {
        let sweep = Request { ops: vec![Op::Add], pairs: Pairs::All, ..of("atomic-bw") };
        assert!(validate(&sweep, 1024).unwrap_err().contains("has 20951040 points"));
        assert_eq!(validate(&Request { max_size: Some(8), ..sweep }, 1024), Ok(()));
    }

    #[test]
    fn four_bytes_hold_only_the_narrow_word() {
        let request = Request { max_size: Some(4), ..Request::default() };
        assert!(validate(&request, 2).unwrap_err().contains("8-byte word"));
        assert_eq!(validate(&Request { width: Width::Bits32, ..request }, 2), Ok(()));
    }

    #[test]
    fn one_pe_is_enough_within_a_pe() {
        assert!(validate(&Request::default(), 1).is_err());
        assert_eq!(validate(&of("prefetch"), 1), Ok(()));
    }

    #[test]
    fn an_unknown_name_is_refused_with_the_known_ones() {
        assert!(validate(&of("atomic"), 2).unwrap_err().ends_with("atomic-bw, prefetch"));
        let request = Request { transport: Some("tcp".into()), ..Request::default() };
        assert!(validate(&request, 2).unwrap_err().ends_with("values: shm"));
    }

    #[test]
    fn an_option_must_be_declared_by_what_runs_and_be_in_range() {
        let with = |benchmark, value: &str| {
            validate(
                &Request { params: [("stride".into(), value.into())].into(), ..of(benchmark) },
                2,
            )
        };
        assert_eq!(with("atomic-bw", "4K"), Ok(()));
        assert!(with("prefetch", "4K").unwrap_err().contains("no --param \"stride\""));
        assert!(with("atomic-bw", "2M").unwrap_err().contains("from 8 to 1048576"));
        assert!(with("atomic-bw", "wide").unwrap_err().contains("stride=wide"));
    }
}
