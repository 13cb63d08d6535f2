//! Whether one configuration really beats another, judged across repeated launches.

mod outcome;

pub use outcome::{
    Comparison, Configuration, Difference, Gap, Lack, Level, PointComparison, Verdict,
};
