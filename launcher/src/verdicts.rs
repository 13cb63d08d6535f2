//! How `compare` and `campaign` end: their shared flags, the printed comparison and the exit code.

use anyhow::Result;
use results::compare::{self, Comparison, DEFAULT_THRESHOLD, Design, GapKind, Order, Side};
use results::render::{Format, Options, comparison};

use crate::exit::Exit;
use crate::output::{self, say};
use crate::values::one_of;

#[derive(Debug, clap::Args)]
#[group(id = "verdicts")]
pub struct Flags {
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_hyphen_values = true)]
    #[arg(help = format!(
        "A difference within this counts as the same [default: {}%]", DEFAULT_THRESHOLD * 100.0
    ))]
    threshold: Option<f64>,
    /// Exit 3 if a candidate is slower anywhere, failed or lacks points, and 4 if that cannot be told
    #[arg(long)]
    fail_if_slower: bool,
    /// How to print the comparison
    #[arg(long, default_value = "table", value_parser = one_of(&comparison::FORMATS))]
    format: Format,
    /// Print a row for every point, in place of grids and summaries
    #[arg(long)]
    all_rows: bool,
}

/// Gives a fraction.
pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.strip_suffix('%');
    match number.unwrap_or(text).trim().parse::<f64>() {
        Ok(small) if small > 0.0 && small < 1.0 && number.is_none() => {
            Err(format!("write {small}% or {}%, whichever is meant", (small * 1e8).round() / 1e6))
        }
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err("expected a percentage from 0 to 100, such as 3 or 0.5%".into()),
    }
}

/// Launches that are ready to be compared.
pub struct Gathered {
    pub sides: Vec<Side>,
    pub order: Order,
    pub design: Design,
    pub warnings: Vec<String>,
}

impl Flags {
    pub fn judge(&self, Gathered { sides, order, design, warnings }: Gathered) -> Comparison {
        let threshold = self.threshold.unwrap_or(DEFAULT_THRESHOLD);
        let mut comparison = compare::compare_campaign(sides, order, threshold, design);
        comparison.warnings.splice(..0, warnings);
        comparison
    }

    /// Prints the comparison, and says on stderr why the exit code is not 0.
    pub fn conclude(&self, comparison: &Comparison) -> Result<Exit> {
        let options = Options { all_rows: self.all_rows, ..Options::default() };
        let mut text = Vec::new();
        comparison::render(comparison, self.format, &options, &mut text)?;
        output::print(&String::from_utf8(text)?)?;
        if self.format == Format::Csv {
            comparison.warnings.iter().for_each(|text| say(format_args!("warning: {text}")));
        }
        if self.fail_if_slower
            && let Some(exit) = gate(&comparison.objections(), &comparison.doubts())
        {
            return Ok(exit);
        }
        let (exit, why) = if comparison.has_failures() {
            (Exit::Failed, "error: some launches or points failed".into())
        } else if !comparison.comparisons.is_empty() {
            return Ok(Exit::Success);
        } else if let Some(gap) = comparison.gaps.iter().find(|gap| gap.status == GapKind::Waived) {
            let reason = gap.reason.as_deref().unwrap_or_default();
            (Exit::Waived, format!("waived: {}: {reason}", gap.configuration))
        } else {
            (Exit::Failed, "error: the results have no point in common".into())
        };
        say(why);
        Ok(exit)
    }
}

/// Says on stderr why `--fail-if-slower` does not pass, if it does not.
pub fn gate(objections: &[String], doubts: &[String]) -> Option<Exit> {
    if !objections.is_empty() {
        say(format_args!("--fail-if-slower: {}", objections.join(" ")));
        Some(Exit::Slower)
    } else if !doubts.is_empty() {
        say(format_args!("--fail-if-slower cannot tell: {}", doubts.join(" ")));
        Some(Exit::Undecided)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::percent;

    #[test]
    fn a_threshold_is_a_percentage_and_never_a_guess() {
        assert_eq!(["3", "3%", "0.5%", "0"].map(percent), [0.03, 0.03, 0.005, 0.0].map(Ok));
        assert_eq!(percent("0.03"), Err("write 0.03% or 3%, whichever is meant".into()));
        assert!(["-1", "101", "NaN", "", "%"].iter().all(|text| percent(text).is_err()));
    }
}
