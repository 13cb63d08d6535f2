//! What a benchmark prints: figures from several launches, held against others and a target.

use std::ops::RangeInclusive;
use std::process::ExitCode;

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// What follows `--` in `cargo bench`.
pub fn bench_argument() -> Option<String> {
    std::env::args().skip(1).find(|argument| argument != "--bench")
}

#[derive(Default)]
pub struct Ratios(Vec<Row>);

struct Row {
    name: String,
    target: RangeInclusive<f64>,
    ours: Vec<f64>,
    theirs: Vec<f64>,
}

impl Ratios {
    /// Adds one launch to the row `name`.
    pub fn add(&mut self, name: &str, ours: f64, theirs: f64, target: RangeInclusive<f64>) {
        let index = self.0.iter().position(|row| row.name == name).unwrap_or_else(|| {
            self.0.push(Row { name: name.into(), target, ours: Vec::new(), theirs: Vec::new() });
            self.0.len() - 1
        });
        self.0[index].ours.push(ours);
        self.0[index].theirs.push(theirs);
    }

    /// Prints the ratio of each row's medians. It is a failure if one misses its target.
    pub fn finish(self) -> ExitCode {
        let mut outcome = ExitCode::SUCCESS;
        for Row { name, target, ours, theirs } in self.0 {
            let ours = median(ours);
            let theirs = median(theirs);
            let ratio = ours / theirs;
            let met = target.contains(&ratio);
            let verdict = if met { "ok".into() } else { format!("MISSED {target:?}") };
            println!("{name:64}{ours:10.4} /{theirs:10.4} = {ratio:5.3} {verdict}");
            if !met {
                outcome = ExitCode::FAILURE;
            }
        }
        outcome
    }
}
