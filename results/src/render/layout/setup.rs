//! What ran where, over which path, and what that path means.

use std::collections::BTreeMap;

use super::devices;
use crate::host_setup::{Device, HostSetup};
use crate::render::page::Block;
use crate::text;
use crate::{Path, Pe, Point, Report, Run, Status, group_by};

/// More PEs than this are summed up.
const LISTED_PES: usize = 4;
const LISTED_KINDS: usize = 6;

pub fn title(run: &Run) -> Block {
    let tool = if run.tool.is_empty() { "linkgauge" } else { &run.tool };
    let tool = format!("{tool} {}", run.version);
    Block::Title(match run.label.as_str() {
        "" => tool.trim_end().into(),
        label => format!("{}: {label}", tool.trim_end()),
    })
}

pub fn facts(report: &Report) -> Vec<(String, String)> {
    let run = &report.run;
    let mut facts = vec![("command".to_string(), run.arguments.join(" "))];
    let mut fact = |name: &str, value: String| facts.push((name.into(), value));
    fact("started", run.started.map(text::date).unwrap_or_default());
    if run.pes.len() <= LISTED_PES {
        run.pes.iter().for_each(|one| fact(&format!("PE {}", one.rank), pe(one)));
    } else {
        fact("PEs", many_pes(&run.pes));
    }
    differences(&run.pes).into_iter().for_each(|line| fact("unlike PE 0", line));
    systems(run).into_iter().for_each(|line| fact("system", line));
    hardware(run).into_iter().for_each(|line| fact("hardware", line));
    if let Some(job) = &run.slurm {
        fact("Slurm", format!("job {} on {}", job.id, job.nodes));
    }
    let tried = || report.points.iter().filter(|point| point.status != Status::Waived);
    let transports = group_by(tried(), |&point| &point.transport);
    fact("transport", text::words(transports.into_iter().map(|(name, _)| name.clone())));
    run.params.iter().for_each(|(name, value)| fact("param", format!("{name}={value}")));
    run.choices.iter().for_each(|choice| fact("chosen", choice.clone()));
    let libraries =
        run.libraries.iter().map(|library| match library.version.contains(&library.name) {
            true => library.version.clone(),
            false => format!("{} {}", library.name, library.version),
        });
    fact("libraries", libraries.collect::<Vec<_>>().join("; "));
    // A point that failed before its path was probed says nothing of the path.
    let probed = tried().filter(|point| point.status == Status::Ok || point.path != Path::Unknown);
    let paths = group_by(probed, |point| (point.path, point.key.origin == point.key.target));
    for ((kind, within_pe), points) in &paths {
        fact("path", path(*kind, *within_pe, points, paths.len() > 1));
    }
    devices::lines(&report.points).into_iter().for_each(|line| fact("devices", line));
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

pub fn pe(pe: &Pe) -> String {
    let cpus = (!pe.cpus.is_empty()).then(|| format!("CPUs {}", pe.cpus));
    let gpu = pe.gpu.as_ref().map(|gpu| {
        let bus = if gpu.pci_bus_id.is_empty() {
            String::new()
        } else {
            format!(" at {}", gpu.pci_bus_id)
        };
        format!("GPU {} ({}{bus})", gpu.ordinal, gpu.name)
    });
    text::words([pe.host.clone()].into_iter().chain(cpus).chain(gpu))
}

/// A line for each way in which PEs' variables differ from rank 0's.
fn differences(pes: &[Pe]) -> Vec<String> {
    let ways = group_by(pes.iter().filter(|pe| !pe.environment.is_empty()), |&pe| &pe.environment);
    let line = |(variables, pes): &(&BTreeMap<String, Option<String>>, Vec<&Pe>)| {
        let variables = variables.iter().map(|(name, value)| match value {
            Some(value) => format!("{name}={value}"),
            None => format!("no {name}"),
        });
        let ranks = text::some_of(pes.iter().map(|pe| pe.rank.to_string()), LISTED_PES);
        format!("PE {ranks}: {}", variables.collect::<Vec<_>>().join("; "))
    };
    text::some_lines(ways.iter().map(line), LISTED_PES, "--format html")
}

/// A line for each CPU and kernel.
fn systems(run: &Run) -> Vec<String> {
    let systems = group_by(&run.host_setups, |setup| setup.system());
    let line = |(system, setups): (String, Vec<&HostSetup>)| system + &on_hosts(run, &setups);
    text::some_lines(systems.into_iter().map(line), LISTED_KINDS, "--format html")
}

/// A line for the devices in use that are alike.
fn hardware(run: &Run) -> Vec<String> {
    let lines = run.host_setups.iter().flat_map(|setup| {
        let alike = group_by(setup.devices_in_use(), Device::to_string);
        alike.into_iter().map(move |(facts, devices)| {
            let names = text::some_of(devices.iter().map(|device| &device.name), LISTED_PES);
            (format!("{names}: {facts}"), setup)
        })
    });
    let line = |(line, holders): (String, Vec<(String, &HostSetup)>)| {
        line + &on_hosts(run, &Vec::from_iter(holders.iter().map(|(_, setup)| *setup)))
    };
    let lines = group_by(lines, |(line, _)| line.clone());
    text::some_lines(lines.into_iter().map(line), LISTED_KINDS, "--format html")
}

/// Nothing if it is all of them.
fn on_hosts(run: &Run, setups: &[&HostSetup]) -> String {
    if setups.len() == run.host_setups.len() {
        return String::new();
    }
    format!(" (on {})", text::some_of(setups.iter().flat_map(|setup| &setup.hosts), LISTED_PES))
}

fn many_pes(pes: &[Pe]) -> String {
    let hosts = group_by(pes, |&pe| &pe.host);
    let names = text::some_of(hosts.iter().map(|(host, _)| host), 4);
    let gpus = group_by(pes.iter().filter_map(|pe| pe.gpu.as_ref()), |&gpu| &gpu.uuid);
    let models = group_by(gpus.iter().map(|(_, users)| &users[0].name), |&name| name);
    let gpus: String =
        models.iter().map(|(name, all)| format!("; {} x {name}", all.len())).collect();
    format!("{} on {} ({names}){gpus}", pes.len(), text::count(hosts.len(), "host"))
}

fn path(kind: Path, within_pe: bool, points: &[&Point], one_of_several: bool) -> String {
    let meaning = match kind {
        Path::SharedMemory => "One host's caches and memory are measured, not a network.",
        Path::Network => "The data went through a network stack.",
        Path::SameGpu if within_pe => "The GPU's own L2 and memory are measured.",
        Path::SameGpu => "The PEs are on one GPU, so that GPU is measured, not a link.",
        Path::GpuPeer => "The link between two GPUs is measured.",
        Path::HostGpu => "The link between the CPU and a GPU is measured.",
        Path::Unknown => "Nothing showed what the data travelled over.",
    };
    let details =
        group_by(points, |&point| &point.path_detail).into_iter().map(|(detail, _)| detail);
    let mut line = kind.to_string();
    let details = text::some_of(details.filter(|detail| !detail.is_empty()), 3);
    if !details.is_empty() {
        line += &format!(" ({details})");
    }
    if one_of_several {
        let benchmarks = group_by(points, |&point| &point.key.benchmark);
        line += &format!(" in {}", text::some_of(benchmarks.iter().map(|(name, _)| name), 10));
    }
    format!("{line}. {meaning}")
}
