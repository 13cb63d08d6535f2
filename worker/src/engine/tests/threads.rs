//! The lock step, with a thread for each member.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use super::*;
use crate::engine::participants::{Peers, SyncState};

/// What each member has brought to each barrier so far.
type Ledger<T> = Mutex<Vec<Vec<T>>>;

struct Member<'a> {
    own: usize,
    states: &'a Ledger<SyncState>,
    faults: &'a Ledger<Option<Skip>>,
}

impl Member<'_> {
    fn meet<T: Clone>(&self, ledger: &Ledger<T>, value: T, idle: &mut dyn FnMut()) -> Vec<T> {
        ledger.lock().unwrap()[self.own].push(value);
        let step = ledger.lock().unwrap()[self.own].len() - 1;
        let started = std::time::Instant::now();
        loop {
            idle();
            let all =
                ledger.lock().unwrap().iter().map(|brought| brought.get(step).cloned()).collect();
            if let Some(all) = all {
                return all;
            }
            assert!(started.elapsed().as_secs() < 60, "the members are out of step");
            std::thread::yield_now();
        }
    }
}

impl Peers for Member<'_> {
    fn synchronize(&self, state: SyncState, idle: &mut dyn FnMut()) -> Vec<SyncState> {
        self.meet(self.states, state, idle)
    }

    fn share_faults(&self, fault: Option<Skip>) -> Vec<Option<Skip>> {
        self.meet(self.faults, fault, &mut || ())
    }
}

type Outcome = Result<Option<Point>, Skip>;

