//! One row for each point, or for each case of `check`, under the JSON's field names.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use indexmap::IndexSet;
use serde_json::Value;

use super::layout::devices;
use crate::analysis::analyse;
use crate::axes::{self, Axis};
use crate::{Key, Point, Report, text};

const POINT_FIELDS: &str = "benchmark transport op size_bytes origin target path path_detail status \
    reason verified value unit ci_low ci_high mops noisy rounds_per_sample p50 p99 width_bits \
    contend bidir traffic memory source destination variant window ctas threads_per_cta \
    round_barrier warnings origin_host target_host label complete cache forward reverse route \
    resolution findings ranks wrong_data dtype in_place time_us algbw started job hosts";
const CASE_FIELDS: &str =
    "suite name rank status reason seconds host label complete started job hosts";

pub(super) fn write(reports: &[Report], out: &mut dyn Write) -> io::Result<()> {
    let points = reports.iter().flat_map(|report| &report.points);
    let has_cases = reports.iter().any(|report| !report.cases.is_empty());
    let of_cases = has_cases && points.clone().next().is_none();
    let fields = if of_cases { CASE_FIELDS } else { POINT_FIELDS };
    let mut sheet = Sheet::start(out, fields, points.map(|point| &point.key))?;
    reports.iter().try_for_each(|report| add_rows(&mut sheet, report, of_cases))
}

fn add_rows(sheet: &mut Sheet, report: &Report, of_cases: bool) -> io::Result<()> {
    let run = &report.run;
    let hosts = run.hosts();
    let host = |rank: u32| Value::from(hosts.get(&rank).copied());
    let started = run.started.map(text::timestamp);
    let all_hosts = text::hosts(run.pes.iter().map(|pe| &pe.host));
    let mut write_row = |mut row: Value| {
        row["label"] = run.label.as_str().into();
        row["complete"] = report.complete.into();
        row["started"] = started.as_deref().into();
        row["job"] = run.slurm.as_ref().map(|job| job.id.as_str()).into();
        row["hosts"] = all_hosts.as_str().into();
        sheet.add(&row)
    };
    let findings = analyse(report).findings;
    let titles: Vec<String> = findings.iter().map(|finding| finding.title()).collect();
    let mut titles_of: HashMap<usize, BTreeSet<&str>> = HashMap::new();
    for (finding, title) in findings.iter().zip(&titles) {
        for &index in &finding.points {
            titles_of.entry(index).or_default().insert(title);
        }
    }
    for (index, point) in report.points.iter().enumerate() {
        let mut row =
            serde_json::to_value(Point { samples: Vec::new(), singles: None, ..point.clone() })?;
        row["value"] = text::value(point).into();
        row["p50"] = point.singles.as_ref().map(|singles| singles.p50).into();
        row["p99"] = point.singles.as_ref().and_then(|singles| singles.p99).into();
        row["wrong_data"] = point.wrong_data.into();
        row["in_place"] = point.key.in_place.into();
        row["warnings"] = point.warnings.join("; ").into();
        for (name, figure) in text::DIRECTIONS.into_iter().zip(text::directions(point)) {
            row[name] = figure.into();
        }
        row["route"] = devices::words(point.route.as_deref()).into();
        row["findings"] = titles_of.remove(&index).map(|all| Vec::from_iter(all).join("; ")).into();
        row["origin_host"] = host(point.key.origin);
        row["target_host"] = host(point.key.target);
        write_row(row)?;
    }
    for case in report.cases.iter().filter(|_| of_cases) {
        let mut row = serde_json::to_value(case)?;
        row["host"] = host(case.rank);
        write_row(row)?;
    }
    Ok(())
}

/// A column for each of some fields, and then one for each declared axis.
pub(super) struct Sheet<'a> {
    out: &'a mut dyn Write,
    fields: &'static str,
    axes: Vec<Axis<'a>>,
}

impl<'a> Sheet<'a> {
    /// Writes the header. `fields` has spaces between the names.
    pub fn start(
        out: &'a mut dyn Write,
        fields: &'static str,
        keys: impl Iterator<Item = &'a Key>,
    ) -> io::Result<Self> {
        let axes = axes::declared(keys);
        let mut header: IndexSet<String> = fields.split(' ').map(String::from).collect();
        for axis in &axes {
            let mut name = text::spreadsheet(axis.name());
            while !header.insert(name.clone()) {
                name.insert_str(0, "axis_");
            }
        }
        write_csv(out, header)?;
        Ok(Self { out, fields, axes })
    }

    pub fn add(&mut self, row: &Value) -> io::Result<()> {
        let fields = self.fields.split(' ').map(|name| &row[name]);
        let axes = self.axes.iter().map(|axis| &row["axes"][axis.name()]);
        write_csv(self.out, fields.chain(axes).map(field))
    }
}

/// Goes through memory because the `csv` crate's errors hide their kind, and so a closed pipe.
fn write_csv(out: &mut dyn Write, fields: impl IntoIterator<Item: AsRef<[u8]>>) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
    writer.write_record(fields)?;
    writer.flush()?;
    out.write_all(writer.get_ref())
}

fn field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text::spreadsheet(text),
        Value::Number(number) if number.is_f64() => {
            Value::from(number.as_f64().map(text::tidy)).to_string()
        }
        other => other.to_string(),
    }
}
