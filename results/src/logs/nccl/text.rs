//! The table that nccl-tests prints, in its layouts since 2019.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::launch::{Launch, TOOL, programs_in};
use super::row::{Figures, Half, Row};
use crate::logs::error::MAX_POINTS;
use crate::logs::found::{Found, Reader};
use crate::logs::lines::Line;
use crate::logs::names::NcclProgram;
use crate::logs::number::Number;
use crate::logs::remarks;

const NOT_GIVEN: &str = "N/A";
const MAX_HOST_NAME: usize = 255;

static DEVICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^Rank (\d+)(?: Group (\d+))?(?: Pid \d+)? on (\S+)").expect("a valid pattern")
});
/// What follows the host's name in a message of NCCL's.
static MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r":\d+:\d+ \[\d+\] ").expect("a valid pattern"));

#[derive(Default)]
pub struct Text {
    /// The programs that lines have mentioned since the last run began.
    mentioned: Vec<NcclProgram>,
    open: Option<Open>,
}

struct Open {
    launch: Launch,
    /// The rank that prints it.
    rank: String,
    /// The last of the lines that begin a run which it has printed.
    stage: Stage,
    /// The group of each rank in the list of devices, unless that skips or repeats one.
    groups: Option<Vec<i64>>,
    hosts: HashSet<String>,
    columns: Option<Columns>,
    /// The start of a row that a message of NCCL's broke into.
    broken_row: String,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Version,
    Program,
    Options,
    Places,
    Header,
}

struct Columns {
    has_redop: bool,
    has_root: bool,
    /// The cells from one time to the next.
    half: usize,
    time_is_cpus: bool,
}

impl Reader for Text {
    fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        let text = line.text.trim_start_matches('#');
        let words = Vec::from_iter(text.split_whitespace());
        let stage = match words[..] {
            ["nccl-tests" | "rccl-tests", "version", _, ..] => Stage::Version,
            ["Collective", "test", "starting:", _] => Stage::Program,
            ["nThread", _, "nGpus", ..] => Stage::Options,
            ["out-of-place", ..] if words.contains(&"in-place") => Stage::Places,
            _ if words.contains(&"algbw") && words.contains(&"busbw") => Stage::Header,
            ["Collective", "test", "concluded:", ..] => return false,
            _ => {
                self.other_line(line, &words, found);
                return false;
            }
        };
        if self.open.as_ref().is_some_and(|open| open.stage >= stage) {
            self.end_run(found);
        }
        let open = self.open.get_or_insert_with(|| Open::new(line, &mut self.mentioned));
        open.stage = stage;
        match stage {
            Stage::Version => open.launch.run.version = words[2].into(),
            Stage::Program => open.launch.program = Some(words[3].into()),
            Stage::Header if !open.header(&words) => {
                found.note(format!("A table of {TOOL} in a layout that is not known is left out."));
                self.open = None;
            }
            _ => {}
        }
        true
    }

    fn close(&mut self, found: &mut Found) {
        self.end_run(found);
        self.mentioned.clear();
    }
}

impl Text {
    fn other_line(&mut self, line: &Line, words: &[&str], found: &mut Found) {
        if line.text.contains("_perf") {
            for program in programs_in(line.text) {
                if !self.mentioned.contains(&program) {
                    self.mentioned.push(program);
                }
            }
        }
        let Some(open) = self.open.as_mut().filter(|open| open.rank == line.rank) else { return };
        if let ["Out", "of", "bounds", "values", ":", count, verdict] = words[..] {
            let is_whole = |&count: &u64| verdict == if count == 0 { "OK" } else { "FAILED" };
            open.launch.out_of_bounds = count.parse().ok().filter(is_whole);
            self.end_run(found);
        } else if open.columns.is_some() {
            open.row(line, found);
        } else if line.text.starts_with('#') {
            open.describe(&words.join(" "));
        }
        if self.open.as_ref().is_some_and(|open| open.launch.rows.len() > MAX_POINTS) {
            self.end_run(found);
        }
    }

    fn end_run(&mut self, found: &mut Found) {
        if let Some(open) = self.open.take() {
            open.launch.finish(found);
        }
    }
}

impl Open {
    fn new(line: &Line, mentioned: &mut Vec<NcclProgram>) -> Self {
        Self {
            launch: Launch { mentioned: std::mem::take(mentioned), ..Launch::new() },
            rank: line.rank.into(),
            stage: Stage::Version,
            groups: Some(Vec::new()),
            hosts: HashSet::new(),
            columns: None,
            broken_row: String::new(),
        }
    }