/// Even members are origins, and each is followed by its target, unless `adjust` says otherwise.
fn in_pairs(
    fixtures: &mut [Result<Fake, Skip>],
    carriers: &[&(dyn Carrier + Sync)],
    adjust: fn(&mut Participants),
) -> Vec<Outcome> {
    let ranks: Vec<u32> = (0..fixtures.len() as u32).collect();
    let states = Mutex::new(vec![Vec::new(); ranks.len()]);
    let faults = Mutex::new(vec![Vec::new(); ranks.len()]);
    let run = |own: usize, fixture: &mut Result<Fake, Skip>| {
        let member = Member { own, states: &states, faults: &faults };
        let mut participants = Participants {
            peers: Some(&member),
            ranks: &ranks,
            own,
            leads: own.is_multiple_of(2),
            group: vec![own & !1, own | 1],
            together: ranks.len() > 2,
            ..alone()
        };
        adjust(&mut participants);
        let work = fixture.as_ref().map_or(Work::new(1), |fake| fake.work);
        let fixture = fixture.as_mut().map(|fake| fake as _).map_err(|skip| skip.clone());
        let carrier = carriers.get(own).map_or(&() as _, |&carrier| carrier as _);
        let measured =
            measure(&participants, carrier, fixture, work, patient(false), &Request::default())?;
        Ok(measured.map(|measurement| measurement.describe(Point::default())))
    };
    std::thread::scope(|scope| {
        let run = &run;
        let members = fixtures.iter_mut().enumerate();
        let threads: Vec<_> =
            members.map(|(own, fake)| scope.spawn(move || run(own, fake))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

fn good<const N: usize>() -> [Result<Fake, Skip>; N] {
    [(); N].map(|()| Ok(fake(audited(), |_| 0.0)))
}

fn value(outcome: &Outcome) -> Option<f64> {
    outcome.as_ref().unwrap().as_ref().unwrap().value
}

#[test]
fn a_member_that_fails_in_any_batch_fails_its_own_pair_and_no_other() {
    let mut healthy = good::<4>();
    in_pairs(&mut healthy, &[], |_| ());
    let batches = healthy[0].as_ref().unwrap().verified.len() as u64;
    for (member, wrong_batch) in [0, 1].into_iter().flat_map(|m| (1..=batches).map(move |b| (m, b)))
    {
        let mut fixtures = good::<4>();
        fixtures[member].as_mut().unwrap().wrong_batch = wrong_batch;
        let outcomes = in_pairs(&mut fixtures, &[], |_| ());
        let fault = Err(Skip::wrong_data(format!("batch {wrong_batch}")));
        assert_eq!(outcomes[..2], [fault.clone(), fault]);
        assert_eq!(fixtures[0].as_ref().unwrap().ran.len() as u64, wrong_batch);
        assert_near(value(&outcomes[2]), 0.008);
    }
}

#[test]
fn nothing_is_issued_to_a_member_that_could_not_start() {
    let mut fixtures = good::<4>();
    fixtures[1] = Err(Skip::waived("no such thing here"));
    let outcomes = in_pairs(&mut fixtures, &[], |_| ());
    assert_eq!(outcomes[0], Err(Skip::waived("no such thing here")));
    assert!(fixtures[0].as_ref().unwrap().ran.is_empty());
    assert_near(value(&outcomes[2]), 0.008);
}

#[test]
fn an_origin_that_has_samples_enough_goes_on_until_all_have() {
    let mut fixtures = good::<4>();
    fixtures[2].as_mut().unwrap().extra =
        |serial| if serial < 40 { (serial % 2) as f64 } else { 0.0 };
    in_pairs(&mut fixtures, &[], |_| ());
    let [steady, noisy] = [0, 2].map(|member| fixtures[member].as_ref().unwrap().ran.len());
    assert!(noisy > 40 && steady == noisy, "{steady} and {noisy}");
}

/// Stops in its first batch's reset until it is released, or releases another while it waits.
struct Gate<'a> {
    is_open: &'a AtomicBool,
    stops: bool,
    has_stopped: &'a AtomicBool,
}

impl Carrier for Gate<'_> {
    fn synchronize(&self) -> Result<()> {
        self.has_stopped.fetch_or(self.stops, SeqCst);
        let started = std::time::Instant::now();
        while self.stops && !self.is_open.load(SeqCst) {
            ensure!(started.elapsed().as_secs() < 30, "nobody served this member");
            std::thread::yield_now();
        }
        Ok(())
    }

    fn progress(&self) -> bool {
        self.is_open.fetch_or(self.has_stopped.load(SeqCst), SeqCst)
    }

    fn keep_loaded(&self) -> Result<()> {
        Ok(())
    }
}

#[test]
fn while_a_member_is_stopped_the_others_serve_their_transport() {
    let [is_open, has_stopped] = &[false; 2].map(AtomicBool::new);
    let gate = |stops| Gate { is_open, stops, has_stopped };
    let outcomes = in_pairs(&mut good::<2>(), &[&gate(true), &gate(false)], |_| ());
    assert_near(value(&outcomes[0]), 0.008);
}

#[test]
fn a_target_that_takes_part_runs_in_every_batch() {
    for takes_part in [false, true] {
        let work = Work { target_takes_part: takes_part, ..audited() };
        let mut fixtures = [(); 2].map(|()| Ok(fake(work, |_| 0.0)));
        in_pairs(&mut fixtures, &[], |_| ());
        let [origin, target] = fixtures.map(|fake| fake.unwrap().ran.len());
        assert_eq!(target, if takes_part { origin } else { 0 });
    }
}

#[test]
fn a_group_does_the_same_rounds_and_is_as_slow_as_its_slowest() {
    let mut fixtures = good::<3>();
    fixtures[2].as_mut().unwrap().extra = |_| 1.0;
    let outcomes = in_pairs(&mut fixtures, &[], |participants| {
        participants.leads = participants.own == 0;
        participants.group = vec![0, 1, 2];
        participants.together = false;
        participants.as_one = true;
    });
    let rounds = fixtures.map(|fake| fake.unwrap().ran);
    assert!(rounds[0] == rounds[1] && rounds[0] == rounds[2], "{rounds:?}");
    let last = *rounds[0].last().unwrap() as f64;
    assert_near(value(&outcomes[0]), 8.0 * last / (last * 1e-6 + 1.0) / 1e9);
}

#[test]
fn flows_in_step_do_the_same_rounds_although_one_is_slower() {
    for in_step in [false, true] {
        let work = Work { in_step, ..audited() };
        let mut fixtures = [Ok(fake(work, |_| 0.0)), Ok(fake(work, |_| 1.0))];
        in_pairs(&mut fixtures, &[], |participants| participants.leads = true);
        let [fast, slow] = fixtures.map(|fake| fake.unwrap().ran);
        assert_eq!(fast == slow, in_step, "{fast:?} and {slow:?}");
    }
}
