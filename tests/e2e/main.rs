//! End-to-end tests, a module for each topic. They share one program, which links only once.

mod bad_input;
mod campaigns;
mod comparing;
mod faults;
mod launching;
mod no_gpu;
mod show;
mod slurm;
mod pairs;
mod paths;
mod points;
mod transports;
mod verification;
