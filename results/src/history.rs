//! Results over time: each point's levels, the launches at which they changed, and what else did.

mod archive;
mod causes;
mod gate;
mod outcome;
mod scan;
mod segments;
mod sentences;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use self::archive::Archive;
use self::archive::{Readings, Record};
pub use self::outcome::{Change, Event, History, Launch, Level, Series};
use self::segments::Track;
use crate::stats;

impl Archive {
    /// A change of `threshold` or less is passed over.
    pub fn history(self, threshold: f64) -> History {
        let (record, warnings) = self.into_record();
        let tracks = Vec::from_iter(record.points.iter().map(track));
        let segments = segments::find(&tracks, record.launches.len(), threshold.ln_1p());
        let mut history = History {
            threshold,
            warnings,
            host_names: record.host_names.clone(),
            launches: record.launches.iter().map(|launch| launch.outline.clone()).collect(),
            ..History::default()
        };
        for ((point, track), segments) in record.points.iter().zip(&tracks).zip(&segments) {
            let series = series(&record, point, track, segments);
            for (spans, levels) in segments.windows(2).zip(series.levels.windows(2)) {
                let launches = [0, 1].map(|side| &track.launches[spans[side].clone()]);
                let first = &history.launches[launches[1][0]];
                history.changes.push(Change {
                    key: point.key.clone(),
                    unit: point.unit,
                    started: first.started,
                    file: first.file.clone(),
                    speedup: point.unit.speed(levels[1].value) / point.unit.speed(levels[0].value),
                    before: levels[0].value,
                    after: levels[1].value,
                    is_latest: spans[1].end == track.launches.len(),
                    differences: causes::find(&record, point, launches),
                });
            }
            history.series.push(series);
        }
        history.changes.sort_by(|a, b| a.started.total_cmp(&b.started));
        history.objections = gate::objections(&record, &history);
        history.doubts = gate::doubts(&record, &tracks, &segments, threshold);
        history.summary = sentences::summary(&history);
        history
    }
}

fn track(point: &Readings) -> Track {
    let speed = |value| point.unit.speed(value).ln();
    let known = point.readings.iter().filter_map(|one| Some((one.launch, speed(one.value?))));
    let (launches, logs) = known.unzip();
    Track { launches, logs }
}

fn series(record: &Record, point: &Readings, track: &Track, segments: &[Range<usize>]) -> Series {
    let mut values = vec![None; record.launches.len()];
    point.readings.iter().for_each(|reading| values[reading.launch] = reading.value);
    let level = |span: &Range<usize>| {
        let launches = &track.launches[span.clone()];
        let own = Vec::from_iter(launches.iter().filter_map(|&launch| values[launch]));
        Level {
            started: record.launches[launches[0]].outline.started,
            first_launch: launches[0],
            last_launch: launches[launches.len() - 1],
            launches: launches.len(),
            value: stats::median(&stats::sorted(&own)).expect("a level has launches"),
        }
    };
    let levels = segments.iter().map(level).collect();
    Series { key: point.key.clone(), unit: point.unit, levels, values }
}
