//! What every PE knows about the job once all have joined it.

use std::cell::OnceCell;
use std::collections::HashSet;

use bench_defs::request::Memory;
use bench_defs::{Capability, Catalogue, Request, Scope, Spec, size};
use results::protocol::{Event, Job, Role};
use results::{Key, Library, Run, Status};

use crate::comm::Comm;
use crate::gpu::{self, CudaContext, Device};
use crate::idle;
use crate::launcher::{self, VERSION};
use crate::local::gpus::Gpus;
use crate::setup::environment::Environment;
use crate::setup::{self, Placement, binding, limits, nics};
use crate::skip::Skip;

/// What every PE knows about the job once all have joined it.
pub struct Session {
    /// All the PEs.
    pub world: Comm,
    /// What the user asked for.
    pub request: Request,
    pub(crate) catalogue: Catalogue,
    /// By rank.
    pub(crate) placements: Vec<Placement>,
    /// This PE's GPU, or why it has none.
    pub(crate) gpu: Result<&'static Device, String>,
    pub(crate) gpus: OnceCell<Result<Gpus, Skip>>,
    /// The set-up as far as it is known.
    pub(crate) run: Run,
    /// What an earlier start of this job has dealt with.
    pub(crate) done_points: HashSet<Key>,
    pub(crate) done_cases: HashSet<(String, String, u32)>,
}

impl Session {
    pub(crate) fn join(
        world: Comm,
        job: Job,
        catalogue: Catalogue,
        environment: Environment,
    ) -> Result<Self, Skip> {
        let rank = world.rank();
        let ranks = world.size();
        let hosts = world.share(&world.first_on_host());
        // The PEs of a trial have their requests from one source, and may name different devices.
        if job.role == Role::Pe {
            ensure_alike(&world, &job, &catalogue)?;
        }
        job.request.validate(&catalogue, ranks).map_err(Skip::refused)?;

        let request = job.request;
        let done = world.broadcast(job.done);
        let host = hosts[rank as usize];
        let earlier = hosts[..rank as usize].iter().filter(|&&other| other == host);
        let rank_on_host = job.local_rank.map_or(earlier.count() as u32, |local| local.index);
        let devices = match wants_gpu(&request, &catalogue) {
            true => gpu::devices(),
            false => Err("no GPU was asked for".into()),
        };
        // The driver reserves much address space as it starts. Without that, the GPUs are still there.
        let starved = devices.as_ref().err().filter(|why| limits::is_out_of_memory(why));
        world.agree(starved.map_or(Ok(()), |why| Err(Skip::refused(limits::with_limits(why)))))?;
        let choose =
            |all: &&[Device]| gpu::choose(rank_on_host, all.len() as u32, request.gpus.as_deref());
        let ordinal = devices.as_ref().ok().map(choose).transpose();
        let ordinal = world.agree(ordinal.map_err(Skip::refused))?;
        let all_gpus = devices.clone().unwrap_or_default();
        let gpu = devices.map(|all| &all[ordinal.unwrap_or(0) as usize]);

        let wishes = environment.settings().into_values().chain(request.params.values().cloned());
        let wishes = Vec::from_iter(wishes);
        match job.local_rank {
            None if world.broadcast(job.bind) => {
                binding::bind(&world, &hosts, gpu.as_ref().ok().copied(), &wishes);
            }
            Some(local) if job.bind => {
                let gpu_node = |index| {
                    let chosen = gpu::choose(index, all_gpus.len() as u32, request.gpus.as_deref());
                    all_gpus[chosen.ok()? as usize].gpu.numa_node
                };
                let gpu_nodes = Vec::from_iter((0..local.count).map(gpu_node));
                binding::take_share(local.index as usize, &gpu_nodes, &nics::all(), &wishes);
            }
            _ => {}
        }
        let mut here = Placement::here(rank, host, gpu.as_ref().ok().copied());
        here.pe.environment = environment.differences(&world.broadcast(environment.hashes()));
        let mut placements = world.share(&here);
        let host_setups = setup::survey::of_job(&world, &mut placements);
        let neighbours: Vec<&Placement> =
            placements.iter().filter(|place| place.host == host).collect();
        if setup::short_of_cores(&neighbours).is_some() {
            idle::cores_are_short();
        }
        let run = Run {
            tool: "linkgauge".into(),
            version: VERSION.into(),
            summaries: request
                .specs(&catalogue)
                .map(|spec| (spec.name.clone(), spec.summary.clone()))
                .collect(),
            pes: placements.iter().map(Placement::recorded).collect(),
            host_setups,
            libraries: vec![setup::mpi::describe().library],
            environment: environment.settings(),
            slurm: setup::environment::slurm_job(),
            ..Run::default()
        };
        let done_points = done.points.into_iter().collect();
        let done_cases = done.cases.into_iter().collect();
        let gpus = OnceCell::new();
        let mut session =
            Self { world, request, catalogue, placements, gpu, gpus, run, done_points, done_cases };
        session.publish_setup();
        Ok(session)
    }

    /// This PE's.
    pub fn rank(&self) -> u32 {
        self.world.rank()
    }

    /// The option `name`, as the user gave it or else by its declared default.
    pub fn param(&self, name: &str) -> Option<&str> {
        let declared = self.request.declared_params(&self.catalogue);
        let default = declared.into_iter().find(|param| param.name == name)?.default.as_deref();
        self.request.params.get(name).map(String::as_str).or(default)
    }

    /// As [`Self::param`], for a size or a count. It is in its declared range.
    pub fn number(&self, name: &str) -> Option<u64> {
        size::parse(self.param(name)?).ok()
    }

