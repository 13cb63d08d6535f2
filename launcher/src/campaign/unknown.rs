//! Variables that are meant for a library, and that the installed one does not know.
//!
//! These libraries pass over a misspelt name in silence. UCX says so itself when it runs.

mod mpi;
mod strings;

use crate::job::Launch;

/// It keeps what it has found out, since the configurations of a campaign are much alike.
#[derive(Default)]
pub struct Lookup {
    listings: mpi::Listings,
    files: strings::Files,
}

impl Lookup {
    /// A warning for each such variable of `launch`.
    pub fn warnings(&mut self, launch: &Launch) -> Vec<String> {
        [self.listings.warnings(launch), self.files.warnings(launch)].concat()
    }
}
