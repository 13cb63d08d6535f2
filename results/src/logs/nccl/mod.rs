//! nccl-tests, as text and as JSON.

mod factor;
mod json;
mod launch;
mod row;
mod text;

pub use json::{is_json, read_json};
pub use text::Text;
