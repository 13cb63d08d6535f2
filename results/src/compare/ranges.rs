//! The best configuration for each range of sizes, where that is not the same throughout.

use super::estimate::Estimate;
use super::outcome::Verdict;
use super::ranking::Field;
use super::scores::{self, Score, Slice};
use super::tuning::SizeRange;

/// One size of one benchmark.
struct Size<'a> {
    slice: &'a Slice,
    finals: Vec<Score>,
    /// The configurations that may be the best here.
    contenders: Vec<usize>,
}

/// `choice` is the best overall. It gives way only at sizes where another is shown to beat it.
pub fn find(field: &Field, choice: usize) -> Vec<SizeRange> {
    let slices = &field.scores.slices;
    let finals = Vec::from_iter(slices.iter().map(|slice| field.finals(&slice.scores)));
    let rivals = (0..field.names.len()).filter(|&side| side != choice && field.may_win(side));
    let rivals = Vec::from_iter(rivals);
    let against_choice =
        |&rival: &usize| finals.iter().map(|at| [&at[choice], &at[rival]]).collect();
    let groups = Vec::from_iter(rivals.iter().map(against_choice));
    let estimates = scores::estimates(&groups, field.paired);
    let size = |(index, (slice, finals))| {
        let here = estimates.iter().skip(index).step_by(slices.len());
        let known = rivals.iter().zip(here).filter_map(|(&side, e)| Some((side, e.as_ref()?)));
        let contenders = contenders(&Vec::from_iter(known), choice, field.threshold);
        Size { slice, finals, contenders }
    };
    let sizes = Vec::from_iter(slices.iter().zip(finals).enumerate().map(size));
    if sizes.iter().all(|size| size.contenders.contains(&choice)) {
        return Vec::new();
    }
    let same_curve =
        |a: &Size, b: &Size| a.slice.benchmark == b.slice.benchmark && a.slice.unit == b.slice.unit;
    sizes.chunk_by(same_curve).flat_map(|sizes| ranges(field, sizes, choice)).collect()
}

/// `rivals` has each one's estimate against `choice`.
fn contenders(rivals: &[(usize, &Estimate)], choice: usize, threshold: f64) -> Vec<usize> {
    let winners = rivals.iter().filter(|(_, rival)| rival.verdict(threshold) == Verdict::Faster);
    let Some(top) = winners.clone().map(|(_, rival)| rival.mean()).reduce(f64::max) else {
        let level = rivals.iter().filter(|(_, rival)| rival.verdict(threshold) != Verdict::Slower);
        return level.map(|&(side, _)| side).chain([choice]).collect();
    };
    let reaches_top = |rival: &Estimate| rival.interval().is_some_and(|(_, high)| high >= top);
    winners.filter(|(_, rival)| reaches_top(rival)).map(|&(side, _)| side).collect()
}

/// As few ranges as will do, each with one configuration that is a contender throughout.
fn ranges(field: &Field, mut sizes: &[Size], choice: usize) -> Vec<SizeRange> {
    let mut found = Vec::new();
    while let Some(first) = sizes.first() {
        let reach = |side: &usize| sizes.iter().take_while(|s| s.contenders.contains(side)).count();
        let length = first.contenders.iter().map(reach).max().expect("a size has a contender");
        let (range, rest) = sizes.split_at(length);
        let level = |side: usize| {
            let total: Option<f64> = range.iter().map(|size| size.finals[side].mean()).sum();
            total.map(|total| total / length as f64)
        };
        let merit = |&side: &usize| (side == choice, level(side));
        let lasting = first.contenders.iter().filter(|side| reach(side) == length);
        let best = lasting.copied().reduce(|a, b| if merit(&b) > merit(&a) { b } else { a });
        let best = best.expect("one of them reaches that far");
        found.push(SizeRange {
            benchmark: first.slice.benchmark.clone(),
            unit: first.slice.unit,
            min_size: first.slice.size_bytes,
            max_size: range[length - 1].slice.size_bytes,
            configuration: field.names[best].into(),
            speedup: level(best).zip(level(0)).map(|(own, baseline)| (own - baseline).exp()),
        });
        sizes = rest;
    }
    found
}
