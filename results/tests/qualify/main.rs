//! The planner and the judge of `qualify`, on simulated clusters.

mod accuracy;
mod false_passes;
mod faults;
mod mixtures;
mod output;
mod scale;
mod simulated;

use linkgauge_results::qualification::Qualification;

/// Each finding as its kind and the numbers of its hosts, or after `?` of its suspects.
fn titles(judged: &Qualification) -> Vec<String> {
    let number = |name: &String| name[1..].parse::<u32>().unwrap();
    let title = |finding: &linkgauge_results::Finding| {
        let hosts = finding.hosts.iter().map(|name| format!(" {}", number(name)));
        let suspects = finding.suspects.iter().map(|name| format!(" ?{}", number(name)));
        finding.kind.to_string() + &String::from_iter(hosts.chain(suspects))
    };
    judged.findings.iter().map(title).collect()
}