    /// Takes in a remark above the column header.
    fn describe(&mut self, remark: &str) {
        let Some(device) = DEVICE.captures(remark) else {
            return remarks::heed(remark, &mut self.launch.run, &mut self.launch.point);
        };
        let Some(groups) = &mut self.groups else { return };
        if device[1].parse() == Ok(groups.len()) && groups.len() < MAX_POINTS {
            groups.push(device.get(2).and_then(|group| group.as_str().parse().ok()).unwrap_or(0));
            self.hosts.extend((device[3].len() <= MAX_HOST_NAME).then(|| device[3].into()));
        } else {
            self.groups = None;
        }
    }

    /// Returns whether the layout is known.
    fn header(&mut self, words: &[&str]) -> bool {
        if let Some(groups) = self.groups.as_ref().filter(|_| self.launch.point.key.ranks.is_none())
        {
            self.launch.set_devices(groups, 1);
        }
        let ["size", "count", "type", rest @ ..] = words else { return false };
        let has_redop = rest.first() == Some(&"redop");
        let has_root = rest.get(usize::from(has_redop)) == Some(&"root");
        let halves = &rest[usize::from(has_redop) + usize::from(has_root)..];
        let [time @ ("time" | "cputime"), "algbw", "busbw", check, rest @ ..] = halves else {
            return false;
        };
        let Some(further) = rest.iter().position(|word| word == time) else { return false };
        self.launch.checks_by_error = *check == "error";
        let time_is_cpus = *time == "cputime";
        self.columns = Some(Columns { has_redop, has_root, half: 4 + further, time_is_cpus });
        true
    }

    /// A row is printed in three pieces, and NCCL's messages may come between them.
    fn row(&mut self, line: &Line, found: &mut Found) {
        let Some(columns) = &self.columns else { return };
        let message = MESSAGE.find(line.text);
        let text = message.map_or(line.text, |message| &line.text[..message.start()]);
        let cells = Vec::from_iter(text.split_whitespace().take(2));
        if !matches!(cells[..], [first, _] if Number::parse(first).is_some()) {
            return;
        }
        let starts_row = cells.iter().all(|cell| cell.parse::<u64>().is_ok());
        if starts_row && !std::mem::take(&mut self.broken_row).is_empty() {
            found.warn(line, "follows a row that was never finished");
        }
        if !starts_row && self.broken_row.is_empty() {
            return;
        }
        let joined = format!("{} {text}", std::mem::take(&mut self.broken_row));
        if message.is_some() {
            // The longest name that fits, since one host's may end in another's.
            let earliest = joined.len().saturating_sub(MAX_HOST_NAME);
            let is_host =
                |&at: &usize| joined.get(at..).is_some_and(|end| self.hosts.contains(end));
            if let Some(at) = (earliest..joined.len()).find(is_host).filter(|&at| at < 1024) {
                self.broken_row = joined[..at].into();
                return;
            }
        } else if let Some(row) = columns.row(&joined, line.unfinished) {
            return self.launch.rows.push(row);
        }
        if !line.unfinished {
            found.warn(line, &format!("looks like a row of {TOOL}, but cannot be read"));
        }
    }
}

impl Columns {
    fn row(&self, text: &str, unfinished: bool) -> Option<Row> {
        let mut cells = text.split_whitespace().peekable();
        let size = cells.next()?.parse().ok()?;
        let count = cells.next()?.parse().ok()?;
        let type_name = cells.next()?;
        let is_word = |cell: &&str| cell.chars().all(char::is_alphabetic);
        let redop = self.has_redop.then(|| cells.next_if(is_word).unwrap_or_default());
        let root = if self.has_root { Some(cells.next()?.parse().ok()?) } else { None };
        let mut row = Row::new(size, count, type_name, redop, root)?;
        let cells = Vec::from_iter(cells);
        let (out_of_place, in_place) = cells.split_at_checked(self.half)?;
        row.halves[0] = self.half(out_of_place, size)?;
        if !in_place.is_empty() || unfinished {
            row.halves[1] = self.half(in_place, size)?;
        }
        Some(row)
    }

    fn half(&self, cells: &[&str], size: u64) -> Option<Half> {
        let [time, algbw, busbw, check, ..] = *cells else { return None };
        let check = if check == NOT_GIVEN { None } else { Some(check.parse().ok()?) };
        if time == NOT_GIVEN {
            return Some(Half { figures: None, check });
        }
        let [time, algbw, busbw] = [time, algbw, busbw].map(Number::parse);
        let figures = Figures { time: time?, algbw: algbw?, busbw: busbw? };
        let figures = if self.time_is_cpus { figures.timed_by_rate(size) } else { figures };
        Some(Half { figures: Some(figures), check })
    }
}
