//! The lines of a job log, without what launchers and terminals add to them.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex_lite::Regex;

use super::error::{LogError, MAX_LINE};

/// No table is this wide, but a banner or a progress bar may be: such a line is passed over.
const MAX_READ: usize = 256 << 10;

/// The time as CI systems, `kubectl logs --timestamps` and `ts` print it.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"\d{4}-\d\d-\d\d[T ]|(?:[A-Z][a-z]{2} +){1,2}\d\d? ";
    Regex::new(&format!(
        r"^\[?(?:{date})?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d| \d{{4}}\])?\]?:?\s"
    ))
    .expect("a valid pattern")
});
/// The rank as `srun --label` and MPICH's `-prepend-rank` print it.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?: *(\d+):(?:\s|$)|\[(\d+)\]\s)").expect("a valid pattern"));
/// The rank within what Open MPI's `--tag-output` and `--timestamp-output` put before `<stdout>:`.
static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r",(\d+)\]").expect("a valid pattern"));
static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*[mK]").expect("a valid pattern"));

pub struct Line<'a> {
    pub number: u64,
    /// The rank that printed it, or nothing if the log has no labels.
    pub rank: &'a str,
    pub text: &'a str,
    /// The file ends within it.
    pub unfinished: bool,
}

pub fn decoded(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().strip_bom(true).build(source)
}

pub fn for_each(
    source: impl Read,
    mut visit: impl FnMut(&Line) -> Result<(), LogError>,
) -> Result<(), LogError> {
    let mut source = BufReader::new(decoded(source));
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        if (&mut source).take(MAX_READ as u64).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let unfinished = !bytes.ends_with(b"\n") && !bytes.ends_with(b"\r");
        if !bytes.ends_with(b"\n") && bytes.len() == MAX_READ {
            if skip_line(&mut source)? == MAX_LINE {
                return Err(LogError::LongLine(number));
            }
            continue;
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = if text.contains('\x1b') { COLOUR.replace_all(&text, "") } else { text };
        // Logs that were pasted from a web page have no-break spaces.
        let text = text.replace('\u{a0}', " ");
        // A progress bar leaves bare carriage returns, and the next line may follow one.
        let mut parts = text.trim_end().split('\r').peekable();
        while let Some(part) = parts.next() {
            let (rank, text) = unlabelled(part.trim_end());
            visit(&Line { number, rank, text, unfinished: unfinished && parts.peek().is_none() })?;
        }
    }
    Ok(())
}

fn unlabelled(line: &str) -> (&str, &str) {
    if let Some((tag, text)) = line.split_once("<stdout>:").or_else(|| line.split_once("<stderr>:"))
    {
        let rank = TAG.captures(tag).and_then(|tag| tag.get(1));
        return (rank.map_or("", |rank| rank.as_str()), text.trim_start());
    }
    let line = TIME.find(line).map_or(line, |time| &line[time.end()..]);
    let Some(label) = LABEL.captures(line) else { return ("", line.trim_start()) };
    let rank = label.iter().skip(1).flatten().next().map_or("", |rank| rank.as_str());
    (rank, line[label[0].len()..].trim_start())
}

fn skip_line(source: &mut impl BufRead) -> io::Result<u64> {
    source.take(MAX_LINE).skip_until(b'\n').map(|skipped| skipped as u64)
}
