//! Checks from the job's result: of each transport, and of hosts that differ.

use results::analysis::odd_hosts;
use results::protocol::Inventory;
use results::text::{count, some_of};
use results::{Point, Report, Status, group_by};

use super::check::Check;
use super::check::Section::{System, Trial};

pub fn no_job(why: &str) -> Check {
    let remedy = "see MPI's messages, and check that its launcher can start `hostname` twice";
    Trial.problem("job", why, Some(remedy))
}

/// The job's first points are those of `auto`.
pub fn checks(report: &Report, hosts: &[Inventory]) -> Vec<Check> {
    let tried = group_by(&report.points, |&point| &point.transport);
    let mut checks = Vec::new();
    for (place, (name, points)) in tried.iter().enumerate() {
        checks.push(transport(name, points, place == 0, hosts));
    }
    let why_chosen = report.run.choices.first().filter(|_| !report.points.is_empty());
    checks.extend(why_chosen.map(|choice| Trial.note("auto", choice, None)));
    checks.extend(report.warnings.iter().map(|text| Trial.note("warning", text, None)));
    let odd = odd_hosts(&report.run).into_iter();
    checks.extend(odd.map(|finding| System.note("odd host", finding.text, None)));
    let fault = |error: &String| match report.run.pes.is_empty() {
        true => no_job(error),
        false => Trial.problem("job", error, Some("try each transport with `run --transport`")),
    };
    checks.extend(report.errors.iter().map(fault));

    let all = hosts[0].catalogue.transports.iter().map(|spec| &spec.name);
    let untried = some_of(all.filter(|name| !tried.iter().any(|(tried, _)| tried == name)), 16);
    if report.run.pes.len() == 1 {
        let remedy = "start two, or run doctor without mpirun or srun";
        checks.push(Trial.unchecked("transports", "this job has one rank", Some(remedy)));
    } else if !untried.is_empty() {
        checks.push(Trial.unchecked(
            "transports",
            format!("the job did not get to {untried}"),
            None,
        ));
    }
    checks
}

fn transport(name: &str, points: &[&Point], is_auto: bool, hosts: &[Inventory]) -> Check {
    let reason = |status| {
        let point = points.iter().find(|point| point.status == status)?;
        Some(point.reason.as_deref().unwrap_or_default())
    };
    let lacks_it = |host: &Inventory| {
        host.transports.iter().any(|(other, why_not)| other == name && why_not.is_some())
    };
    match (reason(Status::Failed), reason(Status::Waived)) {
        (Some(why), _) => Trial.problem(name, why, None),
        (None, Some(why)) if is_auto => Trial.problem(name, why, None),
        (None, Some(why)) if hosts.iter().all(lacks_it) => Trial.absent(name, why),
        (None, Some(why)) => Trial.note(name, format!("it cannot carry this job: {why}"), None),
        (None, None) => {
            let paths =
                group_by(points, |point| point.path).into_iter().map(
                    |(path, points)| match &*points[0].path_detail {
                        "" => path.to_string(),
                        detail => format!("{path} ({detail})"),
                    },
                );
            let work = &points[0].key.benchmark;
            let pairs = count(points.len(), "pair");
            Trial.ok(name, format!("verified {work} on {pairs} over {}", some_of(paths, 4)))
        }
    }
}
