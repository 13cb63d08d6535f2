//! The flags of `linkgauge qualify`.

use std::path::PathBuf;
use std::time::Duration;

use results::qualify::{Expectations, Wishes};
use results::render::Format;

use crate::signals;
use crate::trials::Roster;
use crate::values::{one_of, seconds};

const EXAMPLES: &str = "\
Examples:
  linkgauge qualify                              the hosts of this allocation, or else this host
  srun linkgauge qualify --expect-bw 200Gbit/s --bad-hosts bad.txt
  mpirun --host a,b,c,d linkgauge qualify --for 2h --output burn-in.jsonl

Exit codes:
  0   pass: no fault was found in what the report says was judged
  3   fail
  4   unknown: something that should have been judged could not be";

const FORMATS: [Format; 6] = [
    Format::Table,
    Format::Json,
    Format::Junit,
    Format::Markdown,
    Format::Html,
    Format::Prometheus,
];

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args_override_self = true)]
pub struct Args {
    /// The payload that two hosts should carry one way on one device, such as 200Gbit/s or 25GB/s
    #[arg(long, value_name = "RATE", value_parser = rate, allow_hyphen_values = true)]
    expect_bw: Option<f64>,
    /// The most that half a small message's round trip should take, such as 5us
    #[arg(long, value_name = "TIME", value_parser = microseconds, allow_hyphen_values = true)]
    expect_lat: Option<f64>,
    /// How far a figure may fall short
    #[arg(long, value_name = "PERCENT", default_value = "10%", allow_hyphen_values = true)]
    #[arg(value_parser = share)]
    tolerance: f64,
    /// Judge only these network devices, with commas between [default: all that are up]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    devices: Vec<String>,
    /// Repeat for this long, such as 30m or 2h, and report what came and went
    #[arg(long = "for", value_name = "TIME", value_parser = duration, allow_hyphen_values = true)]
    pub burn_in: Option<Duration>,
    /// Give a pair up after this long without progress
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds(1.0..=1e6))]
    pub timeout: Duration,
    /// Use this worker, such as one built with another MPI, not the one beside linkgauge
    #[arg(long, value_name = "PATH")]
    pub worker: Option<PathBuf>,

    /// Write the culprits to this file, one a line
    #[arg(long, value_name = "FILE")]
    pub bad_hosts: Option<PathBuf>,
    /// How to print the result
    #[arg(long, default_value = "table", value_parser = one_of(&FORMATS))]
    pub format: Format,
    /// Print every finding, and the rates of the links
    #[arg(long)]
    pub all_rows: bool,
    /// A name for this run, kept in the result
    #[arg(long, value_name = "TEXT")]
    pub label: Option<String>,
    /// Save the result to this JSON Lines file, for `linkgauge show`
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Overwrite the --output file
    #[arg(long)]
    pub force: bool,
}

impl Args {
    /// With the contact for the agents.
    pub fn listen(&self, one_host: bool) -> anyhow::Result<(Roster, String)> {
        signals::catch();
        Roster::listen(one_host, (2 * self.timeout).max(Duration::from_secs(10)))
    }

    pub fn wishes(&self) -> Wishes {
        let Self { expect_bw, expect_lat, tolerance, .. } = *self;
        let expectations = Expectations { bandwidth: expect_bw, latency: expect_lat, tolerance };
        Wishes { expectations, devices: self.devices.clone() }
    }
}

/// The number that `text` begins with, which is not negative, and the unit after it.
fn quantity(text: &str) -> Option<(f64, &str)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    Some((number.parse().ok().filter(|number: &f64| number.is_finite())?, unit.trim()))
}

/// In GB/s.
fn rate(text: &str) -> Result<f64, &'static str> {
    let parsed = quantity(text).and_then(|(number, unit)| {
        let prefix = unit.chars().next()?;
        let power = "kmgt".find(prefix.to_ascii_lowercase())? as i32 + 1;
        let bits = match &unit[1..] {
            "bit/s" | "bit" => 1.0,
            // Whoever writes `gb/s` may mean either.
            "b/s" | "bps" if prefix.is_ascii_uppercase() => 1.0,
            "B/s" => 8.0,
            _ => return None,
        };
        Some(number * 1e3_f64.powi(power) * bits / 8e9)
    });
    let expected = "expected a rate above 0 with its unit, such as 200Gbit/s, 800Mbit/s or 25GB/s";
    parsed.filter(|&rate| rate > 0.0).ok_or(expected)
}

fn in_units(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) = quantity(text)?;
    let (_, factor) = units.iter().find(|(name, _)| *name == unit)?;
    Some(number * factor)
}

fn microseconds(text: &str) -> Result<f64, &'static str> {
    let units = [("ns", 1e-3), ("us", 1.0), ("µs", 1.0), ("μs", 1.0), ("ms", 1e3)];
    let time = in_units(text, &units).filter(|&time| time > 0.0);
    time.ok_or("expected a time above 0 with its unit, such as 900ns, 5us or 1ms")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    const DAY: f64 = 86_400.0;
    let units = [("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", DAY)];
    let seconds = in_units(text, &units).filter(|&seconds| seconds > 0.0 && seconds <= 365.0 * DAY);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected up to a year with its unit, such as 90s, 30m or 2h")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = in_units(text, &[("%", 1.0)]).filter(|&percent| percent <= 100.0);
    percent.map(|percent| percent / 100.0).ok_or("expected 0% to 100%, with the percent sign")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_are_decimal_and_in_bits_or_bytes() {
        for same in
            ["200Gbit/s", "200 Gb/s", "200Gbps", "200gbit", "25GB/s", "0.2Tbit/s", "25000MB/s"]
        {
            assert_eq!(rate(same), Ok(25.0), "{same}");
        }
        for bad in ["200", "200G", "25gb/s", "25GiB/s", "0Gbit/s", "-1Gbit/s", "Gbit/s", "1é", ""]
        {
            assert!(rate(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn times_and_shares_need_their_units() {
        assert_eq!(["5us", "500ns", "2 ms"].map(microseconds), [Ok(5.0), Ok(0.5), Ok(2000.0)]);
        assert_eq!(duration("1.5h"), Ok(Duration::from_secs(5400)));
        assert_eq!(["0%", "12.5%", "100%"].map(share), [Ok(0.0), Ok(0.125), Ok(1.0)]);
        assert!(["5", "0us", "5s"].iter().all(|bad| microseconds(bad).is_err()));
        assert!(["2", "0s", "400d"].iter().all(|bad| duration(bad).is_err()));
        assert!(["10", "0.1", "-1%", "101%", "NaN%"].iter().all(|bad| share(bad).is_err()));
    }
}
