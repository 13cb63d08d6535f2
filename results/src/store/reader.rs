//! Reads a journal or a JSON document back, as far as it can be trusted.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;
use serde::Deserialize;

use super::document;
use super::error::{ReadError, check_format};
use super::limits::{Limited, MAX_DAMAGED_LINES, MAX_FILE_BYTES, too_much};
use super::sanity::vetted;
use super::upgrade::upgraded;
use crate::{Record, Report};

const BUFFER_BYTES: usize = 64 << 10;

/// What the reader needs to know of a line before it reads the record itself.
#[derive(Deserialize)]
struct Envelope {
    record: String,
    format: Option<u64>,
    /// In the end record, the number of points and cases before it.
    results: Option<usize>,
}

pub fn read(path: &Path) -> Result<Report, ReadError> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(too_much("the file", MAX_FILE_BYTES).into());
    }
    read_from(file)
}

pub fn read_from(input: impl Read) -> Result<Report, ReadError> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut input = BufReader::with_capacity(BUFFER_BYTES, Limited::new(text));
    let mut first = Vec::new();
    let mut number = 0;
    if !next_line(&mut input, &mut first, &mut number)? {
        return Err(ReadError::Empty);
    }
    if !first.trim_ascii_start().starts_with(b"{") {
        return Err(ReadError::NotAResult);
    }
    let report = match serde_json::from_slice::<Envelope>(&first) {
        Ok(Envelope { record, format: Some(format), .. }) if record == "header" => {
            check_format(format)?;
            read_journal(input, number)?
        }
        Ok(_) => return Err(ReadError::NoHeader),
        Err(_) => document::read(first.chain(input))?,
    };
    Ok(upgraded(report).without_secrets())
}

/// Reads the next line that is not blank, if there is one.
fn next_line(input: &mut impl BufRead, line: &mut Vec<u8>, number: &mut u64) -> io::Result<bool> {
    loop {
        line.clear();
        *number += 1;
        if input.read_until(b'\n', line)? == 0 {
            return Ok(false);
        } else if !line.trim_ascii().is_empty() {
            return Ok(true);
        }
    }
}

fn read_journal(mut input: impl BufRead, mut number: u64) -> Result<Report, ReadError> {
    let mut report = Report::default();
    let mut line = Vec::new();
    let mut damage = Vec::new();
    let mut written = None;
    while next_line(&mut input, &mut line, &mut number)? {
        match parse(&line) {
            Ok((Record::Header { .. }, _)) => return Err(ReadError::SecondResult(number)),
            // `Report::apply` would search the earlier remarks for each one.
            Ok((Record::Warning { text }, _)) => report.warnings.push(text),
            Ok((Record::Note { text }, _)) => report.notes.push(text),
            Ok((Record::Error { text }, _)) => report.errors.push(text),
            Ok((record, results)) => {
                written = results.or(written);
                report.apply(record);
            }
            Err(_) if damage.len() == MAX_DAMAGED_LINES => return Err(ReadError::Damaged),
            Err(_) if !line.ends_with(b"\n") => {
                damage.push(format!("the file ends in the middle of line {number}"));
            }
            Err(_) => damage.push(format!("line {number} of the file is damaged and was left out")),
        }
    }
    let found = report.points.len() + report.cases.len();
    if let Some(written) = written.filter(|&written| written != found) {
        damage.push(format!("the run had {written} points and cases, but the file has {found}"));
    }
    report.complete &= damage.is_empty();
    report.errors.append(&mut damage);
    for texts in [&mut report.warnings, &mut report.notes, &mut report.errors] {
        *texts = texts.drain(..).unique().collect();
    }
    Ok(report)
}

/// Reads the large records directly: a tagged enum would first copy each of their samples.
fn parse(line: &[u8]) -> serde_json::Result<(Record, Option<usize>)> {
    let point = || serde_json::from_slice(line).map(|point| Record::Point(Box::new(vetted(point))));
    // Nearly every line begins so, and then needs no first pass to tell what it is.
    if line.starts_with(br#"{"record":"point","#) {
        return Ok((point()?, None));
    }
    let Envelope { record, results, .. } = serde_json::from_slice(line)?;
    let record = match record.as_str() {
        "point" => point()?,
        "run" => Record::Run(serde_json::from_slice(line)?),
        _ => serde_json::from_slice(line)?,
    };
    Ok((record, results))
}
