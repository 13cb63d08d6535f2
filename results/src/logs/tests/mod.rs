mod collectives;
mod mixed;
mod nccl;
mod rdma;
mod releases;

use std::io::Read;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::axes::{self, Axis};
use crate::{Key, Point, Status, Unit};

const PUT_BW: &str = include_str!("../../../tests/logs/osu_put_bw-shared-memory.txt");
const PUT_BW_TCP: &str = include_str!("../../../tests/logs/osu_put_bw-tcp.txt");
const FOP: &str = include_str!("../../../tests/logs/osu_fop_latency.txt");
const TABLE: &str = include_str!("../../../tests/logs/shmem_atomic_bw-table.txt");
const PERF: &str = include_str!("../../../tests/logs/shmem_atomic_bw-machine-readable.txt");
const NVBANDWIDTH: &str = include_str!("../../../tests/logs/nvbandwidth.txt");
const UCX: &str = include_str!("../../../tests/logs/ucx_perftest.csv");
const NCCL: &str = include_str!("../../../tests/logs/nccl-all_reduce.txt");
const IB: &str = include_str!("../../../tests/logs/ib_send_bw.txt");
const IMB: &str = include_str!("../../../tests/logs/imb-mpi1.txt");
const OSU_COLLECTIVES: &str = include_str!("../../../tests/logs/osu-collectives.txt");
const UCX_TABLE: &str = include_str!("../../../tests/logs/ucx_perftest.txt");
const LOGS: [&str; 10] =
    [PUT_BW, FOP, TABLE, PERF, NVBANDWIDTH, NCCL, IB, IMB, OSU_COLLECTIVES, UCX_TABLE];

fn only(log: &str) -> Report {
    let [report] = read(log.as_bytes()).unwrap().try_into().expect("one launch");
    report
}

fn at(report: &Report, size: u64) -> f64 {
    report.points.iter().find(|point| point.key.size_bytes == size).unwrap().value.unwrap()
}

macro_rules! sample {
    ($name:literal) => {
        include_str!(concat!("../../../tests/logs/", $name))
    };
}
use sample;

/// Each point of a log of one launch, in a line.
fn listed(log: &str) -> Vec<String> {
    let line = |point: &Point| {
        let Key { benchmark, op, size_bytes, memory, source, destination, variant, .. } =
            &point.key;
        let mut words = vec![format!("{benchmark} {op} {size_bytes}")];
        words.extend([memory, source, destination, variant].into_iter().flatten().cloned());
        words.extend(point.key.ranks.map(|ranks| format!("{ranks} ranks")));
        words.extend(point.key.dtype.clone());
        words.extend(point.key.in_place.then(|| "in place".into()));
        words.extend(point.key.bidir.then(|| "bidir".into()));
        words.push(match point.value {
            Some(value) => format!("= {} {}", (value * 1e6).round() / 1e6, point.unit),
            None => point.status.to_string(),
        });
        words.join(" ")
    };
    only(log).points.iter().map(line).collect()
}

fn refusal(log: &str) -> String {
    read(log.as_bytes()).unwrap_err().to_string()
}

#[test]
fn osu_megabytes_become_gigabytes_under_our_keys() {
    let report = only(PUT_BW);
    assert_eq!((report.points.len(), report.complete, &*report.run.tool), (23, true, "OSU"));
    assert!((at(&report, 4096) - 32.741275).abs() < 1e-9);
    assert!(report.points.iter().all(|point| !point.verified && point.status == Status::Ok));
    let [point] = &only(FOP).points[..] else { panic!() };
    let key = Key {
        benchmark: "atomic-lat".into(),
        op: "fetch_add".into(),
        size_bytes: 4,
        target: 1,
        width_bits: Some(32),
        memory: Some("host".into()),
        ..Key::default()
    };
    assert_eq!((&point.key, point.value, point.unit), (&key, Some(0.101), Unit::Microseconds));
}

#[test]
fn a_value_is_as_exact_as_its_last_digit_in_our_unit() {
    let old_perftest = format!("NVSHMEM v3.1.7\n{PERF}");
    let latency = "nvbandwidth Version: v0.8\nRunning host_device_latency_sm.\n\
        memory latency SM CPU(row) <-> GPU(column) (ns)\n 0\n 0 772.58\n";
    let cases = [
        (PUT_BW, 1e-6),
        (FOP, 1e-3),
        (&FOP.replace("0.101", "0.10"), 1e-2),
        (&FOP.replace("0.101", "1.50e+03"), 10.0),
        (&FOP.replace("0.101", "1.50e-03"), 1e-5),
        (TABLE, 1e-6),
        (&old_perftest, 1.073741824e-6),
        (NVBANDWIDTH, 1e-2),
        (latency, 1e-5),
    ];
    for (log, expected) in cases {
        for point in only(log).points {
            assert!((point.resolution.unwrap() / expected - 1.0).abs() < 1e-12, "{point:?}");
        }
    }
    let zero = &only(&FOP.replace("0.101", "0.00")).points[0];
    assert_eq!((zero.status, zero.value, zero.resolution), (Status::Waived, None, None));
}

