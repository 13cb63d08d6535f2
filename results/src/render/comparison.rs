//! A comparison in each output format.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::csv::Sheet;
use super::options::{Format, Options};
use super::page::Page;
pub use super::verdicts::FORMATS;
use super::verdicts::Verdicts;
use super::{html, layout};
use crate::compare::{Comparison, Configuration};
use crate::{Key, text};

const CSV_FIELDS: &str = "benchmark op size_bytes origin target baseline candidate speedup ci_low \
    ci_high verdict unit baseline_value candidate_value baseline_launches candidate_launches \
    more_launches width_bits contend bidir traffic memory source destination variant \
    configuration status launches of_launches reason one_sided_low stray_launches ranks dtype \
    in_place origin_host target_host started job hosts baseline_started baseline_job baseline_hosts";

/// Writes `comparison` to `out`, and flushes it.
pub fn render(
    comparison: &Comparison,
    format: Format,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    comparison.write(format, options, out)
}

impl Verdicts for Comparison {
    fn page(&self, options: &Options) -> Page {
        layout::comparison::page(self, options)
    }

    fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        html::comparison(self, out)
    }

    /// A row for each point compared, then one for each gap.
    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let compared = self.comparisons.iter().map(|point| &point.key);
        let keys = compared.chain(self.gaps.iter().map(|gap| &gap.key));
        let mut sheet = Sheet::start(out, CSV_FIELDS, keys)?;
        let sides = self.configurations.iter().map(|side| (&side.name, (side, provenance(side))));
        let sides: HashMap<_, _> = sides.collect();
        let of_baseline = provenance(&self.configurations[0]);
        let mut add = |mut row: Value, key: &Key, name: &String| {
            let (side, own) = &sides[name];
            row["origin_host"] = side.host_names.host(key.origin).into();
            row["target_host"] = side.host_names.host(key.target).into();
            for (prefix, fields) in [("", own), ("baseline_", &of_baseline)] {
                for (name, value) in fields {
                    row[format!("{prefix}{name}")] = value.as_str().into();
                }
            }
            sheet.add(&row)
        };
        for point in &self.comparisons {
            let mut row = serde_json::to_value(point)?;
            for (side, level) in
                [("baseline", point.baseline_level), ("candidate", point.candidate_level)]
            {
                row[format!("{side}_value")] = json!(level.value);
                row[format!("{side}_launches")] = json!(level.launches);
            }
            add(row, &point.key, &point.candidate)?;
        }
        let mut gaps = self.gaps.iter();
        gaps.try_for_each(|gap| add(serde_json::to_value(gap)?, &gap.key, &gap.configuration))
    }

    fn json(&self) -> serde_json::Result<String> {
        serde_json::to_string_pretty(self)
    }
}

/// When its first launch began, and the jobs and hosts of them all.
fn provenance(side: &Configuration) -> [(&'static str, String); 3] {
    const MOST_JOBS: usize = 16;
    [
        ("started", side.started.map(text::timestamp).unwrap_or_default()),
        ("job", text::some_of(&side.jobs, MOST_JOBS)),
        ("hosts", text::hosts(&side.hosts)),
    ]
}
