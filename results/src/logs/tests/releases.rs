//! The layouts of each tool's other releases. Hosts and numbers are made up.

use super::*;

const BOXED: &str = sample!("nvshmem-boxed-to-3.0.txt");
const COLUMNS: &str = sample!("nvshmem-3.1.7-columns.txt");
const PAIR: &str = sample!("nvshmem-per-pair-columns.txt");
const JSON: &str = sample!("nvbandwidth.json");
const PAIRS: &str = sample!("osu-mbw-pairs-merged.txt");
pub const SAMPLES: [&str; 5] = [BOXED, COLUMNS, PAIR, PAIRS, JSON];

#[test]
fn a_gpu_run_that_does_not_name_its_buffers_is_not_on_the_host() {
    let log = sample!("osu7-cuda-read-as-host.txt");
    for accelerator in ["CUDA", "ROCM", "OPENACC", "SYCL"] {
        assert_eq!(
            listed(&log.replace("CUDA", accelerator)),
            ["send-bw send 1048576 host = 20 GB/s", "send-bw send 1048576 unknown = 110 GB/s"]
        );
    }
    assert!(only(log).notes[0].contains("its memory is unknown"));
}

#[test]
fn runs_under_different_options_are_different_points() {
    let variants =
        |log: &str| Vec::from_iter(only(log).points.into_iter().flat_map(|p| p.key.variant));
    assert_eq!(
        listed(PAIRS),
        [
            "send-bw multi-pair 1024 host 1 pair = 3 GB/s",
            "send-bw multi-pair 1024 host 16 pairs = 12 GB/s"
        ]
    );
    let windows = PAIRS.replace("16 ] [ window size: 64", "1 ] [ window size: 8");
    assert_eq!(variants(&windows), ["1 pair, window 64", "1 pair, window 8"]);
    assert_eq!(
        variants(&(FOP.to_owned() + &FOP.replace("flush", "fence"))),
        ["Synchronization: MPI_Win_flush", "Synchronization: MPI_Win_fence"]
    );
    let blocks = variants(&(TABLE.to_owned() + &TABLE.replace("ctas: 32", "ctas: 4")));
    assert_eq!([&blocks[0], &blocks[20]], ["32 blocks", "4 blocks"]);
    let threads = |count| {
        format!(
            "# Number of Sender threads: {count}\n# OSU MPI Multi-threaded Latency Test v5.7\n\
         # Size Latency (us)\n8 2.00\n"
        )
    };
    assert_eq!(variants(&(threads(1) + &threads(4)))[1], "Number of Sender threads: 4");
}

#[test]
fn early_one_sided_titles() {
    assert_eq!(
        listed(sample!("osu4-one-sided-titles.txt")),
        [
            "get-bw get 1024 host = 0.9 GB/s",
            "get-lat get 8 host = 3.5 us",
            "put-bw put 1024 host bidir = 1.5 GB/s"
        ]
    );
}

#[test]
fn a_datatype_under_the_header_belongs_to_the_rows_below_it() {
    let log = "# OSU MPI Latency Test v7.1\n# Size Latency (us)\n# Datatype: MPI_CHAR.\n4 1.00\n\
               # Datatype: MPI_FLOAT.\n4 2.00\n";
    assert_eq!(
        listed(log),
        ["send-lat send 4 host = 1 us", "send-lat send 4 host MPI_FLOAT = 2 us"]
    );
    assert!(only(log).complete);
}

#[test]
fn perftests_older_layouts_show_that_its_gigabyte_is_binary() {
    for log in [BOXED, COLUMNS] {
        let without_version = log.split_once('\n').unwrap().1;
        for log in [log, without_version] {
            assert_eq!(listed(log)[0], "put-bw put 1024 gpu = 0.536871 GB/s");
            assert!(only(log).complete);
        }
    }
    assert_eq!(listed(BOXED)[1..], ["put-bw put 2048 gpu = 1.073742 GB/s"]);
    let get = "#shmem_get_bw_uni\nsize(B) scope latency(us)\n1024 None 0.500000\n";
    assert_eq!(listed(get), ["get-bw get 1024 gpu = 0.536871 GB/s"]);
}

