//! One thing that was looked at, and what came of it.

use results::secrets;
use serde::Serialize;
use strum::Display;

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Section {
    Worker,
    System,
    Libraries,
    #[strum(serialize = "GPUs")]
    Gpus,
    Network,
    #[strum(serialize = "PCIe")]
    Pcie,
    Launchers,
    Trial,
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    /// Optional, so it only limits what can be measured.
    Absent,
    /// It may hold results back, and may well be meant.
    Note,
    /// It matters here, and could not be seen.
    Unchecked,
    #[strum(serialize = "PROBLEM")]
    Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Check {
    pub section: Section,
    pub name: String,
    pub status: Status,
    pub text: String,
    /// `None` also where the text is a library's or a transport's, and ends with its own.
    pub remedy: Option<String>,
}

impl Section {
    fn check(self, status: Status, name: &str, text: &str, remedy: Option<&str>) -> Check {
        let text = secrets::text(text);
        Check { section: self, name: name.into(), status, text, remedy: remedy.map(String::from) }
    }

    pub fn ok(self, name: &str, text: impl AsRef<str>) -> Check {
        self.check(Status::Ok, name, text.as_ref(), None)
    }

    pub fn absent(self, name: &str, text: impl AsRef<str>) -> Check {
        self.check(Status::Absent, name, text.as_ref(), None)
    }

    pub fn note(self, name: &str, text: impl AsRef<str>, remedy: Option<&str>) -> Check {
        self.check(Status::Note, name, text.as_ref(), remedy)
    }

    pub fn unchecked(self, name: &str, text: impl AsRef<str>, remedy: Option<&str>) -> Check {
        self.check(Status::Unchecked, name, text.as_ref(), remedy)
    }

    pub fn problem(self, name: &str, text: impl AsRef<str>, remedy: Option<&str>) -> Check {
        self.check(Status::Problem, name, text.as_ref(), remedy)
    }
}
