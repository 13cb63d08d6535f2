//! A job of many PEs without the measuring: planned, gathered, stored, read back and rendered.

use std::time::{Duration, Instant};

use bench_defs::pairs::{self, Pair};
use bench_defs::request::{Pairs, Request, Traffic};
use linkgauge_results::render::{self, Format, Options};
use linkgauge_results::{Record, store};

use crate::made_up::{link, rendered, report_on, save};

const PER_HOST: u32 = 8;
/// What this host sends to others goes at a fifth of the speed.
const SLOW_HOST: u32 = 2;

#[derive(Debug)]
pub struct Cost {
    pub step: String,
    #[allow(dead_code, reason = "only the benchmark reads it")]
    pub time: Duration,
    pub allocations: u64,
    pub peak_bytes: u64,
}

pub struct Simulation {
    pub pairs: usize,
    pub costs: Vec<Cost>,
    pub table: String,
}

fn cost(step: impl ToString, work: impl FnOnce()) -> Cost {
    let start = Instant::now();
    let used = allocation_counter::measure(work);
    let time = start.elapsed();
    Cost { step: step.to_string(), time, allocations: used.count_total, peak_bytes: used.bytes_max }
}

pub fn run(pes: u32, which: Pairs) -> Simulation {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("result.jsonl");
    let request = Request { pairs: which, traffic: Traffic::Concurrent, ..Request::default() };
    let mut plan = Vec::new();
    let mut report = report_on(pes, PER_HOST, Vec::new());
    let mut table = String::new();
    let mut costs = vec![
        cost("plan", || plan.extend(pairs::sets(&request, pes).flatten())),
        cost("gather", || {
            for &Pair { origin, target } in &plan {
                let slow = origin / PER_HOST == SLOW_HOST && target / PER_HOST != SLOW_HOST;
                let point = link(origin, target, PER_HOST, if slow { 0.2 } else { 1.0 });
                report.apply(Record::Point(point.into()));
            }
        }),
        cost("store", || save(&report, &file)),
        cost("read", || assert!(store::read(&file).unwrap() == report)),
        cost("table", || table = rendered(&report, Format::Table)),
    ];
    costs.extend([Format::Html, Format::Csv].map(|format| {
        cost(format, || {
            render::render(&report, format, &Options::default(), &mut std::io::sink()).unwrap()
        })
    }));
    Simulation { pairs: plan.len(), costs, table }
}
