//! A page as plain text, for a terminal or a batch log.

use std::io::{self, Write};

use comfy_table::{CellAlignment, presets};
use textwrap::core::display_width;

use super::page::{Block, Page, Table};
use crate::text::terminal;

const WIDTH: usize = 100;
/// A table may run a little over rather than be cut in two.
const TABLE_WIDTH: usize = 110;
const INDENT: &str = "  ";

impl Page {
    pub fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut previous: Option<&Block> = None;
        for block in self.unfolded() {
            let is_list = matches!(block, Block::Facts(_) | Block::List(_));
            let is_body = matches!(block, Block::Text(_) | Block::Table(_));
            let follows_on = match previous {
                None => true,
                Some(Block::Title(_)) => is_list,
                Some(Block::Heading(_)) => is_list || is_body,
                Some(Block::Alert(_)) => matches!(block, Block::List(_)),
                Some(_) => false,
            };
            if !follows_on {
                writeln!(out)?;
            }
            previous = Some(block);
            match block {
                Block::Title(text) => wrap(out, "", text)?,
                Block::Heading(text) => wrap(out, "== ", text)?,
                Block::Text(text) => wrap(out, INDENT, text)?,
                Block::Alert(text) => wrap(out, "!! ", text)?,
                Block::List(items) => items.iter().try_for_each(|item| wrap(out, "  - ", item))?,
                Block::Code(lines) => {
                    lines.iter().try_for_each(|line| writeln!(out, "    {}", terminal(line)))?;
                }
                Block::Facts(facts) => {
                    let width = facts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
                    for (name, value) in facts {
                        wrap(out, &format!("{INDENT}{:<width$}  ", terminal(name)), value)?;
                    }
                }
                Block::Folded(_)
                | Block::Verdict(_)
                | Block::Figure(_)
                | Block::FoldedFigure(_) => {}
                Block::Table(table) | Block::HeatMap(table) => write_table(out, table)?,
                Block::Histogram(histogram) => {
                    wrap(out, INDENT, &histogram.caption)?;
                    histogram.lines().try_for_each(|line| writeln!(out, "{INDENT}{line}"))?;
                }
            }
        }
        Ok(())
    }
}

/// Breaks lines only at spaces, so that a flag or a path in a remedy can be copied.
fn wrap(out: &mut dyn Write, lead: &str, text: &str) -> io::Result<()> {
    let hanging = " ".repeat(display_width(lead));
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&hanging)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    writeln!(out, "{}", textwrap::fill(&terminal(text), options))
}

fn write_table(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    if !table.caption.is_empty() {
        wrap(out, INDENT, &table.caption)?;
    }
    let mut names: Vec<String> = table.columns.iter().map(|c| terminal(&c.name)).collect();
    let widest = |at: usize| table.rows.iter().map(|row| display_width(&terminal(&row[at]))).max();
    let cell_widths: Vec<usize> = (0..names.len()).map(|at| widest(at).unwrap_or(0)).collect();
    let width = |names: &[String], columns: &[usize], gap: usize| -> usize {
        let column =
            |&at: &usize| names[at].lines().map(display_width).fold(cell_widths[at], usize::max);
        INDENT.len() + columns.iter().map(|at| column(at) + gap).sum::<usize>() - gap
    };
    let all: Vec<usize> = (0..names.len()).collect();
    if width(&names, &all, 2) > WIDTH {
        for (name, &cells) in names.iter_mut().zip(&cell_widths) {
            let nearest = |marks: &[char]| {
                let breaks = name.match_indices(marks).map(|(at, _)| at);
                breaks.min_by_key(|at| at.abs_diff(name.len() / 2))
            };
            // A word is broken only if it is alone, since it may be a flag or a host.
            let middle = nearest(&[' ']).or_else(|| nearest(&['_', '-']));
            if let Some(at) = middle.filter(|_| name.len() > cells) {
                *name = format!("{}\n{}", name[..=at].trim_end(), &name[at + 1..]);
            }
        }
    }
    // A grid that is too wide goes on below, with its labels again. Other tables are left whole.
    let labels = table.columns.iter().take_while(|column| !column.numeric).count();
    let is_grid = labels > 0 && table.columns[labels..].iter().all(|column| column.numeric);
    let (labels, values) = all.split_at(labels);
    let cut = |parts: usize| -> Vec<Vec<usize>> {
        values.chunks(values.len().div_ceil(parts)).map(|part| [labels, part].concat()).collect()
    };
    let parts = (1..=values.len())
        .filter(|_| is_grid)
        .map(cut)
        .find(|parts| parts.iter().all(|part| width(&names, part, 1) <= TABLE_WIDTH))
        .unwrap_or_else(|| vec![all.clone()]);
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        let gap = if is_grid && width(&names, part, 2) > TABLE_WIDTH { 1 } else { 2 };
        write_columns(out, table, &names, part, gap)?;
    }
    Ok(())
}

fn write_columns(
    out: &mut dyn Write,
    table: &Table,
    names: &[String],
    columns: &[usize],
    gap: u16,
) -> io::Result<()> {
    let two_lines = columns.iter().any(|&at| names[at].contains('\n'));
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(presets::NOTHING).set_header(columns.iter().map(|&at| {
        let name = &names[at];
        if two_lines && !name.contains('\n') { format!("\n{name}") } else { name.clone() }
    }));
    drawn.add_rows(table.rows.iter().map(|row| columns.iter().map(|&at| terminal(&row[at]))));
    for (column, &at) in drawn.column_iter_mut().zip(columns) {
        column.set_padding((0, gap));
        if table.columns[at].numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    drawn.lines().try_for_each(|line| writeln!(out, "{INDENT}{}", line.trim_end()))
}