#[test]
fn osu_sends_gpu_buffers_and_failed_validation() {
    let report = only(
        "# OSU MPI-CUDA Bi-Directional Bandwidth Test v7.4\n# Datatype: MPI_CHAR.\n\
         # Send Buffer on DEVICE (D) and Receive Buffer on DEVICE (D)\n\
         # Size Bandwidth (MB/s) Validation\n1 0.00 Pass\n2 500.00 Pass\n4 900.00 Fail\n\
         # OSU MPI Gather Latency Test v7.4\n# Size Avg Latency(us)\n8 1.50\n",
    );
    let seen: Vec<_> = report.points.iter().map(|point| (point.status, point.value)).collect();
    assert_eq!(seen, [(Status::Waived, None), (Status::Ok, Some(0.5)), (Status::Failed, None)]);
    assert_eq!(Vec::from_iter(report.points.iter().map(|p| p.wrong_data)), [false, false, true]);
    let key = &report.points[1].key;
    assert_eq!((&*key.benchmark, key.bidir, key.memory.as_deref()), ("send-bw", true, Some("gpu")));
    assert!(report.notes[0].contains("Gather Latency is left out"));
}

#[test]
fn both_perftest_layouts_lose_the_row_without_atomics() {
    for (log, largest) in [(TABLE, 450.264496), (PERF, 449.184357)] {
        let report = only(log);
        assert_eq!((report.points.len(), report.complete), (20, true));
        assert_eq!((report.points[0].key.size_bytes, at(&report, 4 << 20)), (8, largest));
        assert!(report.notes.iter().any(|note| note.contains("or nothing, are left out")));
        let Point { key, settings, .. } = &report.points[0];
        assert_eq!((&*key.benchmark, &*key.op, key.width_bits), ("atomic-bw", "add", Some(64)));
        assert_eq!((settings.ctas, settings.threads_per_cta), (Some(32), Some(256)));
    }
}

#[test]
fn perftest_puts_smaller_than_a_double_a_block_move_nothing() {
    let report = only(&TABLE.replace("shmem_atomic_add", "shmem_put_bw_uni"));
    assert_eq!((&*report.points[0].key.op, report.points[0].key.size_bytes), ("put", 8 * 32));
}

#[test]
fn perftest_latencies_keep_scope_and_type_apart() {
    let table = |title: &str, row: &str| format!("#{title}\nsize(B) scope latency (us)\n{row}\n");
    let log = table("shmem_g_latency", "4 Thread 1.000000")
        + &table("shmem_get_latency", "4 Block 2.000000")
        + &table("shmem_at_uint64_t_fetch_add_ping_lat", "8 None 3.000000")
        + &table("shmem_at_unsigned long_add_ping_lat", "8 None 4.000000");
    let keys: Vec<_> = only(&log).points.iter().map(|p| axes::phrases(&p.key, &[])).collect();
    let keys: Vec<_> = keys.iter().map(|axes| [&axes[0], &axes[3], &axes[4]]).collect();
    let expected = [
        ["get", "thread", ""],
        ["get", "", ""],
        ["fetch_add", "", "64-bit"],
        ["add", "unsigned long", "64-bit"],
    ];
    assert_eq!(keys, expected);
}

#[test]
fn an_old_perftests_gigabyte_is_converted() {
    let value = |version| at(&only(&format!("NVSHMEM v{version}\n{PERF}")), 1024);
    assert_eq!(value("3.2.5"), 0.592593);
    assert!((value("3.1.7") - 0.592593 * 1.073741824).abs() < 1e-12);
}

#[test]
fn nvbandwidth_cells_become_routes() {
    let between_gpus = "Running device_to_device_memcpy_read_ce.\n\
        memcpy CE GPU(row) -> GPU(column) bandwidth (GB/s)\n  0  1\n 0 N/A 270.10\n 1 280.20 N/A\n\
        SUM device_to_device_memcpy_read_ce 550.30\n";
    let report = only(&format!("{NVBANDWIDTH}{between_gpus}"));
    let cell = |point: &Point| {
        let [op, route] = [Axis::OP, Axis::ROUTE].map(|axis| axis.cell(&point.key));
        format!("{op} {route} {}", point.value.unwrap())
    };
    let expected = [
        "pinned host -> gpu0 55.24",
        "pinned gpu0 -> host 55.29",
        "device_local_copy gpu0 -> gpu0 2093.06",
        "kernel host -> gpu0 51.15",
        "kernel gpu0 -> host 52.56",
        "device_to_device_memcpy_read_ce gpu1 -> gpu0 270.1",
        "device_to_device_memcpy_read_ce gpu0 -> gpu1 280.2",
    ];
    assert_eq!(Vec::from_iter(report.points.iter().map(cell)), expected);
    assert!(report.complete && report.points[0].key.size_bytes == 512 << 20);
}

