//! The engine on a made-up clock.

mod threads;

use std::time::Duration;

use anyhow::{Result, ensure};
use bench_defs::Request;
use results::{Point, Status, Unit};

use super::*;
use crate::skip::Skip;

/// A round takes a microsecond, and the batch numbered `n` takes `extra(n)` seconds longer.
struct Fake {
    work: Work,
    extra: fn(u64) -> f64,
    wrong_batch: u64,
    ran: Vec<u64>,
    verified: Vec<(Pass, u64)>,
}

impl Fixture for Fake {
    fn work(&self) -> Work {
        self.work
    }

    fn reset(&mut self, _: &Batch) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        self.ran.push(batch.rounds);
        let singles = (1..=batch.rounds).take_while(|_| batch.pass == Pass::Singles);
        Ok(Timing {
            seconds: batch.rounds as f64 * 1e-6 + (self.extra)(batch.serial),
            singles: singles.map(|i| i as f64 * 1e-9).collect(),
            ..Timing::default()
        })
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        self.verified.push((batch.pass, batch.rounds));
        ensure!(
            batch.serial != self.wrong_batch,
            Skip::wrong_data(format!("batch {}", batch.serial))
        );
        Ok(())
    }
}

impl Carrier for () {
    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn progress(&self) -> bool {
        false
    }

    fn keep_loaded(&self) -> Result<()> {
        Ok(())
    }
}

fn fake(work: Work, extra: fn(u64) -> f64) -> Fake {
    Fake { work, extra, wrong_batch: 0, ran: Vec::new(), verified: Vec::new() }
}

fn audited() -> Work {
    Work { audit_rounds: Some(4), ..Work::new(8) }
}

/// With a budget that real time never reaches, and that makes a sample 2 s, or two million rounds.
fn patient(latency: bool) -> Pacing {
    Pacing::new(latency, Duration::from_secs(60))
}

fn alone() -> Participants<'static> {
    Participants {
        peers: None,
        ranks: &[0],
        own: 0,
        leads: true,
        group: vec![0],
        reverse: None,
        together: false,
        take_turns: false,
        as_one: false,
    }
}

fn outcome(fake: &mut Fake, pacing: Pacing, request: &Request) -> Result<Point, Skip> {
    let work = fake.work;
    Ok(measure(&alone(), &(), Ok(fake), work, pacing, request)?.unwrap().describe(Point::default()))
}

fn rate(fake: &mut Fake, request: &Request) -> Point {
    outcome(fake, patient(false), request).unwrap()
}

fn assert_near(actual: Option<f64>, expected: f64) {
    assert!((actual.unwrap() / expected - 1.0).abs() < 1e-9, "{actual:?} is not {expected}");
}

#[test]
fn rates_follow_from_the_declared_work() {
    let point = rate(
        &mut fake(Work { operations: Some(512), ..Work::new(4096) }, |_| 0.0),
        &Request::default(),
    );
    assert_eq!(
        (point.status, point.verified, point.noisy, point.samples.len()),
        (Status::Ok, true, false, 6)
    );
    assert_near(point.value, 4.096);
    assert_near(point.mops, 512.0);
}

#[test]
fn a_latency_ends_with_single_rounds() {
    let point =
        outcome(&mut fake(Work::new(8), |_| 0.0), patient(true), &Request::default()).unwrap();
    assert_eq!(point.unit, Unit::Microseconds);
    assert_near(point.value, 1.0);
    let singles = point.singles.unwrap();
    assert_eq!((singles.samples.len(), singles.p50, singles.p99), (1000, 0.5, Some(0.99)));
}

#[test]
fn a_slow_first_batch_does_not_leave_the_samples_too_short() {
    let mut slow_start = fake(Work::new(8), |serial| if serial == 1 { 5.0 } else { 0.0 });
    assert!(rate(&mut slow_start, &Request::default()).rounds_per_sample.unwrap() > 1_000_000);
}

#[test]
fn a_round_trip_longer_than_the_budget_does_not_leave_the_window_unfilled() {
    let mut distant = fake(Work { window_rounds: 64, ..Work::new(8) }, |_| 0.007);
    let pacing = Pacing { round_trip: 0.007, ..Pacing::new(false, Duration::from_millis(60)) };
    let point = outcome(&mut distant, pacing, &Request::default()).unwrap();
    assert_eq!(point.rounds_per_sample, Some(64));
}

#[test]
fn no_batch_has_more_rounds_than_a_reset_prepares() {
    let mut used_up = fake(Work { rounds_per_reset: Some(16), ..Work::new(8) }, |_| 0.0);
    let request = Request { iters: Some(40), warmup_iters: Some(0), ..Request::default() };
    assert_eq!(rate(&mut used_up, &request).rounds_per_sample, Some(40));
    assert_eq!(used_up.ran, [16, 16, 8].repeat(6));
}

#[test]
fn samples_that_agree_only_roughly_must_be_ten() {
    let mut rough = fake(Work::new(8), |serial| (serial % 2) as f64 * 0.02);
    assert_eq!(rate(&mut rough, &Request::default()).samples.len(), 10);
}

#[test]
fn noise_is_kept_and_marked() {
    let point =
        rate(&mut fake(Work::new(8), |serial| (serial % 2) as f64 * 0.3), &Request::default());
    assert_eq!((point.noisy, point.samples.len()), (true, 1000));
}

#[test]
fn the_users_counts_are_followed_and_every_batch_is_verified() {
    let mut fixture = fake(audited(), |_| 0.0);
    rate(&mut fixture, &Request { iters: Some(200), warmup_iters: Some(5), ..Request::default() });
    assert_eq!(
        fixture.verified,
        [&[(Pass::Audit, 4), (Pass::Timed, 5)][..], &[(Pass::Timed, 200); 6]].concat()
    );
}

#[test]
fn a_wrong_batch_fails_the_point_even_if_it_is_the_last() {
    let mut good = fake(audited(), |_| 0.0);
    outcome(&mut good, patient(true), &Request::default()).unwrap();
    for wrong_batch in 1..=good.verified.len() as u64 {
        let mut bad = Fake { wrong_batch, ..fake(audited(), |_| 0.0) };
        let fault = outcome(&mut bad, patient(true), &Request::default()).unwrap_err();
        assert_eq!(fault, Skip::wrong_data(format!("batch {wrong_batch}")));
    }
}
