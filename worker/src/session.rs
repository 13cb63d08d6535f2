//! What every PE knows about the job once all have joined it.

use std::collections::HashSet;

use bench_defs::request::Memory;
use bench_defs::{Request, Suite};
use results::protocol::{Event, Job};
use results::{Key, Library, Run, Status};

use crate::gpu::{self, Device};
use crate::setup::environment::Environment;
use crate::setup::{self, Place, limits};
use crate::team::Team;
use crate::{idle, wire};

/// Why the request cannot be served at all. Every PE comes to the same one.
#[derive(Debug)]
pub struct Refusal(pub String);

pub struct Session {
    pub world: Team,
    pub request: Request,
    /// Every PE, by rank.
    pub places: Vec<Place>,
    /// This PE's GPU, or why it has none.
    pub gpu: Result<&'static Device, String>,
    /// Where NVSHMEM has put its heap, once it is open.
    pub heap_memory: Option<Memory>,
    /// The set-up as far as it is known.
    pub run: Run,
    /// What an earlier start of this job has dealt with.
    pub done_points: HashSet<Key>,
    pub done_cases: HashSet<(Suite, String, u32)>,
}

impl Session {
    pub fn join(world: Team, job: Job, environment: Environment) -> Result<Self, Refusal> {
        let rank = world.rank();
        let ranks = world.size();
        let hosts = world.share(&world.first_on_host());
        let one_host = hosts.iter().all(|&host| host == 0);
        wire::send(Event::Joined { rank, ranks, one_host, contact: world.broadcast(job.contact) });
        ensure_alike(&world, &job.version, &job.request)?;

        let request = job.request;
        let done = world.broadcast(job.done);
        let host = hosts[rank as usize];
        let rank_on_host =
            hosts[..rank as usize].iter().filter(|&&other| other == host).count() as u32;
        let devices =
            if wants_gpu(&request) { gpu::devices() } else { Err("no GPU was asked for".into()) };
        // The driver reserves much address space as it starts. Without that, the GPUs are still there.
        let starved = devices.as_ref().err().filter(|why| limits::is_out_of_memory(why));
        world
            .agree(starved.map_or(Ok(()), |why| Err(limits::with_limits(why))))
            .map_err(Refusal)?;
        let chosen = devices
            .as_ref()
            .ok()
            .map(|all| gpu::choose(rank_on_host, all.len() as u32, request.gpus.as_deref()));
        let ordinal = world.agree(chosen.transpose()).map_err(Refusal)?;
        let gpu = devices.map(|all| &all[ordinal.unwrap_or(0) as usize]);

        let mut here = Place::here(rank, host, gpu.as_ref().ok().copied());
        here.pe.environment = environment.differences(&world.broadcast(environment.hashes()));
        let places = world.share(&here);
        let neighbours: Vec<&Place> = places.iter().filter(|place| place.host == host).collect();
        if setup::short_of_cores(&neighbours).is_some() {
            idle::cores_are_short();
        }
        let run = Run {
            tool: "linkgauge".into(),
            version: crate::VERSION.into(),
            pes: places.iter().map(|place| place.pe.clone()).collect(),
            libraries: vec![setup::mpi::describe().library],
            environment: environment.settings(),
            slurm: setup::environment::slurm_job(),
            ..Run::default()
        };
        let done_points = done.points.into_iter().collect();
        let done_cases = done.cases.into_iter().collect();
        let mut session =
            Self { world, request, places, gpu, heap_memory: None, run, done_points, done_cases };
        session.publish_setup();
        Ok(session)
    }

    pub fn rank(&self) -> u32 {
        self.world.rank()
    }

    pub fn here(&self) -> &Place {
        &self.places[self.rank() as usize]
    }

    pub fn on_one_host(&self) -> bool {
        self.places.iter().all(|place| place.host == 0)
    }

    /// The PEs on this PE's host, itself included.
    pub fn on_this_host(&self) -> impl Iterator<Item = &Place> {
        self.places.iter().filter(|place| place.host == self.here().host)
    }

    /// Sends `event` if this is rank 0, which speaks for the job.
    pub fn tell(&self, event: Event) {
        if self.rank() == 0 {
            wire::send(fail_if_out_of_memory(event));
        }
    }

    pub fn record_library(&mut self, library: Library) {
        if !self.run.libraries.contains(&library) {
            self.run.libraries.push(library);
        }
    }

    pub fn publish_setup(&mut self) {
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
fn wants_gpu(request: &Request) -> bool {
    let on_cpus = request.transport.is_some_and(|transport| !transport.is_gpu());
    let remote = request.memory.map_or(!on_cpus, |memory| memory == Memory::Gpu);
    !request.suites.is_empty()
        || request.benchmarks.iter().any(|benchmark| remote || !benchmark.is_remote())
}

fn ensure_alike(world: &Team, launcher: &str, request: &Request) -> Result<(), Refusal> {
    // As text, which any other version can read too.
    let mine = [crate::VERSION.to_owned(), launcher.to_owned(), format!("{request:?}")];
    let first = world.broadcast(mine.clone());
    let alike = if mine[0] != first[0] || mine[1] != first[0] {
        Err(format!(
            "the versions differ: this launcher is {launcher} and its worker {}, while PE 0's worker is {}; \
             install the same linkgauge everywhere",
            mine[0], first[0]
        ))
    } else if mine[2] != first[2] {
        Err("its arguments differ from PE 0's; give every rank the same ones".to_owned())
    } else {
        Ok(())
    };
    world.agree(alike).map_err(Refusal)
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
