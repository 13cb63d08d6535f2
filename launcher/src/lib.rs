//! The `linkgauge` command. It links no MPI: measuring is left to `linkgauge-worker`.

pub mod allocation;
mod campaign;
mod check;
pub mod cli;
mod clock;
mod compare;
mod connection;
mod doctor;
pub mod exit;
mod history;
pub mod job;
mod job_event;
mod job_spec;
mod launches;
pub mod list;
#[cfg(test)]
mod made_up;
mod manual;
pub mod output;
mod pace;
mod process;
mod qualify;
mod rank;
pub mod rank_env;
mod rendezvous;
pub mod run;
mod saved;
mod session;
mod show;
pub mod signals;
mod srun;
mod terminal;
mod trials;
pub mod values;
mod verdicts;
pub mod worker;
mod worker_process;
