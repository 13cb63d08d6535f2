//! ucx_perftest's table. The server prints the box that names the test, and the client the figures.
//!
//! Either may reach a shared log first, so the n-th box goes with the n-th table.

use std::collections::HashMap;

use super::error::MAX_POINTS;
use super::found::{Found, Reader, between_two};
use super::lines::Line;
use super::number::{MEBIBYTE, Number};
use super::table::Table;
use crate::{Run, Unit};

const TOOL: &str = "ucx_perftest";
/// How a test of the protocol layer is described; our benchmark, less `-bw` or `-lat`; our operation.
const TESTS: [(&str, &str, &str); 15] = [
    ("tag match latency", "send", "send"),
    ("tag match bandwidth", "send", "send"),
    ("tag sync match latency", "send", "synchronous"),
    ("tag sync match bandwidth", "send", "synchronous"),
    ("stream latency", "send", "stream"),
    ("stream bandwidth", "send", "stream"),
    ("am latency", "send", "active-message"),
    ("am bandwidth / message rate", "send", "active-message"),
    ("put latency", "ping-pong", "put_signal"),
    ("put bandwidth", "put", "put"),
    ("get latency / bandwidth / message rate", "get", "get"),
    ("atomic add bandwidth / message rate", "atomic", "add"),
    ("atomic fetch-and-add latency / bandwidth / rate", "atomic", "fetch_add"),
    ("atomic swap latency / bandwidth / rate", "atomic", "swap"),
    ("atomic compare-and-swap latency / bandwidth / rate", "atomic", "compare_swap"),
];
const FIELDS: [&str; 6] =
    ["API", "Test", "Send memory", "Recv memory", "Message size", "Window size"];
const MAX_FIELD: usize = 64;

/// What a box says, by name.
type Fields = HashMap<&'static str, String>;

#[derive(Default)]
pub struct Ucx {
    boxes: Vec<Fields>,
    /// The last row of each table so far.
    tables: Vec<Option<Overall>>,
    /// The rank that prints the open table, and whether its last row will say `Final:`.
    open: Option<(String, bool)>,
}

/// A row's figures for the whole run.
struct Overall {
    time: Number,
    bandwidth: Number,
    messages: Number,
}

impl Reader for Ucx {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let Some(boxed) = line.text.strip_prefix('|') else {
            self.row(line, found);
            return false;
        };
        if self.boxes.len() + self.tables.len() > MAX_POINTS {
            self.close(found);
        }
        if boxed.contains("# iterations") && boxed.contains("overall") {
            self.tables.push(None);
            self.open = Some((line.rank.into(), boxed.contains("Stage")));
            return true;
        }
        let Some((name, value)) = boxed.trim_end_matches('|').split_once(':') else { return false };
        let Some(name) = FIELDS.into_iter().find(|field| *field == name.trim()) else {
            return false;
        };
        if name == "API" {
            self.boxes.push(Fields::new());
        }
        let Some(fields) = self.boxes.last_mut() else { return false };
        fields.insert(name, value.trim().chars().take(MAX_FIELD).collect());
        true
    }

    fn close(&mut self, found: &mut Found) {
        let Self { boxes, tables, .. } = std::mem::take(self);
        if boxes.len() != tables.len() {
            found.note(format!(
                "{TOOL} is left out: the log must hold both the box that the server prints, which \
                 names the test, and the client's table, once for each run."
            ));
            if boxes.len() > tables.len() {
                found.cut_short(&format!("The output of {TOOL}"));
            }
            return;
        }
        for (fields, row) in boxes.iter().zip(tables) {
            match row.map(|row| add(fields, &row, found)) {
                None => found.cut_short(&format!("{TOOL}'s table")),
                Some(None) => found.note(format!(
                    "A table of {TOOL} is left out: its box names no test of the protocol layer, \
                     or a size that its figures do not fit."
                )),
                Some(Some(())) => {}
            }
        }
    }
}

impl Ucx {
    fn row(&mut self, line: &Line, found: &mut Found) {
        let Some((rank, ends_in_final)) = &self.open else { return };
        let text = if *ends_in_final { line.text.strip_prefix("Final:") } else { Some(line.text) };
        let Some(text) = text.filter(|_| rank == line.rank) else { return };
        let text = text.replace(',', "");
        let cells = Vec::from_iter(text.split_whitespace().map_while(Number::parse));
        // Where the file ends within the row, its last cell is whole if it is the time's inverse.
        let is_whole = |time: Number, messages: Number| {
            !line.unfinished || time.rate(1_000_000_000).is_some_and(|rate| rate.agrees(messages))
        };
        if let [_, _, _, time, _, bandwidth, _, messages] = cells[..]
            && time.decimals > 0
            && is_whole(time, messages)
            && let Some(table) = self.tables.last_mut()
        {
            *table = Some(Overall { time, bandwidth: bandwidth.times(MEBIBYTE), messages });
        } else if *ends_in_final && !line.unfinished {
            found.warn(line, "is no row of one thread, and was left out");
        }
        if *ends_in_final {
            self.open = None;
        }
    }
}

fn add(fields: &Fields, row: &Overall, found: &mut Found) -> Option<()> {
    let field = |name: &str| fields.get(name).map(String::as_str);
    field("API").filter(|api| *api == "protocol layer")?;
    let &(test, kind, op) = TESTS.iter().find(|(test, ..)| field("Test") == Some(test))?;
    let size: u64 = field("Message size")?.parse().ok()?;
    // A box of another size is another run's.
    let derived = row.messages.times(size as f64 / 1e9);
    row.bandwidth.agrees(derived).then_some(())?;
    let window = field("Window size").and_then(|window| window.parse().ok());
    // With more in flight, what it calls a latency is only the inverse of the rate.
    let is_either = test.contains("latency /");
    let timed = test.ends_with("latency") || (is_either && window.unwrap_or(1) == 1);
    if is_either && window.is_none() {
        found.note(format!("{TOOL} does not print its window, so its default of 1 is assumed."));
    }
    let mut point = match timed {
        true => between_two(&format!("{kind}-lat"), op, "ucx", Unit::Microseconds),
        false => between_two(&format!("{kind}-bw"), op, "ucx", Unit::GigabytesPerSecond),
    };
    point.settings.window = window.filter(|_| !timed);
    point.key.contend = kind == "atomic" && !timed;
    let sides = ["Send memory", "Recv memory"].into_iter().filter_map(field);
    let mut kinds = Vec::from_iter(sides.map(memory));
    kinds.dedup();
    point.key.memory = Some(if kinds.is_empty() { "unknown".into() } else { kinds.join(" to ") });
    let run = Run { tool: TOOL.into(), transport: Some("ucx".into()), ..Run::default() };
    let mut table =
        Table { run, point, scale: 1.0, size_is_word: kind == "atomic", ..Table::default() };
    table.add(size, Some(if timed { row.time } else { row.bandwidth.or(derived) }), found);
    Some(())
}

fn memory(kind: &str) -> &str {
    match kind {
        "cuda" | "rocm" => "gpu",
        "cuda-managed" | "rocm-managed" => "managed",
        other => other,
    }
}
