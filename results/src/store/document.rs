//! A whole result as one JSON document.

use std::io::{self, Read, Write};

use serde::{Deserialize, Deserializer, Serialize};

use super::error::{ReadError, check_format};
use super::sanity::vetted;
use crate::analysis::analyse;
use crate::qualification::Qualification;
use crate::{Case, FORMAT, Point, Report, Run};

/// Writes each point on a line of its own: short enough for the reader, and fit for `grep`.
pub fn write_document(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let Report { complete, run, points, cases, warnings, notes, errors, qualification } = report;
    write!(out, "{{\"format\":{FORMAT},\"complete\":{complete},\n\"run\":")?;
    serde_json::to_writer(&mut *out, run)?;
    write_list(out, "points", points)?;
    write_list(out, "cases", cases)?;
    write_list(out, "warnings", warnings)?;
    write_list(out, "notes", notes)?;
    write_list(out, "errors", errors)?;
    if let Some(qualification) = qualification {
        // Its fields are the document's own, and hold the three lists below.
        let fields = serde_json::to_vec(qualification)?;
        out.write_all(b",\n")?;
        out.write_all(&fields[1..])?;
        return writeln!(out);
    }
    let analysis = analyse(report);
    write_list(out, "findings", &analysis.findings)?;
    write_list(out, "compared", &analysis.compared)?;
    write_list(out, "not_compared", &analysis.not_compared)?;
    writeln!(out, "}}")
}

fn write_list(out: &mut dyn Write, name: &str, items: &[impl Serialize]) -> io::Result<()> {
    write!(out, ",\n\"{name}\":[")?;
    for (index, item) in items.iter().enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        out.write_all(&serde_json::to_vec(item)?)?;
    }
    write!(out, "]")
}

#[derive(Deserialize)]
struct Document {
    #[serde(deserialize_with = "known_format")]
    format: (),
    complete: bool,
    run: Run,
    points: Vec<Point>,
    #[serde(default)]
    cases: Vec<Case>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    notes: Vec<String>,
    #[serde(default)]
    errors: Vec<String>,
    #[serde(flatten)]
    qualification: Option<Box<Qualification>>,
}

/// Stops at the version, before fields whose meaning may have changed are read.
fn known_format<'de, D: Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    check_format(u64::deserialize(input)?).map_err(serde::de::Error::custom)
}

pub(super) fn read(input: impl Read) -> Result<Report, ReadError> {
    let Document {
        format: (),
        complete,
        run,
        points,
        cases,
        warnings,
        notes,
        errors,
        qualification,
    } = serde_json::from_reader(input).map_err(|error| {
        if error.is_io() { ReadError::Io(error.into()) } else { ReadError::Document(error) }
    })?;
    let points = points.into_iter().map(vetted).collect();
    Ok(Report { complete, run, points, cases, warnings, notes, errors, qualification })
}
