//! `prefetch`: migration of managed memory along every route of a host.

mod checks;
mod fixture;
mod managed;

use std::cell::Cell;
use std::rc::Rc;

use bench_defs::catalogue::Flag;
use bench_defs::local::few_sizes;
use bench_defs::local::prefetch::{Card, Location, Method, Route, admit, routes};
use bench_defs::size::{KIB, MIB};
use bench_defs::{Request, Scope, Sizes, Spec};
use results::Point;

use self::fixture::{Move, Moving};
use crate::benchmark::{Benchmark, Check, Config};
use crate::gpu::CudaContext;
use crate::gpu::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST;
use crate::local::gpus::Gpus;
use crate::session::Session;
use crate::skip::Skip;

const SIZES: Sizes = Sizes::Bytes(4 * KIB, 64 * MIB);

pub struct Prefetch;

impl Benchmark for Prefetch {
    fn spec(&self) -> Spec {
        let spec = Spec::new("prefetch", "migration of managed memory", Scope::Pe, SIZES);
        Spec { flags: vec![Flag::Advise], has_checks: true, ..spec }
    }

    fn points(&self, session: &Session) -> Result<Vec<Config>, Skip> {
        points(session.gpus()?, &session.request)
    }

    fn checks(&self, session: &Session) -> Result<Vec<Check>, Skip> {
        Ok(checks::all(session.gpus()?))
    }
}

/// One PE measures for its whole host.
fn points(gpus: &Gpus, request: &Request) -> Result<Vec<Config>, Skip> {
    if !gpus.leads_host {
        return Ok(Vec::new());
    }
    let all_sizes = request.sizes(SIZES);
    let largest = all_sizes.last().copied().unwrap_or(0);
    // No other PE of the host holds managed memory meanwhile.
    admit_everywhere(gpus, &[largest]).map_err(Skip::refused)?;
    let cards: Vec<_> =
        gpus.visible.iter().map(managed::card).chain(vec![Card::Hidden; gpus.hidden]).collect();
    let few_sizes = few_sizes(request, SIZES);

    let mut configs = Vec::new();
    for Route { source, destination, waiver } in routes(&cards) {
        let point = |method: Method, size, (path, path_detail)| {
            let mut point = Point { path, path_detail, ..gpus.point(method, size) };
            point.key.source = Some(source.to_string());
            point.key.destination = Some(destination.to_string());
            point.key.variant = method.label().map(String::from);
            point
        };
        if let Some(reason) = waiver {
            configs.push(Config::skipped(
                point(Method::Prefetch, largest, Default::default()),
                Skip::waived(reason),
            ));
            continue;
        }
        // Routes between GPUs grow with the square of their number.
        let among_many =
            gpus.visible.len() > 2 && source != Location::Host && destination != Location::Host;
        let sizes = if among_many { &few_sizes } else { &all_sizes };
        let copy_rates: Vec<Rc<Cell<_>>> = sizes.iter().map(|_| Rc::default()).collect();
        let path = gpus.path(source, destination);
        for &method in Method::all(request.advise) {
            if method.is_remote_access() && !can_map(gpus, destination, source) {
                let reason = format!("{destination} cannot access the memory of {source} remotely");
                configs.push(Config::skipped(
                    point(method, largest, path.clone()),
                    Skip::waived(reason),
                ));
                continue;
            }
            for (&size, copy_rate) in sizes.iter().zip(copy_rates.iter().cloned()) {
                let what = Move { method, source, destination, size };
                configs.push(Config::of(point(method, size, path.clone()), move |cx| {
                    Ok(Box::new(Moving::new(cx.session.gpus()?, what, copy_rate.clone())?))
                }));
            }
        }
    }
    Ok(configs)
}

/// Holds `wanted` bytes, one figure for each PE, against the limit of every GPU that they may visit.
fn admit_everywhere(gpus: &Gpus, wanted: &[u64]) -> Result<(), String> {
    for device in gpus.visible.iter().filter(|device| managed::card(device) == Card::Capable) {
        // A GPU that gives no answer gets no context either, so its points fail with that reason.
        if let Ok(free) = CudaContext::of(device).and_then(|context| context.free_bytes()) {
            admit(Location::Gpu(device.gpu.ordinal), wanted, free)?;
        }
    }
    Ok(())
}

/// Whether `reader` can use pages that stay at `home`. If not, advice is ignored and they migrate.
fn can_map(gpus: &Gpus, reader: Location, home: Location) -> bool {
    let device = |ordinal: u32| &gpus.visible[ordinal as usize];
    match (reader, home) {
        (_, Location::Host) => true,
        (Location::Host, Location::Gpu(home)) => {
            device(home).has(CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST)
        }
        (Location::Gpu(reader), Location::Gpu(home)) => gpus.reaches(reader, home),
    }
}
