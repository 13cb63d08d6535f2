//! A page as HTML, through the template.

use std::io::{self, Write};

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use crate::render::page::{Block, Page};
use crate::text;

pub fn write(mut page: Page, out: &mut dyn Write) -> io::Result<()> {
    let Block::Title(title) = page.blocks.remove(0) else { panic!("a page begins with its title") };
    for block in &mut page.blocks {
        if let Block::HeatMap(table) = block {
            table.caption = format!("{}; darker is slower.", table.caption.trim_end_matches(':'));
        }
    }
    page.blocks.retain(|block| !matches!(block, Block::Histogram(_)));
    let mut environment = Environment::new();
    // Escaping leaves control characters, and those that reverse the text after them, as they are.
    environment.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => {
            minijinja::escape_formatter(out, state, &text::terminal(text).into())
        }
        _ => minijinja::escape_formatter(out, state, value),
    });
    let parts = Value::from(Serde(&page.blocks));
    let context = context! { title, parts, style => include_str!("style.css") };
    let html = environment.render_named_str("page.html", include_str!("page.html"), context);
    writeln!(out, "{}", html.map_err(io::Error::other)?)
}
