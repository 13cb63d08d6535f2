//! What differs between the set-ups, and what was meant to differ and does not.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::grid::Grid;
use super::{Difference, Side};
use crate::render::text::some_of;
use crate::{Path, Point, Run};

/// The variables by which users choose a path.
const PATH_VARIABLES: [&str; 17] = [
    "FI_PROVIDER",
    "I_MPI_FABRICS",
    "MPIR_CVAR_CH4_NETMOD",
    "MPIR_CVAR_NOLOCAL",
    "NVSHMEM_DISABLE_P2P",
    "NVSHMEM_HCA_LIST",
    "NVSHMEM_IB_ENABLE_IBGDA",
    "NVSHMEM_REMOTE_TRANSPORT",
    "OMPI_MCA_btl",
    "OMPI_MCA_btl_openib_if_include",
    "OMPI_MCA_btl_tcp_if_exclude",
    "OMPI_MCA_btl_tcp_if_include",
    "OMPI_MCA_mtl",
    "OMPI_MCA_osc",
    "OMPI_MCA_pml",
    "UCX_NET_DEVICES",
    "UCX_TLS",
];

/// Flags that say where a result goes, and not how it is measured.
const REPORTING_FLAGS: [&str; 5] = ["--output", "--force", "--label", "--format", "--all-rows"];

type Facts = IndexMap<String, String>;

/// Gives the differences, and warnings about them.
pub fn find(sides: &[Side], grid: &Grid) -> (Vec<Difference>, Vec<String>) {
    let measured = |side: usize, point: usize| grid.measured(side, point).next().is_some();
    let shared = |point: &usize| (0..sides.len()).all(|side| measured(side, *point));
    // Settings follow the size, so points that one side lacks would make them look different.
    let mut points: Vec<usize> = (0..grid.keys.len()).filter(shared).collect();
    if points.is_empty() {
        points.extend(0..grid.keys.len());
    }
    let (mut warnings, mut passing) = (Vec::new(), BTreeSet::new());
    let mut facts = Vec::new();
    for ((index, side), flags) in sides.iter().enumerate().zip(own_flags(sides)) {
        let records = Vec::from_iter(points.iter().flat_map(|&point| grid.measured(index, point)));
        let mut known = point_facts(&records, grid);
        let (steady, unsteady) = launch_facts(side);
        let matters =
            |name: &&String| *name == "tool" || name.ends_with(" library") || steers_path(name);
        if unsteady.iter().any(|name| matters(&name)) {
            let names = some_of(unsteady.iter().filter(matters), 5);
            warnings.push(format!("The launches of {} differ in {names}.", side.name));
        }
        passing.extend(unsteady.iter().filter(|name| !matters(name)).cloned());
        known.extend(present([("arguments", flags)]).into_iter().filter(|_| !steady.is_empty()));
        known.extend(steady);
        facts.push(known);
    }
    for candidate in 1..sides.len() {
        warnings.extend(idle_settings(sides, grid, &facts, candidate));
    }
    let names: IndexSet<&String> = facts.iter().flat_map(Facts::keys).collect();
    // A side that never got going has no set-up to differ in.
    let known = |side: &usize| !facts[*side].is_empty();
    let difference = |what: &String| {
        let values: BTreeSet<_> =
            (0..sides.len()).filter(known).map(|s| facts[s].get(what)).collect();
        let value = |facts: &Facts| facts.get(what).map_or("-", |value| value).into();
        (values.len() > 1 && !passing.contains(what))
            .then(|| Difference { what: what.clone(), values: facts.iter().map(value).collect() })
    };
    (names.into_iter().filter_map(difference).collect(), warnings)
}

fn steers_path(name: &str) -> bool {
    PATH_VARIABLES.contains(&name)
}

fn idle_settings(sides: &[Side], grid: &Grid, facts: &[Facts], candidate: usize) -> Option<String> {
    let differs = |name: &&&str| facts[0].get(**name) != facts[candidate].get(**name);
    let asked: Vec<_> = PATH_VARIABLES.iter().filter(differs).collect();
    let first = |side: usize, point: usize| grid.measured(side, point).next();
    let both = |point: usize| first(0, point).zip(first(candidate, point));
    let mut remote =
        (0..grid.keys.len()).filter_map(both).filter(|(a, _)| a.key.origin != a.key.target);
    let same = |(a, b): &(&Point, &Point)| same_path(a, b);
    let example = remote.next().filter(same)?;
    (!asked.is_empty() && remote.all(|pair| same(&pair))).then(|| {
        format!(
            "{} and {} differ in {}, yet both used the same path, {}: the setting may have had no \
             effect.",
            sides[0].name,
            sides[candidate].name,
            some_of(asked, 5),
            path(example.0)
        )
    })
}

