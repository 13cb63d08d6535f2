//! End-to-end tests, a module for each topic. They share one program, which links only once.

mod auto;
mod bad_input;
mod cache;
mod campaigns;
mod collectives;
mod comparing;
mod doctor;
mod environment;
mod faults;
mod findings;
mod framework;
mod launchers;
mod launching;
mod libraries;
mod messages;
mod no_gpu;
mod pairs;
mod paths;
mod points;
mod rdma;
mod show;
mod slurm;
mod transports;
mod verbs;
mod verification;
mod wire;
