//! The `linkgauge` command. It links no MPI: measuring is left to `linkgauge-worker`.

pub mod cli;
pub mod exit;
pub mod list;
pub mod output;
pub mod place;
pub mod worker;
