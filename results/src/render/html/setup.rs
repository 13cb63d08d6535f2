//! Tables of all that is recorded of one set-up, or of each in a comparison.

use crate::Run;
use crate::host_setup::Device;
use crate::render::layout::setup;
use crate::render::page::{Block, Column, Table};
use crate::text;

/// A longer table is folded.
const OPEN_ROWS: usize = 16;

/// `runs` holds each set-up with its configuration's name, which is empty for a single result.
pub fn tables(runs: &[(&str, &Run)]) -> Vec<Block> {
    let table = |caption: &str, names: &[&str], rows: fn(&Run) -> Vec<Vec<String>>| {
        let columns = ["configuration"].iter().chain(names).copied().map(Column::text).collect();
        let named = runs.iter().flat_map(|&(name, run)| {
            rows(run).into_iter().map(move |row| [vec![name.to_string()], row].concat())
        });
        let table = Table { columns, rows: named.collect(), ..Table::new(caption) };
        let is_open = runs.len() == 1 && table.rows.len() <= OPEN_ROWS;
        let block = if is_open { Block::Table } else { Block::Folded };
        (!table.rows.is_empty()).then(|| block(table.without_empty_columns()))
    };
    let tables = [
        table("PEs", &["rank", "where", "NUMA nodes", "GPU UUID", "network devices"], pes),
        table("Hosts", &["hosts", "part", "as found"], hosts),
        table("Libraries", &["library", "version", "loaded from"], |run| {
            run.libraries
                .iter()
                .map(|l| vec![l.name.clone(), l.version.clone(), l.path.clone()])
                .collect()
        }),
        table("Environment", &["variable", "value"], |run| {
            run.environment.iter().map(|(name, value)| vec![name.clone(), value.clone()]).collect()
        }),
        table("Where PEs differ from rank 0", &["rank", "variable", "value"], differences),
    ];
    tables.into_iter().flatten().collect()
}

fn pes(run: &Run) -> Vec<Vec<String>> {
    let rows = run.pes.iter().map(|pe| {
        let numa = text::words(pe.numa_nodes.iter().map(u32::to_string));
        let uuid = pe.gpu.as_ref().map(|gpu| gpu.uuid.clone()).unwrap_or_default();
        let nics = text::words(pe.nics.iter().map(|nic| format!("{} ({})", nic.name, nic.kind)));
        vec![pe.rank.to_string(), setup::pe(pe), numa, uuid, nics]
    });
    rows.collect()
}

fn hosts(run: &Run) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for setup in &run.host_setups {
        rows.push(vec![setup.hosts.join(", "), "system".into(), setup.system()]);
        let hosts = text::some_of(&setup.hosts, 1);
        let row = |device: Device| vec![hosts.clone(), device.name.clone(), device.to_string()];
        rows.extend(setup.devices().into_iter().map(row));
    }
    rows
}

fn differences(run: &Run) -> Vec<Vec<String>> {
    let rows = run.pes.iter().flat_map(|pe| {
        pe.environment.iter().map(|(name, value)| {
            vec![pe.rank.to_string(), name.clone(), value.clone().unwrap_or("(unset)".into())]
        })
    });
    rows.collect()
}