#[test]
fn perftests_older_names_for_atomics() {
    for (old, op) in [("add", "add"), ("for", "fetch_or"), ("cswap", "compare_swap")] {
        let log = BOXED.replace("put_bw_uni", &format!("at_{old}_bw"));
        assert_eq!(listed(&log)[0], format!("atomic-bw {op} 1024 gpu = 0.536871 GB/s"));
    }
    let either = COLUMNS.replace("put_bw_uni", "at_uint64_t_add_ping_lat");
    assert!(refusal(&either).contains("both print that name"));
}

#[test]
fn perftests_older_layouts_keep_latencies_and_message_rates_apart() {
    for log in [BOXED, COLUMNS] {
        let log = log.replace("put_bw_uni", "put_latency").replace("None", "Warp");
        assert_eq!(
            listed(&log.replace("BW GB/sec", "latency us"))[0],
            "put-lat put 1024 gpu warp = 0.5 us"
        );
    }
    let rate = COLUMNS.replace("put_bw_uni", "p_bw") + "\n";
    let messages = rate.split_once('\n').unwrap().1.replace("0.500000", "134.000000");
    assert_eq!(listed(&(rate + &messages)), ["put-bw p 1024 gpu = 0.536871 GB/s"]);
    assert!(refusal(&BOXED.replace("BW GB/sec", "msgrate MMPS")).contains("is left out"));
}

#[test]
fn a_column_for_a_pair_of_pes() {
    assert_eq!(listed(PAIR), ["put-bw put 1024 gpu = 0.5 GB/s", "put-bw put 2048 gpu = 1 GB/s"]);
    let key = &only(&PAIR.replace("PE 0 -> PE 1", "PE 2 -> PE 3")).points[0].key;
    assert_eq!((key.origin, key.target), (2, 3));
    let repeated = read(PAIR.replace("2048", "1024").as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(repeated.iter().map(|launch| at(launch, 1024))), [0.5, 1.0]);
    assert!(refusal(&PAIR.replace("PE 1", "PE 1  PE 2 -> PE 3")).contains("one pair of PEs"));
}

#[test]
fn a_store_of_less_than_a_double_stores_nothing() {
    assert_eq!(listed(sample!("nvshmem-st-4-bytes.txt")), ["put-bw store 8 gpu = 0.004 GB/s"]);
}

#[test]
fn nvbandwidth_json_alone_or_in_a_log() {
    let expected = [
        "host-copy pinned 536870912 device host gpu0 = 50.125 GB/s",
        "host-copy pinned 536870912 device host gpu1 = 51.5 GB/s",
    ];
    for log in [JSON, &JSON.replace(['\n', '\t'], ""), &format!("job 7\n{JSON}\ndone\n")] {
        assert_eq!(listed(log), expected);
    }
    assert_eq!(only(JSON).points[0].resolution, Some(0.001));
    assert_eq!(
        listed(&JSON.replace("Passed", "Error")),
        ["host-copy pinned 536870912 device failed"]
    );
    assert!(refusal(&JSON[..400]).contains("cut short"));
    assert!(!only(&JSON.replace("\"git_version\"", "\"error\"")).complete);
}

#[test]
fn nvbandwidth_json_stacks_the_matrices_of_both_directions() {
    let log = r#"{"nvbandwidth": {"version": "v0.8", "testcases": [{"name": "d_write_ce", "status": "Passed",
        "bandwidth_description": "memcpy CE GPU(row) <-> GPU(column) Total bandwidth (GB/s)",
        "bandwidth_matrix": [["N/A", "1"], ["2", "N/A"], ["N/A", "3"], ["4", "N/A"], ["N/A", "4"], ["6", "N/A"]]
        }]}}"#;
    let cells = listed(log);
    assert_eq!(cells.len(), 6);
    assert!(cells[2].ends_with("gpu0 gpu1 Write2 = 3 GB/s"), "{cells:?}");
    assert!(cells[5].ends_with("gpu1 gpu0 Total = 6 GB/s"), "{cells:?}");
}
