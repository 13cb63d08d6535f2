//! Why there is no result.

use std::fmt::{self, Display};

use bench_defs::local::pattern::Mismatch;
use bincode::{Decode, Encode};
use results::{Point, Status};

/// Why a point, or the whole job, has no result. It keeps its kind inside an [`anyhow::Error`], and
/// any other error is a failure.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Skip {
    pub(crate) kind: Kind,
    pub(crate) reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Kind {
    Waived,
    Failed,
    WrongData,
    Refused,
}

impl Skip {
    /// It cannot run here. Say what is missing, and the remedy.
    pub fn waived(reason: impl Display) -> Self {
        Self::new(Kind::Waived, reason)
    }

    /// It should have worked.
    pub fn failed(reason: impl Display) -> Self {
        Self::new(Kind::Failed, reason)
    }

    /// It ran, and a check found wrong data.
    pub fn wrong_data(reason: impl Display) -> Self {
        Self::new(Kind::WrongData, reason)
    }

    /// The request is at fault. Before the first point, this ends the job with nothing measured.
    pub fn refused(reason: impl Display) -> Self {
        Self::new(Kind::Refused, reason)
    }

    fn new(kind: Kind, reason: impl Display) -> Self {
        Self { kind, reason: format!("{reason:#}") }
    }

    pub(crate) fn status(&self) -> Status {
        if self.kind == Kind::Waived { Status::Waived } else { Status::Failed }
    }

    pub(crate) fn mark(&self, point: Point) -> Point {
        let wrong_data = self.kind == Kind::WrongData;
        Point { status: self.status(), wrong_data, ..point.failed(&self.reason) }
    }
}

impl Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

impl std::error::Error for Skip {}

impl From<anyhow::Error> for Skip {
    fn from(error: anyhow::Error) -> Self {
        let usual = if error.is::<Mismatch>() { Kind::WrongData } else { Kind::Failed };
        Self::new(error.downcast_ref::<Self>().map_or(usual, |skip| skip.kind), error)
    }
}
