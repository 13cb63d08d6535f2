//! Reports as one HTML file that needs no network and runs no script.

use std::io::{self, Write};

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::page::{Block, Page};
use super::{Options, layout};
use crate::Report;
use crate::compare::Comparison;

pub(super) fn report(report: &Report, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    write(&layout::page(report, options), out)
}

pub fn comparison(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let mut page = Page::default();
    page.push(Block::List(comparison.summary.clone()));
    page.list("Warnings", comparison.warnings.clone());
    write(&page, out)
}

fn write(page: &Page, out: &mut dyn Write) -> io::Result<()> {
    let template =
        "<!doctype html><meta charset=utf-8>{% for b in blocks %}<p>{{ b.body }}{% endfor %}";
    let html = Environment::new()
        .render_named_str(
            "page.html",
            template,
            context! { blocks => Value::from(Serde(&page.blocks)) },
        )
        .map_err(io::Error::other)?;
    writeln!(out, "{html}")
}
