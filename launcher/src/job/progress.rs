//! How far a job is and how long is left: a bar on a terminal, and an occasional line in a log.

use std::fmt::Display;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use results::text::words;

use crate::output::say;
use crate::pace::{self, Pace};
use crate::terminal;

const DRAWS_A_SECOND: u8 = 10;
const BETWEEN_LINES: Duration = Duration::from_secs(5);
/// Lines also keep this share of the time so far between them, so that a day's log has under 100.
const SHARE_BETWEEN_LINES: f64 = 0.1;

pub struct Progress {
    bar: ProgressBar,
    wanted: bool,
    last_line: Option<Instant>,
    pace: Pace,
    /// Of the work under way.
    began: Option<Instant>,
}

impl Progress {
    pub fn new(wanted: bool) -> Self {
        let target = match wanted {
            true => ProgressDrawTarget::term(terminal::watched(), DRAWS_A_SECOND),
            false => ProgressDrawTarget::hidden(),
        };
        let bar = ProgressBar::with_draw_target(None, target).with_finish(ProgressFinish::AndClear);
        let style = ProgressStyle::with_template("{elapsed:>3} {wide_msg}");
        bar.set_style(style.expect("the template is valid"));
        bar.set_message("starting");
        Self { bar, wanted, last_line: None, pace: Pace::default(), began: None }
    }

    pub fn plan(&mut self, total: u64) {
        let style = ProgressStyle::with_template("{elapsed:>3} [{bar:16}] {pos}/{len} {wide_msg}");
        self.bar.set_style(style.expect("the template is valid").progress_chars("=> "));
        self.bar.set_length(self.bar.position() + total);
        // A job that was started again has spent its time on a crash.
        self.began = None;
    }

    pub fn begin(&mut self, work: &str) {
        let now = Instant::now();
        self.pace.spent += self.began.replace(now).map_or(Duration::ZERO, |began| now - began);
        let done = self.bar.position();
        let total = self.bar.length().unwrap_or_default();
        self.pace.due = total.saturating_sub(done).try_into().unwrap_or(u32::MAX);
        let left = pace::words([&self.pace].into_iter());
        // A narrow terminal cuts off the end of the bar.
        self.bar.set_message(words([left.clone(), work.into()]));
        self.log(format_args!("[{}/{total}] {}", done + 1, words([work.into(), left])));
    }

    /// For work that has no plan to count by.
    pub fn announce(&mut self, work: &str) {
        self.bar.set_message(work.to_owned());
        self.log(work);
    }

    fn log(&mut self, line: impl Display) {
        let pause = pause_after(self.bar.elapsed());
        let is_due = self.last_line.is_none_or(|last| last.elapsed() >= pause);
        if self.wanted && self.bar.is_hidden() && is_due {
            say(line);
            self.last_line = Some(Instant::now());
        }
    }

    /// One piece of the work that was begun has ended.
    pub fn advance(&mut self) {
        self.pace.done += 1;
        self.bar.inc(1);
    }

    /// So many pieces were left out, which says nothing of the pace.
    pub fn skip(&self, count: usize) {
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

fn pause_after(elapsed: Duration) -> Duration {
    elapsed.mul_f64(SHARE_BETWEEN_LINES).max(BETWEEN_LINES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_leaves_under_a_hundred_lines() {
        let times = std::iter::successors(Some(Duration::ZERO), |&at| Some(at + pause_after(at)));
        let lines = times.take_while(|at| at.as_secs() < 24 * 3600).count();
        assert!((50..100).contains(&lines), "{lines}");
    }

    #[test]
    fn work_that_is_left_out_shortens_the_time_left_and_not_the_pace() {
        let mut progress = Progress::new(false);
        progress.plan(100);
        progress.begin("first");
        assert_eq!(progress.bar.message(), "first");
        progress.pace.spent = Duration::from_secs(60);
        progress.advance();
        progress.skip(89);
        progress.begin("second");
        assert_eq!(progress.bar.message(), "about 10 minutes left, second");
    }
}
