//! `prefetch`: migration of managed memory along every route of a host.

pub mod checks;
mod managed;
mod trial;

use std::cell::Cell;
use std::rc::Rc;

use bench_defs::Benchmark;
use bench_defs::local::few_sizes;
use bench_defs::local::prefetch::{Card, Method, Place, Route, admit, routes};
use results::Point;

use self::trial::Move;
use super::pe::Pe;
use super::task::Task;
use crate::gpu::Context;
use crate::gpu::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST;

/// One PE measures for its whole host. The error refuses the request.
pub fn plan(pe: &Pe) -> Result<Vec<Task>, String> {
    if !pe.leads_host {
        return Ok(Vec::new());
    }
    let all_sizes = pe.request.sizes(Benchmark::Prefetch);
    let largest = all_sizes.last().copied().unwrap_or(0);
    // No other PE of the host holds managed memory meanwhile.
    admit_everywhere(pe, &[largest])?;
    let cards: Vec<_> =
        pe.visible.iter().map(managed::card).chain(vec![Card::Hidden; pe.hidden]).collect();
    let few_sizes = few_sizes(&pe.request, Benchmark::Prefetch);

    let mut tasks = Vec::new();
    for Route { source, destination, waiver } in routes(&cards) {
        let point = |method: Method, size, (path, path_detail)| {
            let mut point =
                Point { path, path_detail, ..pe.point(Benchmark::Prefetch, method, size) };
            point.key.source = Some(source.to_string());
            point.key.destination = Some(destination.to_string());
            point.key.variant = method.label().map(String::from);
            point
        };
        if let Some(reason) = waiver {
            tasks.push(Task::waived(point(Method::Prefetch, largest, Default::default()), reason));
            continue;
        }
        // Routes between GPUs grow with the square of their number.
        let among_many =
            pe.visible.len() > 2 && source != Place::Host && destination != Place::Host;
        let sizes = if among_many { &few_sizes } else { &all_sizes };
        let copy_rates: Vec<Rc<Cell<_>>> = sizes.iter().map(|_| Rc::default()).collect();
        let path = pe.path(source, destination);
        for &method in Method::all(pe.request.advise) {
            if method.is_remote_access() && !can_map(pe, destination, source) {
                let reason = format!("{destination} cannot access the memory of {source} remotely");
                tasks.push(Task::waived(point(method, largest, path.clone()), reason));
                continue;
            }
            for (&size, copy_rate) in sizes.iter().zip(copy_rates.iter().cloned()) {
                let what = Move { method, source, destination, size };
                let work = move |pe: &Pe, point| what.measure(pe, point, &copy_rate);
                tasks.push(Task::new(point(method, size, path.clone()), work));
            }
        }
    }
    Ok(tasks)
}

/// Holds `wanted` bytes, one figure for each PE, against the limit of every GPU that they may visit.
fn admit_everywhere(pe: &Pe, wanted: &[u64]) -> Result<(), String> {
    for device in pe.visible.iter().filter(|device| managed::card(device) == Card::Capable) {
        // A GPU that gives no answer gets no context either, so its points fail with that reason.
        if let Ok(free) = Context::of(device).and_then(|context| context.free_bytes()) {
            admit(Place::Gpu(device.gpu.ordinal), wanted, free)?;
        }
    }
    Ok(())
}

/// Whether `reader` can use pages that stay at `home`. If not, advice is ignored and they migrate.
fn can_map(pe: &Pe, reader: Place, home: Place) -> bool {
    let device = |ordinal: u32| &pe.visible[ordinal as usize];
    match (reader, home) {
        (_, Place::Host) => true,
        (Place::Host, Place::Gpu(home)) => {
            device(home).has(CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST)
        }
        (Place::Gpu(reader), Place::Gpu(home)) => device(reader).reaches(device(home)),
    }
}
