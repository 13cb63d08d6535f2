//! A campaign file as it is written, with the place of each value for messages.

use std::collections::BTreeMap;

use results::secrets;
use serde::Deserialize;
use toml::{Spanned, Value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Written {
    pub launches: Option<Spanned<Value>>,
    pub run: Spanned<Vec<Spanned<String>>>,
    pub screen: Option<bool>,
    pub max_hours: Option<Spanned<f64>>,
    #[serde(default)]
    pub config: Vec<WrittenConfig>,
    pub matrix: Option<WrittenMatrix>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenConfig {
    pub name: Spanned<String>,
    pub args: Option<Spanned<String>>,
    #[serde(default)]
    pub env: BTreeMap<String, Spanned<Value>>,
    pub launcher: Option<Spanned<String>>,
    pub worker: Option<Spanned<String>>,
}

/// Each value is to be a list, and `args` may be a table of lists.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenMatrix {
    pub args: Option<Spanned<Value>>,
    #[serde(default)]
    pub env: BTreeMap<String, Spanned<Value>>,
    pub launcher: Option<Spanned<Value>>,
    pub worker: Option<Spanned<Value>>,
}

impl WrittenConfig {
    pub fn name(&self) -> String {
        secrets::text(self.name.get_ref().trim())
    }
}

/// A variable's value. TOML would change the spelling of any other kind.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(number) => Some(number.to_string()),
        _ => None,
    }
}
