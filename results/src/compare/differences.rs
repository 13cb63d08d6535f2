//! What differs between the set-ups, and what was meant to differ and does not.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::facts::{self, Facts};
use super::grid::Grid;
use super::launches::Side;
use super::names::launches;
use super::outcome::Difference;
use crate::text::some_of;
use crate::{Path, Point, Report};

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

/// How many items of a list, and how many of a side's values, are shown.
const MOST_ITEMS: usize = 8;
const MOST_VALUES: usize = 4;

/// The values that a fact has in one side, each with its number of launches. Empty means unset.
type Values<'a> = IndexMap<&'a [String], usize>;

/// Gives each fact that is not the same in every launch of every side, and warnings about them.
pub fn find(sides: &[Side], grid: &Grid) -> (Vec<Difference>, Vec<String>) {
    let facts = launch_facts(sides, grid);
    let names: IndexSet<&String> = facts.iter().flatten().flat_map(Facts::keys).collect();
    let mut differing: IndexMap<&str, Vec<Values>> = IndexMap::new();
    for name in names {
        let by_side = Vec::from_iter(facts.iter().map(|launches| values(launches, name)));
        let distinct = BTreeSet::from_iter(by_side.iter().flat_map(Values::keys));
        let in_effect =
            distinct.iter().filter(|items| !(items.is_empty() && facts::may_be_lacking(name)));
        if in_effect.count() > 1 {
            differing.insert(name, by_side);
        }
    }
    let mut warnings = Vec::new();
    for (index, side) in sides.iter().enumerate() {
        let unsteady = differing.iter().filter(|(_, by_side)| by_side[index].len() > 1);
        let matters = |name: &&str| {
            *name == "tool" || name.ends_with(" library") || PATH_VARIABLES.contains(name)
        };
        let names = some_of(unsteady.map(|(name, _)| *name).filter(matters), 5);
        if !names.is_empty() {
            warnings.push(format!("The launches of {} differ in {names}.", side.name));
        }
        let asked = PATH_VARIABLES.into_iter().filter(|name| {
            differing.get(name).is_some_and(|by_side| !by_side[0].keys().eq(by_side[index].keys()))
        });
        warnings.extend(idle_settings(sides, grid, asked.collect(), index));
    }
    let difference = |(what, by_side): (&&str, &Vec<Values>)| {
        let hidden = common_start(by_side);
        let values = by_side.iter().map(|values| words(values, hidden)).collect();
        Difference { what: what.to_string(), values }
    };
    (differing.iter().map(difference).collect(), warnings)
}

/// By side, the facts of each launch. One that never got going has no set-up to differ in.
fn launch_facts(sides: &[Side], grid: &Grid) -> Vec<Vec<Facts>> {
    let measured = |side: usize, point: usize| grid.measured(side, point).next().is_some();
    let shared = |point: &usize| (0..sides.len()).all(|side| measured(side, *point));
    // Settings follow the size, so points that one side lacks would make them look different.
    let mut points: Vec<usize> = (0..grid.keys.len()).filter(shared).collect();
    if points.is_empty() {
        points.extend(0..grid.keys.len());
    }
    let all_launches = sides.iter().flat_map(|side| &side.launches);
    let all_flags = all_launches.map(|launch| facts::flags(&launch.run));
    let common_flags = all_flags.filter(|flags| !flags.is_empty()).reduce(|a, b| &a & &b);
    let common_flags = common_flags.unwrap_or_default();
    let of_launch = |side: usize, index: usize, launch: &Report| {
        let records = points.iter().filter_map(|&point| grid.measured_in(side, index, point));
        let own_flags = Vec::from_iter(&facts::flags(&launch.run) - &common_flags).join(" ");
        let mut facts = facts::of_points(&Vec::from_iter(records), &grid.ignored);
        facts.extend(facts::present([("arguments", vec![own_flags])]));
        facts.extend(facts::of_run(&launch.run));
        facts
    };
    let of_side = |(side, Side { launches, .. }): (usize, &Side)| {
        let started = launches.iter().enumerate().filter(|(_, launch)| !launch.points.is_empty());
        started.map(|(index, launch)| of_launch(side, index, launch)).collect()
    };
    sides.iter().enumerate().map(of_side).collect()
}