    /// The most origins that a target has at once.
    pub fn origins_per_target(&self) -> u64 {
        self.request.origins_per_target(self.world.size())
    }

    /// The benchmarks asked for that need `capability`.
    pub(crate) fn needing(&self, capability: Capability) -> impl Iterator<Item = &Spec> {
        let specs = self.request.specs(&self.catalogue);
        specs.filter(move |spec| spec.scope.capability() == Some(capability))
    }

    pub(crate) fn needs(&self, capability: Capability) -> bool {
        self.needing(capability).next().is_some()
    }

    pub(crate) fn placement(&self, rank: u32) -> &Placement {
        &self.placements[rank as usize]
    }

    pub(crate) fn here(&self) -> &Placement {
        self.placement(self.rank())
    }

    pub(crate) fn on_one_host(&self) -> bool {
        self.placements.iter().all(|place| place.host == 0)
    }

    /// The PEs on this PE's host, itself included.
    pub(crate) fn on_this_host(&self) -> impl Iterator<Item = &Placement> {
        self.placements.iter().filter(|place| place.host == self.here().host)
    }

    /// How many PEs come before this one on its GPU.
    pub(crate) fn turn_on_gpu(&self) -> usize {
        let earlier = &self.placements[..self.rank() as usize];
        earlier.iter().filter(|place| place.shares_gpu_with(self.here())).count()
    }

    /// On this PE's GPU, for which kernels can be compiled.
    pub(crate) fn cuda(&self) -> Result<CudaContext, Skip> {
        let device = self.gpu.clone().map_err(Skip::waived)?;
        gpu::toolchain(device, false).map_err(Skip::waived)?;
        CudaContext::of(device).map_err(Skip::waived)
    }

    /// For work within this PE.
    pub(crate) fn gpus(&self) -> Result<&Gpus, Skip> {
        let find = || {
            let device = self.gpu.clone().map_err(Skip::waived)?;
            let neighbours: Vec<&Placement> = self.on_this_host().collect();
            Gpus::new(self.rank(), device, &neighbours, self.turn_on_gpu() == 0)
        };
        self.gpus.get_or_init(find).as_ref().map_err(Skip::clone)
    }

    /// Sends `event` if this is rank 0, which speaks for the job.
    pub(crate) fn tell(&self, event: Event) {
        if self.rank() == 0 {
            launcher::send(fail_if_out_of_memory(event));
        }
    }

    /// Adds a library that has been loaded to the result's set-up.
    pub fn record_library(&mut self, library: Library) {
        if !self.run.libraries.contains(&library) {
            self.run.libraries.push(library);
        }
    }

    pub(crate) fn publish_setup(&mut self) {
        if self.gpu.is_ok() {
            gpu::libraries().into_iter().for_each(|library| self.record_library(library));
        }
        self.tell(Event::Run(Box::new(self.run.clone())));
    }
}

/// "Waived" says that something cannot run here. What only lacked memory could, and so has failed.
fn fail_if_out_of_memory(mut event: Event) -> Event {
    let (status, reason) = match &mut event {
        Event::Point(point) => (&mut point.status, &mut point.reason),
        Event::Case(case) => (&mut case.status, &mut case.reason),
        _ => return event,
    };
    if *status == Status::Waived && reason.as_deref().is_some_and(limits::is_out_of_memory) {
        *status = Status::Failed;
        *reason = reason.as_deref().map(limits::with_limits);
    }
    event
}

/// Starting the CUDA driver takes a good part of a second, so a run on CPUs leaves it alone.
fn wants_gpu(request: &Request, catalogue: &Catalogue) -> bool {
    let named = request.transport.as_deref().and_then(|name| catalogue.transport(name));
    let memory = request.memory.or(named.map(|transport| transport.memories[0]));
    let may_use_it = |spec: &Spec| spec.scope == Scope::Pe || memory != Some(Memory::Host);
    request.doctor || !request.suites.is_empty() || request.specs(catalogue).any(may_use_it)
}

fn ensure_alike(world: &Comm, job: &Job, catalogue: &Catalogue) -> Result<(), Skip> {
    // As text, which any other version can read too.
    let mine = [VERSION.to_owned(), format!("{:?}", job.request), format!("{catalogue:?}")];
    let [version, request, declared] = world.broadcast(mine.clone());
    let alike = if version != VERSION || version != job.version {
        Err(format!(
            "the versions differ: this launcher is {} and its worker {VERSION}, while PE 0's worker is {version}; \
             install the same linkgauge everywhere",
            job.version
        ))
    } else if request != mine[1] {
        Err("its arguments differ from PE 0's; give every rank the same ones".to_owned())
    } else if declared != mine[2] {
        Err("its worker has other benchmarks or transports than PE 0's; give every rank the same one".to_owned())
    } else {
        Ok(())
    };
    world.agree(alike.map_err(Skip::refused))
}

#[cfg(test)]
mod tests {
    use results::Point;

    use super::*;

    #[test]
    fn a_lack_of_memory_is_never_waived() {
        for (reason, status) in [
            ("cuIpcOpenMemHandle_v2: out of memory (CUDA_ERROR_OUT_OF_MEMORY)", Status::Failed),
            ("Cannot allocate memory (os error 12)", Status::Failed),
            ("shm cannot reach another host", Status::Waived),
        ] {
            let waived = Event::Point(Box::new(Point::default().waived(reason)));
            let Event::Point(point) = fail_if_out_of_memory(waived) else { panic!() };
            assert_eq!(point.status, status, "{reason}");
        }
    }
}
