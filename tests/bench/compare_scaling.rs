//! Reading and comparing 2 x 20 launches of 260 points, against ten times the points and ten times
//! the launches: `cargo bench --bench compare_scaling`.

use std::time::{Duration, Instant};

use linkgauge_results::compare::{DEFAULT_THRESHOLD, Order, Side, compare};
use linkgauge_results::render::{Format, Options, comparison};
use linkgauge_results::{Key, Point, Report, Status, store};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// A launch as it is stored, with 30 samples a point.
fn launch(points: usize, random: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let point = |index: usize| {
        let op = format!("op{}", index / 20);
        let size_bytes = 8 << (index % 20);
        let samples: Vec<f64> = (0..30).map(|_| random.random_range(0.9..1.1)).collect();
        Point {
            key: Key { benchmark: "atomic-bw".into(), op, size_bytes, target: 1, ..Key::default() },
            status: Status::Ok,
            verified: true,
            value: Some(samples[0]),
            samples,
            ..Point::default()
        }
    };
    let report =
        Report { complete: true, points: (0..points).map(point).collect(), ..Report::default() };
    let mut file = Vec::new();
    store::write_document(&report, &mut file).unwrap();
    file
}

fn time(launches: usize, points: usize, order: Order) -> Duration {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let files: Vec<_> = (0..2 * launches).map(|_| launch(points, &mut random)).collect();
    let start = Instant::now();
    let side = |(files, name): (&[Vec<u8>], &str)| Side {
        name: name.into(),
        launches: files.iter().map(|file| store::read_from(&file[..]).unwrap()).collect(),
    };
    let sides = files.chunks(launches).zip(["a", "b"]).map(side).collect();
    let found = compare(sides, order, DEFAULT_THRESHOLD);
    comparison::render(&found, Format::Table, &Options::default(), &mut std::io::sink()).unwrap();
    assert_eq!(found.comparisons.len(), points);
    start.elapsed()
}

fn main() {
    println!("design    launches  points  seconds  ratio");
    for (design, order) in [("paired", Order::Blocks), ("unpaired", Order::Unknown)] {
        let mut first = None;
        for (launches, points) in [(20, 260), (20, 2600), (200, 260)] {
            let taken = time(launches, points, order);
            let ratio = taken.div_duration_f64(*first.get_or_insert(taken));
            println!("{design:9} {launches:8} {points:7} {:8.2} {ratio:6.1}", taken.as_secs_f64());
        }
    }
}
