//! The engine on a made-up clock.

use std::time::Duration;

use anyhow::ensure;
use results::{Point, Status, Unit};

use super::*;

/// A round takes a microsecond, and the batch numbered `n` takes `extra(n)` seconds longer.
struct Fake {
    extra: fn(u64) -> f64,
    wrong_batch: u64,
    verified: Vec<(Pass, u64)>,
}

impl Trial for Fake {
    fn reset(&mut self, _: &Batch) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, batch: &Batch) -> Result<Timing> {
        let singles = if batch.pass == Pass::Singles {
            (1..=batch.rounds).map(|i| i as f64 * 1e-9).collect()
        } else {
            vec![]
        };
        Ok(Timing {
            seconds: batch.rounds as f64 * 1e-6 + (self.extra)(batch.serial),
            singles,
            ..Timing::default()
        })
    }

    fn verify(&mut self, batch: &Batch) -> Result<()> {
        self.verified.push((batch.pass, batch.rounds));
        ensure!(batch.serial != self.wrong_batch, "batch {} is wrong", batch.serial);
        Ok(())
    }
}

fn fake(extra: fn(u64) -> f64) -> Fake {
    Fake { extra, wrong_batch: 0, verified: Vec::new() }
}

/// A budget that real time never reaches, and that makes a sample 2 s, or two million rounds.
fn patient() -> Request {
    Request { budget: Duration::from_secs(60), ..Request::default() }
}

fn point(trial: &mut Fake, work: Work, request: &Request) -> Point {
    measure(&Crew::alone(), trial, work, request).unwrap().unwrap().describe(Point::default())
}

fn assert_near(actual: Option<f64>, expected: f64) {
    assert!((actual.unwrap() / expected - 1.0).abs() < 1e-9, "{actual:?} is not {expected}");
}

#[test]
fn rates_follow_from_the_declared_work() {
    let point = point(
        &mut fake(|_| 0.0),
        Work { operations: Some(512), ..Work::bandwidth(4096) },
        &patient(),
    );
    assert_eq!(
        (point.status, point.verified, point.noisy, point.samples.len()),
        (Status::Ok, true, false, 10)
    );
    assert_near(point.value, 4.096);
    assert_near(point.mops, 512.0);
}

#[test]
fn a_latency_ends_with_single_rounds() {
    let point = point(&mut fake(|_| 0.0), Work { latency: true, ..Work::bandwidth(8) }, &patient());
    assert_eq!(point.unit, Unit::Microseconds);
    assert_near(point.value, 1.0);
    let singles = point.singles.unwrap();
    assert_eq!((singles.samples.len(), singles.p50, singles.p99), (1000, 0.5, Some(0.99)));
}

#[test]
fn a_slow_first_batch_does_not_leave_the_samples_too_short() {
    let point = point(
        &mut fake(|serial| if serial == 1 { 5.0 } else { 0.0 }),
        Work::bandwidth(8),
        &patient(),
    );
    assert!(point.rounds_per_sample.unwrap() > 1_000_000);
}

#[test]
fn noise_is_kept_and_marked() {
    let point =
        point(&mut fake(|serial| (serial % 2) as f64 * 0.3), Work::bandwidth(8), &patient());
    assert_eq!((point.noisy, point.samples.len()), (true, 1000));
}

#[test]
fn the_users_counts_are_followed_and_every_batch_is_verified() {
    let mut trial = fake(|_| 0.0);
    let request = Request { iters: Some(200), warmup_iters: Some(5), ..patient() };
    point(&mut trial, Work { audit_rounds: Some(4), ..Work::bandwidth(8) }, &request);
    assert_eq!(
        trial.verified,
        [&[(Pass::Audit, 4), (Pass::Timed, 5)][..], &[(Pass::Timed, 200); 10]].concat()
    );
}

#[test]
fn a_wrong_batch_fails_the_point_even_if_it_is_the_last() {
    let work = Work { latency: true, audit_rounds: Some(4), ..Work::bandwidth(8) };
    let mut good = fake(|_| 0.0);
    point(&mut good, work, &patient());
    for wrong_batch in 1..=good.verified.len() as u64 {
        let outcome =
            measure(&Crew::alone(), &mut Fake { wrong_batch, ..fake(|_| 0.0) }, work, &patient());
        assert_eq!(outcome.unwrap_err(), format!("batch {wrong_batch} is wrong"));
    }
}
