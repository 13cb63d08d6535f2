//! A page as GitHub-flavoured Markdown.

use std::io::{self, Write};

use super::page::{Block, Page, Table};
use crate::text::{markdown, terminal};

impl Page {
    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, block) in self.unfolded().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            match block {
                Block::Title(text) => writeln!(out, "# {}", markdown(text))?,
                Block::Heading(text) => writeln!(out, "## {}", markdown(text))?,
                Block::Text(text) => writeln!(out, "{}", markdown(text))?,
                Block::Alert(text) => writeln!(out, "> **{}**", markdown(text))?,
                Block::List(items) => {
                    items.iter().try_for_each(|item| writeln!(out, "- {}", markdown(item)))?;
                }
                // Indented, since a line could close a fence.
                Block::Code(lines) => {
                    lines.iter().try_for_each(|line| writeln!(out, "    {}", terminal(line)))?;
                }
                Block::Facts(facts) => facts.iter().try_for_each(|(name, value)| {
                    writeln!(out, "- **{}**: {}", markdown(name), markdown(value))
                })?,
                Block::Folded(_)
                | Block::Verdict(_)
                | Block::Figure(_)
                | Block::FoldedFigure(_) => {}
                Block::Table(table) | Block::HeatMap(table) => write_table(out, table)?,
                Block::Histogram(histogram) => {
                    writeln!(out, "{}\n\n```text", markdown(&histogram.caption))?;
                    histogram.lines().try_for_each(|line| writeln!(out, "{line}"))?;
                    writeln!(out, "```")?;
                }
            }
        }
        Ok(())
    }
}

fn write_table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    if !table.caption.is_empty() {
        writeln!(out, "{}\n", markdown(&table.caption))?;
    }
    let mut row = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
    row(table.columns.iter().map(|column| markdown(&column.name)).collect())?;
    row(table.columns.iter().map(|c| if c.numeric { "--:" } else { "---" }.into()).collect())?;
    table.rows.iter().try_for_each(|cells| row(cells.iter().map(|cell| markdown(cell)).collect()))
}
