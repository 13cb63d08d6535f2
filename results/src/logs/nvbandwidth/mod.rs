//! nvbandwidth's matrices, as text and as JSON.

mod json;
mod matrix;
mod text;

pub use json::{Json, is_json};
pub use text::Text;
