//! A progress bar on a terminal, and an occasional plain line in a log.

use std::fmt::Display;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::output::say;

const BETWEEN_LINES: Duration = Duration::from_secs(5);

pub struct Progress {
    bar: ProgressBar,
    wanted: bool,
    last_line: Option<Instant>,
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        let bar = if wanted { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template("{elapsed:>3} {wide_msg}");
        bar.set_style(style.expect("the template is valid"));
        bar.set_message("starting");
        Self { bar: bar.with_finish(ProgressFinish::AndClear), wanted, last_line: None }
    }

    pub fn plan(&self, total: u64) {
        let style = ProgressStyle::with_template("{elapsed:>3} [{bar:24}] {pos}/{len} {wide_msg}");
        self.bar.set_style(style.expect("the template is valid").progress_chars("=> "));
        self.bar.set_length(self.bar.position() + total);
    }

    pub fn begin(&mut self, work: &str) {
        let done = self.bar.position();
        let total = self.bar.length().unwrap_or_default();
        self.show(work, format_args!("[{}/{total}] {work}", done + 1));
    }

    /// For work that has no plan to count by.
    pub fn announce(&mut self, work: &str) {
        self.show(work, work);
    }

    fn show(&mut self, work: &str, line: impl Display) {
        self.bar.set_message(work.to_owned());
        let due = self.last_line.is_none_or(|last| last.elapsed() >= BETWEEN_LINES);
        if self.wanted && self.bar.is_hidden() && due {
            say(line);
            self.last_line = Some(Instant::now());
        }
    }

    pub fn advance(&self, count: usize) {
        self.bar.inc(count as u64);
    }

    /// Keeps the elapsed time moving through a long point.
    pub fn tick(&self) {
        self.bar.tick();
    }

    /// Writes to stderr without tearing the bar.
    pub fn say(&self, message: impl Display) {
        self.bar.suspend(|| say(message));
    }
}
