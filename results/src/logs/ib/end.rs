//! What the server or the client of one run prints, or both where their lines are mixed.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::logs::found::{Found, between_two};
use crate::logs::lines::Line;
use crate::logs::number::{MEBIBYTE, Number};
use crate::logs::table::Table;
use crate::{Run, Unit};

/// Our benchmark and operation.
type Work = (&'static str, &'static str);

/// How a title begins, then what its rate and its latency are. `ib_write_lat` is a ping-pong, in
/// which a message's last byte is its signal.
const VERBS: [(&str, Work, Work); 7] = [
    ("Send", ("send-bw", "send"), ("send-lat", "send")),
    ("Send_imm", ("send-bw", "send-immediate"), ("send-lat", "send-immediate")),
    ("RDMA_Write", ("put-bw", "put"), ("ping-pong-lat", "put_signal")),
    ("RDMA_Write_imm", ("put-bw", "put-immediate"), ("ping-pong-lat", "put-immediate")),
    ("RDMA_Read", ("get-bw", "get"), ("get-lat", "get")),
    ("Atomic FETCH_AND_ADD", ("atomic-bw", "fetch_add"), ("atomic-lat", "fetch_add")),
    ("Atomic CMP_AND_SWAP", ("atomic-bw", "compare_swap"), ("atomic-lat", "compare_swap")),
];

/// The start of a rule. Those in Open MPI's messages are shorter.
const RULE: &str = "---------------------------------------------------------------------------";

static TITLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(.+?) (Bidirectional )?(?:Post List )?(BW|Latency) Test$")
        .expect("a valid pattern")
});
static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(Device|Number of qps|Connection type|Post List|Mtu|TX depth)\s*: (\S{1,64})")
        .expect("a valid pattern")
});
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(local|remote) address: .*(QPN \S{1,16} PSN \S{1,16})").expect("a valid pattern")
});

#[derive(Default)]
pub struct End {
    pub table: Table,
    pub on_gpu: bool,
    /// Each size, and its value in our unit.
    pub rows: Vec<(u64, Number)>,
    /// The rules that have ended its rows, and whether the last line was one.
    closing_rules: u32,
    just_closed: bool,
    /// The title came twice.
    is_shared: bool,
    /// The least of the queue pairs that it names on each side.
    local: Option<String>,
    remote: Option<String>,
    columns: Option<Columns>,
    /// The column headers whose closing rule is still to come.
    open_tables: u32,
}

#[derive(Clone, Copy)]
struct Columns {
    /// The index of the cell that has the value.
    value: usize,
    /// Turns that value into our unit.
    scale: f64,
    /// The next cell has millions of messages a second.
    has_message_rate: bool,
    /// The number of cells in the first row.
    cells: Option<usize>,
}

impl End {
    pub fn new(table: Table, on_gpu: bool) -> Self {
        Self { table, on_gpu, ..Self::default() }
    }

    /// Takes in a further title. Returns whether it is that of this run's other end.
    /// Both ends print their titles before either prints an address.
    pub fn join(&mut self, other: &Table) -> bool {
        // The rule above a title belongs to it.
        self.closing_rules -= u32::from(std::mem::take(&mut self.just_closed));
        let has_begun = self.local.is_some() || self.columns.is_some();
        let joins = self.table.title == other.title && !self.is_shared && !has_begun;
        self.is_shared |= joins;
        joins
    }

    pub fn is_whole(&self) -> bool {
        self.closing_rules > 0
    }

    /// Whether it had two titles, but the addresses of one end: the first was a run that failed.
    pub fn hides_a_failed_run(&self) -> bool {
        self.is_shared && self.local != self.remote
    }

    /// What the two ends of a run have in common with no other.
    pub fn connection(&self) -> Option<&str> {
        self.local.as_deref().min(self.remote.as_deref())
    }

