//! The `ib_*` tests and ucx_perftest, whose logs have a server and a client.

use super::*;

const RATES: [&str; 2] =
    ["send-bw send 2 host = 0.000004 GB/s", "send-bw send 65536 host = 10.48576 GB/s"];

/// The same run as the other end prints it.
fn server(client: &str) -> String {
    let swapped = client.replace("local", "#").replace("remote", "local");
    swapped.replace("# address", "remote address").replace("TX depth", "RX depth")
}

/// A run of `ib_read_lat`, less its last rule.
fn latency(table: &str) -> String {
    let start = IB.split_once(" #bytes").unwrap().0.replace("Send BW", "RDMA_Read Latency");
    format!("{start}{table}")
}

fn rule() -> &'static str {
    IB.lines().next().unwrap()
}

#[test]
fn ibs_average_is_in_mebibytes_or_gigabits() {
    assert_eq!(listed(IB), RATES);
    assert_eq!(only(IB).points[0].settings.window, Some(128));
    let bits = IB.replace("MB/sec", "Gb/sec").replace("10000.00", "83.89");
    assert_eq!(at(&only(&bits), 65536), 10.48625);
    assert!(only(&IB.replace("Send BW", "Send Bidirectional BW")).points[0].key.bidir);
}

#[test]
fn ibs_latency_is_the_median_or_else_the_mean() {
    let tables = [
        " #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]\n 8 9 1.00 9.00 2.00 3.00",
        " #bytes #iterations t_avg[usec] tps average\n 8 9 2.00 500000.00",
    ];
    for table in tables {
        let client = latency(&format!("{table}\n{}\n", rule()));
        assert_eq!(listed(&client), ["get-lat get 8 host = 2 us"]);
        let write = client.replace("RDMA_Read", "RDMA_Write");
        assert_eq!(listed(&write), ["ping-pong-lat put_signal 8 host = 2 us"]);
        // The server of a read prints no table.
        let report = only(&format!("{}{client}", server(&latency(""))));
        assert!(report.complete && report.points == only(&client).points);
    }
}

#[test]
fn both_ends_of_a_run_are_one_launch_with_the_slower_figure() {
    let server = server(IB).replace("10000.00           0.16", "20000.00           0.32");
    let mixed =
        server.lines().zip(IB.lines()).map(|(first, second)| format!("{first}\n{second}\n"));
    for log in [format!("{server}{IB}"), format!("{IB}{server}"), mixed.collect()] {
        assert_eq!(listed(&log), RATES);
        assert!(only(&log).complete && only(&log).warnings.is_empty());
    }
    assert!(only(&server).notes[0].contains("can overstate"));
    let again = IB.replace("0xaaaaaa", "0xcccccc");
    assert_eq!(read(format!("{IB}{again}").as_bytes()).unwrap().len(), 2);
}

#[test]
fn an_ib_run_that_broke_off_is_incomplete() {
    let before = |end: &str| IB.split_once(end).unwrap().0;
    let next = IB.replace("0xaaaaaa", "0xcccccc");
    for end in [" local address", " #bytes", " 65536"] {
        let launches = read(format!("{}{next}", before(end)).as_bytes()).unwrap();
        assert!(!launches[0].complete, "{end}");
    }
}

#[test]
fn ucxs_box_may_come_before_its_table_or_after() {
    let (the_box, table) = UCX_TABLE.split_at(UCX_TABLE.find("|    Stage").unwrap());
    let expected = "send-bw send 1048576 host to gpu = 10.48576 GB/s";
    assert_eq!(listed(UCX_TABLE), [expected]);
    assert_eq!(listed(UCX_TABLE.trim_end()), [expected]);
    assert!(refusal(&UCX_TABLE[..UCX_TABLE.len() - 2]).contains("cut short"));
    let timed = the_box.replace("bandwidth", "latency");
    let late = format!("{table}{the_box}{table}{timed}");
    assert_eq!(listed(&late), [expected, "send-lat send 1048576 host to gpu = 100 us"]);
    assert!(only(&late).complete);
    for lacking in [table, the_box, &format!("{table}{UCX_TABLE}")] {
        assert!(refusal(lacking).contains("once for each run"));
    }
    assert!(refusal(&UCX_TABLE.replace("1048576", "4096")).contains("do not fit"));
}

#[test]
fn ucxs_get_is_a_latency_only_with_one_in_flight() {
    let get = UCX_TABLE.replace("tag match bandwidth", "get latency / bandwidth / message rate");
    assert!(listed(&get)[0].starts_with("get-bw"));
    assert!(listed(&get.replace("  32", "  1"))[0].starts_with("get-lat"));
    assert!(only(&get.replace("Window", "")).notes[0].contains("default of 1 is assumed"));
}
