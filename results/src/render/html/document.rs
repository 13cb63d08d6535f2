//! The parts of a page, and the template that writes them out.

use std::io::{self, Write};

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use serde::Serialize;

use crate::render::page::{Block, Matrix, Page};
use crate::text;

#[derive(Serialize)]
pub struct Figure {
    pub caption: String,
    /// Names, each with its SVG.
    pub legend: Vec<(String, String)>,
    pub panels: Vec<(String, String)>,
    /// The panels in a row.
    pub across: usize,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "body", rename_all = "lowercase")]
pub enum Part {
    /// The answer: sentences in pieces, each with whether it is a configuration's name.
    Verdict(Vec<Vec<(String, bool)>>),
    Figure(Figure),
    #[serde(untagged)]
    Block(Block),
}

#[derive(Default)]
pub struct Document {
    pub title: String,
    pub parts: Vec<Part>,
}

impl Document {
    /// Adds what `fill` puts on a page.
    pub fn add(&mut self, fill: impl FnOnce(&mut Page)) {
        let mut page = Page::default();
        fill(&mut page);
        for block in page.blocks {
            match block {
                Block::Title(title) => self.title = title,
                Block::Matrix(matrix) => self.parts.push(Part::Block(heat_map(matrix))),
                // These are plotted.
                Block::Histogram(_) => {}
                block => self.parts.push(Part::Block(block)),
            }
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut environment = Environment::new();
        // Escaping leaves control characters, and those that reverse the text after them, as they are.
        environment.set_formatter(|out, state, value| match value.as_str() {
            Some(text) if !value.is_safe() => {
                minijinja::escape_formatter(out, state, &text::terminal(text).into())
            }
            _ => minijinja::escape_formatter(out, state, value),
        });
        let context = context! {
            title => self.title.as_str(),
            parts => Value::from(Serde(&self.parts)),
            style => include_str!("style.css"),
        };
        let html = environment.render_named_str("page.html", include_str!("page.html"), context);
        writeln!(out, "{}", html.map_err(io::Error::other)?)
    }
}

fn heat_map(Matrix { mut table, merits }: Matrix) -> Block {
    table.caption = format!("{}; darker is faster.", table.caption.trim_end_matches(':'));
    let class = |merit: Option<f64>| merit.map(|merit| format!("heat{:.0}", merit * 6.0));
    let row = |row: Vec<_>| row.into_iter().map(|merit| class(merit).unwrap_or_default()).collect();
    Block::Shaded { table, classes: merits.into_iter().map(row).collect() }
}
