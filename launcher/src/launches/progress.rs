//! How far the launches are and how long is left: a bar on a terminal, a line a launch in a log.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use results::text::{terminal, words};
use results::{Report, Status};

use crate::output::say;
use crate::pace::{self, Pace};

pub struct Progress {
    bar: ProgressBar,
    /// For each configuration, since one may take far longer than another.
    paces: HashMap<usize, Pace>,
    /// Of the launch under way.
    name: String,
    began: Instant,
    /// The faults that have been reported.
    said: HashSet<(usize, String)>,
}

impl Progress {
    /// `due` has the configuration of each launch to come, and `done` counts those before.
    pub fn new(due: impl IntoIterator<Item = usize>, done: usize) -> Self {
        let mut paces: HashMap<usize, Pace> = HashMap::new();
        due.into_iter().for_each(|configuration| paces.entry(configuration).or_default().due += 1);
        let all = done + paces.values().map(|pace| pace.due as usize).sum::<usize>();
        let style = ProgressStyle::with_template("[{bar:24}] {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(all as u64)
            .with_style(style.expect("the template is valid").progress_chars("=> "))
            .with_position(done as u64)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, paces, name: String::new(), began: Instant::now(), said: HashSet::new() }
    }

    pub fn begin(&mut self, name: &str) {
        let message = words([terminal(name), pace::words(self.paces.values())]);
        if self.bar.is_hidden() {
            let all = self.bar.length().unwrap_or_default();
            say(format_args!("[{}/{all}] {message}", self.bar.position() + 1));
        }
        self.bar.set_message(message);
        self.name = name.into();
        self.began = Instant::now();
    }

    pub fn end(&mut self, configuration: usize, report: &Report) {
        let pace = self.paces.get_mut(&configuration).expect("it was due");
        pace.due -= 1;
        pace.done += 1;
        pace.spent += self.began.elapsed();
        self.bar.inc(1);
        let failed = report.points.iter().filter(|point| point.status == Status::Failed);
        let fault = report.errors.iter().chain(failed.flat_map(|point| &point.reason)).next();
        if let Some(fault) = fault.filter(|&fault| self.said.insert((configuration, fault.clone())))
        {
            let text = terminal(&format!("{} failed: {fault}", self.name));
            self.bar.suspend(|| say(text));
        }
    }
}
