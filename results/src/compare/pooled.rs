//! One configuration's launches as one result.

use super::grid::Grid;
use super::launches::{Side, is_broken};
use super::names::launches;
use super::outcome::{Configuration, GapKind};
use crate::text::count;
use crate::{Point, Record, Report};

/// Each point has its geometric mean over the launches. One that failed in any of them has failed.
pub fn pooled(reports: Vec<Report>) -> Report {
    let sides = [Side { name: String::new(), launches: reports }];
    let reports = &sides[0].launches;
    let grid = Grid::new(&sides);
    let Configuration { run, points, .. } = grid.configuration(0);
    let points = points.into_iter().map(|point| Point { samples: Vec::new(), ..point }).collect();
    let mut whole = Report { complete: true, run, points, ..Report::default() };
    let all = launches(reports.len());
    whole.notes.push(format!(
        "Each value is the geometric mean over {all}, and its interval is that of the mean."
    ));
    let mut partial = 0;
    for gap in grid.gaps(0) {
        let reason = gap.reason.unwrap_or_default();
        let same = |point: &Point| point.key == gap.key && point.unit == gap.unit;
        let bare = Point { key: gap.key.clone(), unit: gap.unit, ..Point::default() };
        match gap.status {
            GapKind::Failed => {
                let failed = bare.failed(format!("in {} of {all}: {reason}", gap.launches));
                match whole.points.iter().position(same) {
                    Some(index) => whole.points[index] = failed,
                    None => whole.points.push(failed),
                }
            }
            GapKind::Waived if gap.launches == gap.of_launches => {
                whole.points.push(bare.waived(reason));
            }
            GapKind::Waived | GapKind::Missing => partial += 1,
        }
    }
    if partial > 0 {
        whole.warnings.push(format!("Some launches lack {}.", count(partial, "point")));
    }
    let broken = reports.iter().filter(|report| is_broken(report)).count();
    if broken > 0 {
        whole.errors.push(format!("{broken} of {all} failed or were cut short"));
    }
    for report in reports {
        let of_points = report.points.iter().flat_map(|point| &point.warnings);
        let warnings = report.warnings.iter().chain(of_points);
        warnings.cloned().for_each(|text| whole.apply(Record::Warning { text }));
        report.notes.iter().cloned().for_each(|text| whole.apply(Record::Note { text }));
        report.errors.iter().cloned().for_each(|text| whole.apply(Record::Error { text }));
    }
    whole
}