/// One detail may add a clause of evidence, such as `no packets sent`, to what the other says.
fn same_path(a: &Point, b: &Point) -> bool {
    let [first, second] = [a, b].map(|point| BTreeSet::from_iter(point.path_detail.split("; ")));
    let alike = first.is_subset(&second) || second.is_subset(&first);
    a.path == b.path && a.path != Path::Unknown && alike
}

fn path(point: &Point) -> String {
    match &*point.path_detail {
        "" => point.path.to_string(),
        detail => format!("{} ({detail})", point.path),
    }
}

fn point_facts(points: &[&Point], grid: &Grid) -> Facts {
    let words = |word: &dyn Fn(&Point) -> Option<String>| {
        some_of(BTreeSet::from_iter(points.iter().filter_map(|point| word(point))), 4)
    };
    let range = |number: fn(&Point) -> Option<u64>| {
        let numbers = || points.iter().filter_map(|point| number(point));
        match numbers().min().zip(numbers().max()) {
            Some((least, most)) if least < most => format!("{least} to {most}"),
            range => range.map(|(only, _)| only.to_string()).unwrap_or_default(),
        }
    };
    let ignored =
        |p: &Point| p.key.memory.clone().filter(|_| grid.any_memory.contains(&*p.key.benchmark));
    present([
        ("transport", words(&|point| Some(point.transport.clone()))),
        ("path", words(&|point| Some(path(point)))),
        ("memory (ignored in matching)", words(&ignored)),
        ("window", range(|point| point.settings.window)),
        ("CTAs", range(|point| point.settings.ctas.map(u64::from))),
        ("threads per CTA", range(|point| point.settings.threads_per_cta.map(u64::from))),
        ("round barrier", words(&|point| point.settings.round_barrier.then(|| "yes".into()))),
    ])
}

/// The set-up of a side's first launch, and the names of what changes in its later ones.
fn launch_facts(side: &Side) -> (Facts, BTreeSet<String>) {
    let described = side.launches.iter().filter(|launch| !launch.points.is_empty());
    let whole = described.clone().filter(|launch| launch.complete);
    let first = whole.clone().chain(described).next();
    let first = first.map(|launch| run_facts(&launch.run)).unwrap_or_default();
    let mut unsteady = BTreeSet::new();
    for other in whole.map(|launch| run_facts(&launch.run)) {
        let names = first.keys().chain(other.keys());
        unsteady.extend(names.filter(|name| first.get(*name) != other.get(*name)).cloned());
    }
    (first, unsteady)
}

fn run_facts(run: &Run) -> Facts {
    let hosts: IndexSet<_> = run.pes.iter().map(|pe| &pe.host).collect();
    let gpus: IndexSet<_> = run.pes.iter().filter_map(|pe| Some(&pe.gpu.as_ref()?.name)).collect();
    let cpus = run.pes.iter().map(|pe| &pe.cpus).filter(|cpus| !cpus.is_empty());
    let mut facts = present([
        ("tool", format!("{} {}", run.tool, run.version).trim().into()),
        ("choices", run.choices.join("; ")),
        ("PEs", if run.pes.is_empty() { String::new() } else { run.pes.len().to_string() }),
        ("hosts", some_of(hosts, 8)),
        ("CPUs of each PE", some_of(cpus.map(|cpus| format!("[{cpus}]")), 8)),
        ("GPUs", some_of(gpus, 8)),
    ]);
    for library in &run.libraries {
        let value = format!("{} {}", library.version, library.path);
        facts.insert(format!("{} library", library.name), value.trim().into());
    }
    facts.extend(run.environment.clone());
    facts
}

/// For each side, the flags with their values that not every side has.
fn own_flags(sides: &[Side]) -> Vec<String> {
    let flags = |side: &Side| -> IndexSet<String> {
        let words = side.launches.iter().map(|l| &l.run.arguments).find(|words| !words.is_empty());
        let words = words.map_or(&[][..], Vec::as_slice);
        let groups = words.chunk_by(|_, next| !next.starts_with('-') && next != "run");
        let name = |flag: &[String]| flag[0].split('=').next().unwrap_or_default().to_owned();
        let measuring = groups.filter(|flag| !REPORTING_FLAGS.contains(&&*name(flag)));
        measuring.map(|flag| flag.join(" ")).collect()
    };
    let all: Vec<_> = sides.iter().map(flags).collect();
    let shared = |flag: &String| all.iter().all(|other| other.is_empty() || other.contains(flag));
    let own = |flags: &IndexSet<String>| {
        Vec::from_iter(flags.iter().filter(|flag| !shared(flag)).map(String::as_str)).join(" ")
    };
    all.iter().map(own).collect()
}

fn present<const N: usize>(facts: [(&str, String); N]) -> Facts {
    let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
    known.map(|(name, value)| (name.into(), value)).collect()
}
