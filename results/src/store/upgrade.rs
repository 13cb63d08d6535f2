//! Fills in what results of the first release leave unsaid.

use bench_defs::request::Cache;

use crate::{Path, Report, Status};

/// The first release tells a failed check from a crash only by the reason. Each of its checks uses
/// one of these.
const WORDS_OF_CHECKS: [&str; 2] = ["expected 0x", "is off by"];

/// Later results record their benchmarks' summaries, and are left exactly as they were stored.
pub(super) fn upgraded(mut report: Report) -> Report {
    if report.run.tool != "linkgauge" || !report.run.summaries.is_empty() {
        return report;
    }
    for point in &mut report.points {
        let reason = point.reason.as_deref().unwrap_or_default();
        point.wrong_data |= point.status == Status::Failed
            && WORDS_OF_CHECKS.iter().any(|words| reason.contains(words));
        if point.status == Status::Ok && point.path == Path::SharedMemory {
            point.settings.cache.get_or_insert(Cache::Origin);
        }
    }
    report
}