#[test]
fn repeats_are_launches_and_other_tests_share_one() {
    let reports = read([PUT_BW, TABLE, UCX, FOP, PUT_BW_TCP].concat().as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(reports.iter().map(|r| r.points.len())), [23 + 20 + 1, 21]);
    assert_eq!(reports[0].run.tool, "OSU, NVSHMEM perftest");
    assert!((at(&reports[1], 1024) - 0.674221).abs() < 1e-12);
}

#[test]
fn a_run_cut_short_is_incomplete() {
    for (log, end) in [(PUT_BW, "5818.7"), (TABLE, "377.511536      \n"), (NVBANDWIDTH, "52.5")] {
        let cut = only(&log[..log.find(end).unwrap() + end.len()]);
        assert_eq!((cut.complete, cut.points.len()), (false, only(log).points.len() - 1), "{end}");
    }
    assert_eq!(only(PUT_BW.trim_end()), only(PUT_BW));
}

#[test]
fn a_broken_row_is_reported_and_never_misread() {
    let report = only(&PUT_BW.replace("568.228", "56[node1:77] warning"));
    assert_eq!(report.points.len(), 22);
    assert!(report.warnings[0].starts_with("Line 11 looks like a row"));
    assert!(refusal(&FOP.replace("0.101", "0,101")).contains("no number such as 12.34"));
}

#[test]
fn what_does_not_say_what_it_measured_is_refused() {
    assert!(refusal(UCX).contains("names neither the test nor the size"));
    assert!(refusal(PUT_BW.split_once('\n').unwrap().1).contains("does not say what it measured"));
}

#[test]
fn an_endless_line_is_refused_and_a_long_one_passed_over() {
    let endless = PUT_BW.as_bytes().chain(std::io::repeat(b'x'));
    assert!(matches!(read(endless), Err(LogError::LongLine(29))));
    assert_eq!(only(&format!("{}\n{PUT_BW}", "9".repeat(1 << 20))), only(PUT_BW));
}

const NOISE: [&str; 7] = [
    "",
    "-----------------------------------",
    "[node1:4711] 3 more processes have sent help message help-mpi-btl-openib.txt",
    "2 more processes have sent help message",
    "[1699.12] [node1:77 :0] ucp_context.c:1 UCX  WARN  unused variable",
    "srun: Job 12 step creation temporarily disabled, retrying",
    "# loaded modules",
];

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn labels_noise_and_line_ends_change_nothing(
        log in proptest::sample::select(&LOGS[..]),
        label in proptest::sample::select(&["", "0: ", " 0: ", "[1,0]<stdout>:", "[0] ", "2024-03-04T10:00:00.1234567Z ", "[10:00:00] 0: ", "Mar 04 10:00:00 "][..]),
        end in proptest::sample::select(&["\n", "\r\n", "\r"][..]),
        space in proptest::sample::select(&[" ", "\u{a0}"][..]),
        noise in proptest::collection::vec((0..48_usize, proptest::sample::select(&NOISE[..])), 0..9),
    ) {
        let mut lines: Vec<String> = log.lines().map(|line| format!("{label}{line}")).collect();
        for (at, noise) in noise {
            lines.insert(at % lines.len(), noise.into());
            // Another rank's numbers belong to no table of rank 0.
            lines.insert(at % lines.len(), "1: 99999999 12.50".into());
        }
        prop_assert_eq!(only(&(lines.join(end) + end).replace(' ', space)), only(log));
    }

    #[test]
    fn a_cut_anywhere_leaves_only_true_values(log in proptest::sample::select(&LOGS[..]), cut: usize) {
        let whole = only(log);
        for report in read(&log.as_bytes()[..cut % log.len()]).unwrap_or_default() {
            prop_assert_eq!(&report.points[..], &whole.points[..report.points.len()]);
        }
    }

    #[test]
    fn damage_never_panics_or_gives_an_impossible_point(
        edits in proptest::collection::vec((any::<usize>(), 0..40_usize, "[0-9 .#:_\n-]{0,24}|\\PC{0,3}"), 1..30),
    ) {
        let mut log = (LOGS.concat() + &releases::SAMPLES.concat()).into_bytes();
        for (at, length, text) in edits {
            let at = at % log.len();
            log.splice(at..log.len().min(at + length), text.into_bytes());
        }
        for point in read(&log[..]).unwrap_or_default().iter().flat_map(|report| &report.points) {
            let usable = point.value.is_some_and(|value| value.is_finite() && value > 0.0);
            prop_assert!(!point.verified && usable == (point.status == Status::Ok));
        }
    }
}