fn values<'a>(launches: &'a [Facts], name: &str) -> Values<'a> {
    let mut values = Values::new();
    for facts in launches {
        *values.entry(facts.get(name).map_or(&[], Vec::as_slice)).or_default() += 1;
    }
    values.sort_by(|_, a, _, b| b.cmp(a));
    values
}

/// How many items to pass over, so that long lists are shown from where they part.
fn common_start(by_side: &[Values]) -> usize {
    let lists = Vec::from_iter(by_side.iter().flat_map(Values::keys).filter(|l| !l.is_empty()));
    let shared = |&at: &usize| lists.iter().all(|l| at + 1 < l.len() && l[at] == lists[0][at]);
    let is_long = lists.iter().any(|list| list.len() > MOST_ITEMS);
    if is_long && lists.len() > 1 { (0..).take_while(shared).count() } else { 0 }
}

fn words(values: &Values, hidden: usize) -> String {
    let list = |items: &[String]| match hidden {
        _ if items.is_empty() => "-".into(),
        0 => some_of(items, MOST_ITEMS),
        _ => format!("{hidden} in common, then {}", some_of(&items[hidden..], MOST_ITEMS)),
    };
    if values.len() <= 1 {
        return list(values.keys().next().copied().unwrap_or_default());
    }
    let counted = values.iter().map(|(items, n)| format!("{} in {}", list(items), launches(*n)));
    let others: usize = values.values().skip(MOST_VALUES).sum();
    let rest = (others > 0).then(|| format!("others in {}", launches(others)));
    counted.take(MOST_VALUES).chain(rest).join("; ")
}

/// The points that the side did not measure in one way. A path that is unknown is no sign of that.
pub fn mixed_points(grid: &Grid, side: usize) -> usize {
    let several = |&point: &usize| {
        let records = || grid.measured(side, point);
        let mut transports = records().map(|record| &record.transport);
        let mut paths = records().map(|record| record.path).filter(|&path| path != Path::Unknown);
        // linkgauge may settle on another grid in each launch; other tools are told theirs.
        let mut told = records().filter(|record| !record.verified).map(|record| &record.settings);
        !(transports.all_equal() && paths.all_equal() && told.all_equal())
    };
    (0..grid.keys.len()).filter(several).count()
}

/// The points that the side measured with a cache setting which the baseline's do not match.
pub fn points_by_other_method(grid: &Grid, side: usize) -> usize {
    let differs = |&point: &usize| {
        let caches = |side: usize| grid.measured(side, point).filter_map(facts::cache);
        caches(side).any(|own| caches(0).any(|baseline| baseline != own))
    };
    if side == 0 { 0 } else { (0..grid.keys.len()).filter(differs).count() }
}

/// A warning if the variables `asked` differ, and no launch took another path for it.
fn idle_settings(sides: &[Side], grid: &Grid, asked: Vec<&str>, side: usize) -> Option<String> {
    let between_pes = |point: &&Point| point.key.origin != point.key.target;
    let shared = (0..grid.keys.len()).filter(|&point| grid.measured(side, point).next().is_some());
    let example = shared.filter_map(|point| grid.measured(0, point).next()).find(between_pes)?;
    (!asked.is_empty() && kept_to_one_path(grid, 0, side)).then(|| {
        format!(
            "{} and {} differ in {}, yet both used the same path, {}: the setting may have had no \
             effect.",
            sides[0].name,
            sides[side].name,
            some_of(asked, 5),
            facts::path(example)
        )
    })
}

/// Whether two sides used the same known path at every point between PEs that both measured.
pub fn kept_to_one_path(grid: &Grid, side: usize, other: usize) -> bool {
    (0..grid.keys.len()).all(|point| {
        let first = grid.measured(side, point).next().filter(|p| p.key.origin != p.key.target);
        let first = first.filter(|_| grid.measured(other, point).next().is_some());
        let mut all = grid.measured(side, point).chain(grid.measured(other, point));
        first.is_none_or(|first| all.all(|record| same_path(first, record)))
    })
}

/// One detail may add a clause of evidence, such as `no packets sent`, to what the other says.
fn same_path(a: &Point, b: &Point) -> bool {
    let [first, second] = [a, b].map(|point| BTreeSet::from_iter(point.path_detail.split("; ")));
    let alike = first.is_subset(&second) || second.is_subset(&first);
    a.path == b.path && a.path != Path::Unknown && alike
}
