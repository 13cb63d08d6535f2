//! What is recorded of one launch's set-up, as named facts that can be set side by side.

use std::collections::{BTreeMap, BTreeSet};

use bench_defs::request::Cache;
use indexmap::{IndexMap, IndexSet};

use crate::axes::Axis;
use crate::{Key, Path, Pe, Point, Run, group_by, text};

/// Flags that say where a result goes, and not how it is measured.
const REPORTING_FLAGS: [&str; 6] =
    ["--output", "--force", "--label", "--format", "--all-rows", "--launches"];

/// Begins the name of each fact about the hosts' own set-ups.
const HOST: &str = "host ";

/// Each fact is a whole list: only what is shown of it is ever cut short.
pub type Facts = IndexMap<String, Vec<String>>;

pub fn path(point: &Point) -> String {
    match &*point.path_detail {
        "" => point.path.to_string(),
        detail => format!("{} ({detail})", point.path),
    }
}

/// Other tools and older results do not record it. `None` where the path rules out a shared cache.
pub fn cache(point: &Point) -> Option<Cache> {
    let may_share = matches!(point.path, Path::SharedMemory | Path::Unknown);
    point.settings.cache.or(may_share.then_some(Cache::Origin))
}

/// How the points were measured, and their places on the axes that are `ignored` in matching them.
pub fn of_points(points: &[&Point], ignored: &BTreeSet<(&str, Axis)>) -> Facts {
    let words = |word: &dyn Fn(&Point) -> Option<String>| {
        Vec::from_iter(BTreeSet::from_iter(points.iter().filter_map(|point| word(point))))
    };
    let range = |number: fn(&Point) -> Option<u64>| {
        vec![text::range(points.iter().filter_map(|point| number(point)), |n| n.to_string())]
    };
    let mut facts = present([
        ("transport", words(&|point| Some(point.transport.clone()))),
        ("path", words(&|point| Some(path(point)))),
        ("cache", words(&|point| cache(point).map(|cache| <&str>::from(cache).into()))),
        ("window", range(|point| point.settings.window)),
        ("CTAs", range(|point| point.settings.ctas.map(u64::from))),
        ("threads per CTA", range(|point| point.settings.threads_per_cta.map(u64::from))),
        ("round barrier", words(&|point| point.settings.round_barrier.then(|| "yes".into()))),
    ]);
    for &(benchmark, axis) in ignored {
        let value =
            |key: &Key| Some(axis.value(key).filter(|_| key.benchmark == benchmark)?.to_string());
        let values = facts.entry(format!("{} (ignored in matching)", axis.name())).or_default();
        values.extend(words(&|point| value(&point.key)));
        values.dedup();
    }
    facts
}

pub fn of_run(run: &Run) -> Facts {
    // The hosts stay in the launch's own order. The rest follows the ranks by which pairs match.
    let hosts = IndexSet::<_>::from_iter(run.pes.iter().map(|pe| pe.host.clone()));
    let mut pes = Vec::from_iter(&run.pes);
    pes.sort_by_key(|pe| pe.rank);
    let gpus = IndexSet::<_>::from_iter(pes.iter().filter_map(|pe| Some(pe.gpu.clone()?.name)));
    let cpus = pes.iter().map(|pe| &pe.cpus).filter(|cpus| !cpus.is_empty());
    let mut facts = present([
        ("tool", vec![format!("{} {}", run.tool, run.version).trim().into()]),
        ("choices", vec![run.choices.join("; ")]),
        ("PEs", Vec::from_iter((!pes.is_empty()).then(|| pes.len().to_string()))),
        ("hosts", hosts.into_iter().collect()),
        ("CPUs of each PE", cpus.map(|cpus| format!("[{cpus}]")).collect()),
        ("GPUs", gpus.into_iter().collect()),
    ]);
    facts.extend(of_hosts(run));
    for library in &run.libraries {
        let value = format!("{} {}", library.version, library.path);
        facts.entry(format!("{} library", library.name)).or_default().push(value.trim().into());
    }
    let params = run.params.iter();
    facts.extend(params.map(|(name, value)| (format!("--param {name}"), vec![value.clone()])));
    facts.extend(run.environment.iter().map(|(name, value)| (name.clone(), vec![value.clone()])));
    for name in BTreeSet::from_iter(pes.iter().flat_map(|pe| pe.environment.keys())) {
        facts.insert(name.clone(), uneven_variable(name, run, &pes));
    }
    facts
}

/// Whether a launch that lacks this fact has only not recorded it, or has no use for it.
pub fn may_be_lacking(name: &str) -> bool {
    name == "cache" || name.starts_with(HOST)
}

/// Devices are taken by kind, since two systems name theirs differently.
fn of_hosts(run: &Run) -> Facts {
    // By fact and value, the devices that have it.
    let mut found: IndexMap<String, BTreeMap<String, BTreeSet<String>>> = IndexMap::new();
    for setup in &run.host_setups {
        for (what, value) in setup.facts() {
            found.entry(what.into()).or_default().entry(value).or_default();
        }
        let devices = setup.devices_in_use();
        let kinds = group_by(&devices, |device| device.kind);
        let counts = kinds.iter().map(|(kind, all)| format!("{} x {kind}", all.len()));
        let counts = Some(Vec::from_iter(counts).join(" + ")).filter(|counts| !counts.is_empty());
        let counts = counts.unwrap_or("none".into());
        found.entry("devices".into()).or_default().entry(counts).or_default();
        for device in &devices {
            for (what, value) in &device.facts {
                let values = found.entry(format!("{} {what}", device.kind)).or_default();
                values.entry(value.clone()).or_default().insert(device.name.clone());
            }
        }
    }
    let fact = |(what, values): (String, BTreeMap<String, BTreeSet<String>>)| {
        let is_uniform = values.len() == 1;
        let item = |(value, devices): (String, BTreeSet<String>)| {
            if is_uniform || devices.is_empty() {
                return value;
            }
            format!("{value} ({})", Vec::from_iter(devices).join(" "))
        };
        (format!("{HOST}{what}"), values.into_iter().map(item).collect())
    };
    found.into_iter().map(fact).collect()
}

/// The first PE's value, then that of each PE that has another.
fn uneven_variable(name: &str, run: &Run, pes: &[&Pe]) -> Vec<String> {
    let value = |pe: &Pe| run.variable(pe, name).cloned().unwrap_or("unset".into());
    let first = value(pes[0]);
    let others = pes.iter().filter(|pe| value(pe) != first);
    let others = others.map(|pe| format!("{} on PE {} ({})", value(pe), pe.rank, pe.host));
    [first.clone()].into_iter().chain(others).collect()
}

/// The flags that bear on measuring, each with its values.
pub fn flags(run: &Run) -> IndexSet<String> {
    let groups = run.arguments.chunk_by(|_, next| !next.starts_with('-') && next != "run");
    let name = |flag: &[String]| flag[0].split('=').next().unwrap_or_default().to_owned();
    let measuring = groups.filter(|flag| !REPORTING_FLAGS.contains(&&*name(flag)));
    measuring.map(|flag| flag.join(" ")).collect()
}

pub fn present<const N: usize>(facts: [(&str, Vec<String>); N]) -> Facts {
    let known = facts.into_iter().filter(|(_, items)| items.iter().any(|item| !item.is_empty()));
    known.map(|(name, items)| (name.into(), items)).collect()
}
