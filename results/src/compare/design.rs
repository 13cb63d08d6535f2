//! What a campaign knows of its configurations, beyond the launches that are to be judged.

use serde::{Deserialize, Serialize};

use super::launches::Side;

#[derive(Clone, Debug, Default)]
pub struct Design {
    /// One for each configuration, or none.
    pub recipes: Vec<Recipe>,
    /// The last configurations are the product of these, with the last one changing fastest.
    pub matrix: Vec<Variable>,
    /// Each configuration's launches that chose the finalists, or none. One that has no other
    /// launches was dropped.
    pub screening: Vec<Side>,
}

/// How to get a configuration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// Such as `UCX_TLS=tcp` and `--window 16`.
    pub settings: Vec<String>,
    /// Lines for a shell.
    pub paste: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub values: Vec<String>,
}