    /// Returns whether `line` is its column header.
    pub fn read(&mut self, line: &Line, found: &mut Found) -> bool {
        self.just_closed = false;
        if line.text.starts_with("#bytes") && line.text.contains("#iterations") {
            let expects_header = self.columns.is_none() || self.is_shared;
            self.columns = self.columns.or(Columns::of(line.text, self.table.point.unit));
            self.open_tables = if expects_header { self.open_tables.saturating_add(1) } else { 0 };
            return expects_header;
        } else if let Some(address) = ADDRESS.captures(line.text) {
            let side = if &address[1] == "local" { &mut self.local } else { &mut self.remote };
            *side = side.take().into_iter().chain([address[2].into()]).min();
        } else if self.columns.is_none() {
            self.describe(line.text);
        } else if self.open_tables > 0 && line.text.starts_with(RULE) && !self.rows.is_empty() {
            self.open_tables -= 1;
            self.closing_rules = self.closing_rules.saturating_add(1);
            self.just_closed = true;
        } else if self.open_tables > 0 && !line.unfinished {
            self.row(line, found);
        }
        false
    }

    /// Takes in a line between the title and the column header.
    fn describe(&mut self, text: &str) {
        let Table { run, point, .. } = &mut self.table;
        for option in OPTION.captures_iter(text) {
            let name = &option[1];
            if name == "TX depth" {
                point.settings.window = option[2].parse().ok();
            } else if !run.choices.iter().any(|choice| choice.starts_with(name)) {
                run.choices.push(format!("{name}: {}", &option[2]));
            }
        }
    }

    fn row(&mut self, line: &Line, found: &mut Found) {
        let cells = Vec::from_iter(line.text.split_whitespace());
        let [size, iterations, ..] = cells[..] else { return };
        let (Ok(size), Ok(_)) = (size.parse(), iterations.parse::<u64>()) else { return };
        match self.columns.as_mut().and_then(|columns| columns.value(size, &cells)) {
            Some(value) => self.rows.push((size, value)),
            None => found.warn(line, "looks like a row of an ib_* test, but cannot be read"),
        }
    }
}

impl Columns {
    /// Finds the column that the title promises: the average rate, or the median time.
    /// A run of a set duration has only a mean time.
    fn of(header: &str, unit: Unit) -> Option<Self> {
        let has = |name: &str| header.contains(name);
        let counts = header.matches('#').count();
        let (earlier_figures, scale) = match unit {
            Unit::Microseconds if has("t_typical[usec]") => (2, 1.0),
            Unit::Microseconds if has("t_avg[usec]") => (0, 1.0),
            Unit::GigabytesPerSecond if has("average[Gb/sec]") => (1, 0.125),
            Unit::GigabytesPerSecond if has("average[MB/sec]") => (1, MEBIBYTE),
            Unit::GigabytesPerSecond if has("average[MiB/sec]") => (1, MEBIBYTE),
            _ => return None,
        };
        let has_message_rate = has("MsgRate[Mpps]");
        Some(Self { value: counts + earlier_figures, scale, has_message_rate, cells: None })
    }

    fn value(&mut self, size: u64, cells: &[&str]) -> Option<Number> {
        let number = |index: usize| Number::with_point(cells.get(index)?);
        let mut value = number(self.value)?.times(self.scale);
        if self.has_message_rate {
            value = value.or(number(self.value + 1)?.times(size as f64 / 1e3));
        }
        let is_row = cells.iter().all(|cell| cell.parse::<f64>().is_ok());
        (is_row && *self.cells.get_or_insert(cells.len()) == cells.len()).then_some(value)
    }
}

pub fn heading(line: &Line) -> Option<Table> {
    let title = line.text.ends_with(" Test").then(|| TITLE.captures(line.text))??;
    let &(_, rate, latency) = VERBS.iter().find(|(verb, ..)| *verb == &title[1])?;
    let ((benchmark, op), unit) = match &title[3] {
        "BW" => (rate, Unit::GigabytesPerSecond),
        _ => (latency, Unit::Microseconds),
    };
    let mut point = between_two(benchmark, op, "verbs", unit);
    point.key.bidir = title.get(2).is_some();
    let transport = Some("verbs".into());
    Some(Table {
        title: line.text.into(),
        run: Run { tool: "linux-rdma perftest".into(), transport, ..Run::default() },
        point,
        size_is_word: benchmark.starts_with("atomic-"),
        scale: 1.0,
        ..Table::default()
    })
}
