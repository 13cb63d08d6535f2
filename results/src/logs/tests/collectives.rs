//! OSU's collectives, and the Intel MPI Benchmarks.

use super::*;

#[test]
fn osus_times_become_bus_bandwidths_at_our_sizes() {
    let expected = [
        "allgather allgather 4000 host 4 ranks = 1.5 GB/s",
        "allreduce sum 4000 host 4 ranks float32 = 1.5 GB/s",
        "barrier barrier 0 host 4 ranks = 1.5 us",
    ];
    assert_eq!(listed(OSU_COLLECTIVES), expected);
    let first = &only(OSU_COLLECTIVES).points[0];
    assert_eq!((first.time_us, first.algbw), (Some(2.0), Some(2.0)));
}

#[test]
fn without_its_ranks_osu_gives_times_at_its_own_sizes() {
    let log = OSU_COLLECTIVES.replace("# Ranks: 4\n", "");
    let expected = [
        "allgather allgather 1000 host size per rank = 2 us",
        "allreduce sum 4000 host float32 = 4 us",
        "barrier barrier 0 host = 1.5 us",
    ];
    assert_eq!(listed(&log), expected);
    assert!(only(&log).notes[0].contains("`# Ranks: 8`"));
}

#[test]
fn osus_message_rate_stands_in_for_a_rate_of_zero() {
    let log = "# OSU MPI Multiple Bandwidth / Message Rate Test v7.4\n\
        # [ pairs: 2 ] [ window size: 64 ]\n# Size MB/s Messages/s\n2 0.00 2000.00\n";
    assert_eq!(listed(log), ["send-bw multi-pair 2 host 2 pairs = 0.000004 GB/s"]);
}

#[test]
fn imb_gives_the_slowest_ranks_time() {
    let expected = [
        "send-lat send 0 host = 1.25 us",
        "send-lat send 1024 host = 2 us",
        "allreduce sum 4000 host 4 ranks float32 = 1.5 GB/s",
        "alltoall alltoall 4000 host 4 ranks = 1.5 GB/s",
        "barrier barrier 0 host 4 ranks = 3.5 us",
    ];
    assert_eq!(listed(IMB), expected);
    assert!(only(IMB).complete);
    assert!(!only(IMB.split_once("# All processes").unwrap().0).complete);
}

fn imb(release: &str, test: &str, table: &str) -> String {
    format!(
        "# Intel(R) MPI Benchmarks {release}, MPI-1 part\n# Benchmarking {test}\n\
         # #processes = 2\n#bytes #repetitions {table}\n# All processes entering MPI_Finalize\n"
    )
}

#[test]
fn imb_counts_by_its_release() {
    let rate = "Mbytes/sec Msg/sec\n1048576 40 1000.00";
    assert_eq!(at(&only(&imb("4.1", "Uniband", &format!("{rate} 1000"))), 1 << 20), 1.048576);
    assert_eq!(at(&only(&imb("2018", "Uniband", &format!("{rate} 954"))), 1 << 20), 1.0);
    for (release, size) in [("2018", 1000), ("2019 Update 6", 2000)] {
        let log = imb(release, "Reduce_scatter", "t_min[usec] t_max[usec]\n1000 9 1.00 2.00");
        assert_eq!(only(&log).points[0].key.size_bytes, size);
    }
}

#[test]
fn imbs_defects_fail_a_point_and_a_size_that_it_skips_is_named() {
    let table = "t[usec] Mbytes/sec defects\n4 9 1.00 4.00 0.00\n8 9 1.00 8.00 1.00\n\
        16 out-of-mem.; needed X= 2.001 GB";
    let log = imb("2021.7", "PingPong", table);
    assert_eq!(listed(&log), ["send-lat send 4 host = 1 us", "send-lat send 8 host failed"]);
    assert!(only(&log).warnings[0].contains("was not measured"));
}
