//! Faults that a comparison of hosts, or a second attempt, would hide.

use linkgauge_results::health::{Counter, Meaning};
use linkgauge_results::qualification::Verdict::{Fail, Pass, Unknown};
use linkgauge_results::qualify::Tally;
use linkgauge_results::setup::{Card, Nic};

use crate::faults::assert_gives;
use crate::simulated::{Simulated, name};

#[test]
fn a_pair_that_failed_once_is_no_pass_and_no_culprit() {
    assert_gives(4, |c| c.nodes[1].outages = vec![2], Unknown, &["slow-link ?0 ?1"]);
}

#[test]
fn a_burn_in_keeps_each_lapse_and_blames_the_host_that_they_share() {
    let mut cluster = Simulated::new(6, 0);
    let mut tally = Tally::default();
    for (number, round) in (0..).zip([None, Some(1), None, Some(2), Some(3), None]) {
        cluster.nodes[4].outages = Vec::from_iter(round.map(|round| cluster.rounds + round));
        cluster.add_pass(&mut tally, number);
    }
    let (judged, _) = tally.finish();
    let came = Vec::from_iter(judged.episodes.iter().map(|episode| episode.came));
    assert_eq!(came, [60.0, 180.0, 240.0]);
    assert_eq!((judged.verdict, judged.bad_hosts), (Fail, vec![name(4)]));
}

#[test]
fn the_management_network_does_not_pass_for_rdma_ports_that_are_all_down() {
    let with_a_dead_port = |is_rdma| {
        move |cluster: &mut Simulated| {
            let port = Nic {
                name: "mlx5_1".into(),
                kind: "InfiniBand".into(),
                state: Some("INIT".into()),
                ..Nic::default()
            };
            cluster.is_rdma = is_rdma;
            cluster.nodes.iter_mut().for_each(|node| node.setup.nics = vec![port.clone()]);
        }
    };
    assert_gives(4, with_a_dead_port(false), Unknown, &[]);
    // The second port of a card often has no cable.
    assert_gives(4, with_a_dead_port(true), Pass, &[]);
}

#[test]
fn a_card_that_is_out_of_order_shows_on_a_single_host() {
    let second_is = |state: &'static str| {
        move |cluster: &mut Simulated| {
            let card = |state: &str| Card { state: state.into(), ..Card::default() };
            cluster.nodes[0].gpus = vec![55.0];
            cluster.nodes[0].setup.gpus = vec![card(Card::UP), card(state)];
        }
    };
    assert_gives(1, second_is(Card::UP), Pass, &[]);
    assert_gives(1, second_is(Card::OFF_THE_BUS), Fail, &["slow-gpu 0"]);
    assert_gives(1, second_is("without a driver"), Unknown, &[]);
}

#[test]
fn a_counter_that_is_full_does_not_vouch_for_its_link() {
    let mut cluster = Simulated::new(4, 0);
    cluster.nodes[2].counter = Some(Counter {
        device: "nic0".into(),
        name: "port_rcv_errors".into(),
        meaning: Meaning::Error,
        value: 0xffff,
        is_saturated: true,
    });
    let judged = cluster.qualify();
    assert_eq!((judged.verdict, judged.bad_hosts), (Unknown, vec![]));
    assert!(judged.not_compared[0].contains("port_rcv_errors on nic0 of n00002"));
}

#[test]
fn a_gpu_that_failed_and_then_worked_is_no_pass_and_no_culprit() {
    let fails = |times| {
        move |cluster: &mut Simulated| {
            cluster.nodes[0].gpus = vec![55.0];
            cluster.nodes[0].gpu_failures = times;
        }
    };
    assert_gives(1, fails(1), Unknown, &[]);
    assert_gives(1, fails(2), Unknown, &[]);
    assert_gives(1, fails(3), Fail, &["slow-gpu 0"]);
}
