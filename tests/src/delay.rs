//! A long or faulty cable: two tap devices, with threads that hold each frame on its way between them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use crate::process::run;

/// Gets each full-sized frame of one direction and their count so far. False drops it.
pub type Tamper = fn(&mut [u8], u64) -> bool;

const FULL_SIZE: usize = 1514;

/// Dropping it removes the devices, which ends its threads.
pub(crate) struct DelayLine {
    namespace: String,
    ends: [String; 2],
}

impl DelayLine {
    /// Makes the devices named `ends` in `namespace`.
    pub(crate) fn new(
        namespace: &str,
        ends: &[String; 2],
        one_way: Duration,
        tamper: Tamper,
    ) -> Self {
        // Only a thread of its own enters the namespace.
        let open_both = || {
            let entrance = File::open(format!("/run/netns/{namespace}")).unwrap();
            // SAFETY: the descriptor is open.
            assert_eq!(unsafe { libc::setns(entrance.as_raw_fd(), libc::CLONE_NEWNET) }, 0);
            ends.each_ref().map(|name| open_tap(name))
        };
        let [near, far] = thread::scope(|scope| scope.spawn(open_both).join().unwrap());
        relay(near.try_clone().unwrap(), far.try_clone().unwrap(), one_way, tamper);
        relay(far, near, one_way, tamper);
        for end in ends {
            run("ip", &format!("-n {namespace} link set {end} txqueuelen 30000"));
        }
        Self { namespace: namespace.into(), ends: ends.clone() }
    }
}

impl Drop for DelayLine {
    fn drop(&mut self) {
        for end in &self.ends {
            run("ip", &format!("-n {} link delete {end}", self.namespace));
        }
    }
}

fn open_tap(name: &str) -> File {
    let tap = File::options().read(true).write(true).open("/dev/net/tun").unwrap();
    // SAFETY: zeros are a valid request, which outlives the call.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name.iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte as _);
        request.ifr_ifru.ifru_flags = (libc::IFF_TAP | libc::IFF_NO_PI) as _;
        libc::ioctl(tap.as_raw_fd(), libc::TUNSETIFF, &request)
    };
    assert_eq!(status, 0, "cannot make {name}: {}", io::Error::last_os_error());
    tap
}

fn relay(mut from: File, mut to: File, delay: Duration, tamper: Tamper) {
    let (sender, on_the_way) = mpsc::channel();
    thread::spawn(move || {
        run_before_the_ranks();
        let mut frame = [0; 2048];
        let mut full_sized = 0;
        while let Ok(len) = from.read(&mut frame) {
            full_sized += u64::from(len == FULL_SIZE);
            if len != FULL_SIZE || tamper(&mut frame[..len], full_sized) {
                let _ = sender.send((Instant::now() + delay, frame[..len].to_vec()));
            }
        }
    });
    thread::spawn(move || {
        run_before_the_ranks();
        for (due, frame) in on_the_way {
            sleep(due.saturating_duration_since(Instant::now()));
            // A device that is not up yet drops the frame, as a cable would.
            let _ = to.write(&frame);
        }
    });
}

/// The ranks spin on every core, and a frame that waited for one would be late by a time slice.
fn run_before_the_ranks() {
    let priority = libc::sched_param { sched_priority: 1 };
    // SAFETY: the parameter outlives the call. If that is refused, the delay is only less even.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO, &priority) };
}
