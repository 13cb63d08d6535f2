//! The `linkgauge` command. It links no MPI: measuring is left to `linkgauge-worker`.

mod campaign;
mod check;
pub mod cli;
mod clock;
mod compare;
mod cores;
mod doctor;
pub mod exit;
pub mod job;
pub mod list;
mod manual;
mod news;
pub mod output;
pub mod place;
mod process;
mod rank;
pub mod run;
mod session;
mod show;
pub mod signals;
pub mod values;
pub mod worker;
