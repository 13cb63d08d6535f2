//! Reports as one HTML file that needs no network and runs no script.

mod axis;
mod comparison;
mod document;
mod figures;
mod history;
mod plot;
mod result;
mod setup;

pub use self::comparison::comparison;
pub(super) use self::history::history;
pub(super) use self::result::reports;
