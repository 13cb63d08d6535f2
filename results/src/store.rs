//! Result files: the journal that a run appends to, the JSON document, and the reader of both.

mod document;
mod error;
mod journal;
mod limits;
mod reader;
mod sanity;
mod upgrade;

pub use document::write_document;
pub use error::ReadError;
pub use journal::{Journal, WriteError};
pub use limits::{MAX_DAMAGED_LINES, MAX_FILE_BYTES, MAX_LINE_BYTES};
pub use reader::{read, read_from};
