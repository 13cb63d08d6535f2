//! `linkgauge doctor`: what this host has, what is wrong with it, and how to mend that.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use bench_defs::{Op, Request, Scope};
use results::protocol::{GpuLinks, Inventory, Mpi};
use results::setup::Nic;
use results::text::terminal;
use results::{Library, Status};

use crate::exit::Exit;
use crate::job::Launch;
use crate::rank_env::{self, RankEnv};
use crate::worker::{self, Detail, PATIENCE};
use crate::{output, srun};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Examine this worker, not the one beside linkgauge
    #[arg(long, value_name = "PATH")]
    worker: Option<PathBuf>,
}

/// One line of the report. A text that is not `Found` ends with the remedy.
enum Finding {
    Found(String),
    /// Optional, so it only limits what can be measured.
    Absent(String),
    Problem(String),
}

type Section = (&'static str, Vec<(String, Finding)>);

pub fn execute(args: &Args) -> Result<Exit> {
    if !rank_env::speaks() {
        return Ok(Exit::Success);
    }
    let examined = worker::find(args.worker.as_deref())
        .and_then(|path| Ok((worker::describe(Command::new(&path), Detail::All, PATIENCE)?, path)));
    let problems = match examined {
        Err(error) => {
            print(("Worker", vec![("worker".into(), Finding::Problem(format!("{error:#}")))]))?
        }
        Ok((inventory, path)) => {
            let found =
                vec![(inventory.version.clone(), Finding::Found(path.display().to_string()))];
            let sections = [
                ("Worker", found),
                libraries(&inventory),
                gpus(&inventory),
                nics(&inventory.nics),
                launchers(&inventory.mpi),
            ];
            // All this is on the screen before a launch that may take until its time-out.
            let so_far: usize = sections.into_iter().map(print).sum::<Result<_>>()?;
            so_far + print(("Trial", vec![("two ranks".into(), trial(path, inventory))]))?
        }
    };
    let verdict = if problems == 0 {
        "No problems".into()
    } else {
        results::text::count(problems, "problem")
    };
    output::print(&format!("{verdict} found.\n"))?;
    Ok(if problems == 0 { Exit::Success } else { Exit::Failed })
}

/// Gives the number of problems in it.
fn print((title, findings): Section) -> Result<usize> {
    let mut text = format!("{title}\n");
    for (name, finding) in &findings {
        let (mark, what) = match finding {
            Finding::Found(what) => ("ok", what),
            Finding::Absent(what) => ("absent", what),
            Finding::Problem(what) => ("PROBLEM", what),
        };
        text += &format!("  {mark:<8} {:<12} {}\n", terminal(name), terminal(what));
    }
    output::print(&(text + "\n"))?;
    Ok(findings.iter().filter(|(_, finding)| matches!(finding, Finding::Problem(_))).count())
}

fn libraries(inventory: &Inventory) -> Section {
    let found =
        |library: &Library| Finding::Found(format!("{}, {}", library.version, library.path));
    let optional = inventory.libraries.iter().map(|(name, library)| {
        (name.clone(), library.as_ref().map_or_else(|why| Finding::Absent(why.clone()), found))
    });
    (
        "Libraries",
        std::iter::once(("MPI".into(), found(&inventory.mpi.library))).chain(optional).collect(),
    )
}

fn near(node: Option<u32>) -> Option<String> {
    node.map(|node| format!("NUMA node {node}"))
}

fn gpus(inventory: &Inventory) -> Section {
    let describe = |GpuLinks { gpu, pcie, nvlinks, peers }: &GpuLinks| {
        let peers = peers.iter().map(|peer| format!("GPU {peer}")).collect::<Vec<_>>();
        let access = if peers.is_empty() {
            "no peer access".into()
        } else {
            format!("peer access to {}", peers.join(", "))
        };
        let facts = [
            Some(format!("{} at {}", gpu.name, gpu.pci_bus_id)),
            pcie.clone(),
            nvlinks.map(|links| format!("{links} NVLinks up")),
            near(gpu.numa_node),
            Some(access),
        ];
        (
            format!("GPU {}", gpu.ordinal),
            Finding::Found(facts.into_iter().flatten().collect::<Vec<_>>().join("; ")),
        )
    };
    let findings = match &inventory.gpus {
        Ok(gpus) => gpus.iter().map(describe).collect(),
        Err(why) => vec![(
            "GPU".into(),
            Finding::Absent(format!("{why}; GPU work will be waived, so run it on a GPU node")),
        )],
    };
    ("GPUs", findings)
}

fn nics(nics: &[Nic]) -> Section {
    let describe = |nic: &Nic| {
        let facts: Vec<String> =
            std::iter::once(nic.kind.clone()).chain(near(nic.numa_node)).collect();
        (nic.name.clone(), Finding::Found(facts.join("; ")))
    };
    let none = || {
        (
            "device".into(),
            Finding::Absent(
                "only virtual interfaces; in a container, pass the host's devices in".into(),
            ),
        )
    };
    ("Network", nics.iter().map(describe).chain(nics.is_empty().then(none)).collect())
}

fn launchers(mpi: &Mpi) -> Section {
    let family = mpi.family;
    let plugin = srun::suitable_plugins(mpi)[0];
    let same_file = |a: &Path, b: &Path| a.canonicalize().ok() == b.canonicalize().ok();
    let mpirun = match (&mpi.mpirun, which::which("mpirun")) {
        (None, _) => {
            Finding::Absent(format!("none belongs to this {family}; install it, or use srun"))
        }
        (Some(own), Ok(other)) if !same_file(own, &other) => Finding::Problem(format!(
            "{} is not this {family}'s; type {}, or let `linkgauge run` start the job",
            other.display(),
            own.display()
        )),
        (Some(own), _) => Finding::Found(own.display().to_string()),
    };
    let srun = match which::which("srun") {
        Err(_) => Finding::Absent("no Slurm here, so jobs start with mpirun".into()),
        Ok(srun) if srun::Site::ask().plugin(mpi).is_some() => {
            Finding::Found(format!("{} --mpi={plugin}", srun.display()))
        }
        Ok(_) => Finding::Absent(format!(
            "`srun --mpi=list` fails or lacks {plugin}, which {family} needs; use mpirun in batch jobs"
        )),
    };
    ("Launchers", vec![("mpirun".into(), mpirun), ("srun".into(), srun)])
}

/// The smallest real job: one point of the worker's first benchmark between two PEs.
fn trial(worker: PathBuf, inventory: Inventory) -> Finding {
    if RankEnv::here().is_some() {
        return Finding::Absent(
            "not tried from inside a job step; run doctor without mpirun or srun".into(),
        );
    }
    let first = inventory.catalogue.benchmarks.iter().find_map(|spec| match spec.scope {
        Scope::Pair(capability) => Some((spec, capability)),
        _ => None,
    });
    let Some((spec, capability)) = first else {
        return Finding::Absent("the worker has no benchmark between two PEs".into());
    };
    let request = Request {
        benchmarks: vec![spec.name.clone()],
        ops: vec![Op::Add],
        max_size: Request::default().sizes(spec.sizes).first().copied(),
        ..Request::default()
    };
    let launch = Launch {
        request,
        timeout: PATIENCE,
        worker: Some(worker),
        inventory: Some(inventory),
        ..Launch::default()
    };
    let report = match launch.run() {
        Ok(outcome) => outcome.report,
        Err(error) => return Finding::Problem(format!("{error:#}")),
    };
    match (report.points.first(), report.errors.first()) {
        (Some(point), None) if point.status == Status::Ok => {
            let remarks: String =
                report.warnings.iter().map(|warning| format!("; {warning}")).collect();
            Finding::Found(format!(
                "verified {capability} through {} over {}{remarks}",
                point.transport, point.path
            ))
        }
        (point, error) => {
            let why = error
                .or(point.and_then(|point| point.reason.as_ref()))
                .map_or("the job gave no result", String::as_str);
            Finding::Problem(format!(
                "{why}; see MPI's messages above, and check that its mpirun can start `hostname` twice"
            ))
        }
    }
}
