//! Storing, reading and rendering one result, through the crate's public interface.

mod axes;
mod cluster;
mod collectives;
mod fields;
mod findings;
mod formats;
mod hosts;
mod html;
mod links;
mod made_up;
mod other_tools;
mod reading;
mod simulation;
mod store;
mod table;
