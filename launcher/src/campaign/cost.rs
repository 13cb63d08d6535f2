//! How long a matrix would take, so that one which would never finish is refused.

use std::time::Duration;

use bench_defs::catalogue::BUDGET;
use indicatif::HumanDuration;
use results::compare::screening::LEAST_ROUNDS;

use crate::job::Launch;

pub const MAX_CONFIGURATIONS: usize = 256;
pub const DEFAULT_MAX_HOURS: f64 = 24.0;
/// About what starting and ending a job takes.
const START_SECONDS: f64 = 1.0;

/// `commands` make one launch of the first of `configurations`.
pub fn admit(
    configurations: f64,
    launches: usize,
    screens: bool,
    commands: &[Launch],
    max_hours: f64,
) -> Result<(), String> {
    let each = launches + if screens { LEAST_ROUNDS + 1 } else { 0 };
    let seconds = configurations * each as f64 * commands.iter().map(seconds).sum::<f64>();
    let remedy = if configurations > MAX_CONFIGURATIONS as f64 {
        format!(
            "The limit is {MAX_CONFIGURATIONS} configurations: tune fewer variables or values at once"
        )
    } else if seconds > max_hours * 3600.0 {
        format!("The limit is {max_hours} hours: measure less (--sizes, -a), or raise max_hours")
    } else {
        return Ok(());
    };
    let time = HumanDuration(Duration::from_secs(seconds as u64));
    Err(format!(
        "has a matrix of {configurations} configurations, which would take about {time} if none \
         plainly loses. {remedy}"
    ))
}

/// If every point uses its whole budget. A worker that could not be asked counts for one point.
fn seconds(command: &Launch) -> f64 {
    let request = &command.request;
    let pes = command.layout().pes;
    let points = command.catalogue().map_or(1, |catalogue| {
        request.specs(catalogue).map(|spec| request.fewest_points(spec, pes)).sum()
    });
    START_SECONDS + points as f64 * request.budget.unwrap_or(BUDGET).as_secs_f64()
}
