//! What a report says, apart from how a terminal, Markdown or HTML shows it.
//!
//! Text goes in as it is. Each writer escapes it for its own medium.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Page {
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "body", rename_all = "lowercase")]
pub enum Block {
    Title(String),
    Heading(String),
    Text(String),
    /// Something that the reader must not miss.
    Alert(String),
    /// Names, each with its value.
    Facts(Vec<(String, String)>),
    List(Vec<String>),
    /// Lines for a shell, which are never broken.
    Code(Vec<String>),
    Table(Table),
    /// A table that HTML shades by speed.
    HeatMap(Table),
    /// HTML leaves it out, since it has a figure of the same.
    Histogram(Histogram),
    /// A long table, closed until it is clicked. Only HTML has this block and those below.
    Folded(Table),
    /// The answer: sentences in pieces, each with whether it is a configuration's name.
    Verdict(Vec<Vec<(String, bool)>>),
    Figure(Figure),
    FoldedFigure(Figure),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Table {
    pub caption: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    /// By row and column, the class of `style.css` by which HTML shades a cell.
    pub classes: BTreeMap<usize, BTreeMap<usize, String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Column {
    pub name: String,
    /// It is set flush right.
    pub numeric: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Histogram {
    pub caption: String,
    /// Each bin's range in words, and its count.
    pub bins: Vec<(String, usize)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Figure {
    pub caption: String,
    /// Names, each with its SVG.
    pub legend: Vec<(String, String)>,
    pub panels: Vec<(String, String)>,
    /// The panels in a row.
    pub across: usize,
}

impl Column {
    pub fn text(name: impl Into<String>) -> Self {
        Self { name: name.into(), numeric: false }
    }
}

impl Page {
    /// Adds a block, unless it has nothing to say.
    pub fn push(&mut self, block: Block) {
        let empty = match &block {
            Block::Title(text) | Block::Heading(text) | Block::Text(text) | Block::Alert(text) => {
                text.is_empty()
            }
            Block::Facts(facts) => facts.is_empty(),
            Block::List(items) | Block::Code(items) => items.is_empty(),
            Block::Table(table) | Block::HeatMap(table) | Block::Folded(table) => {
                table.rows.is_empty()
            }
            Block::Histogram(histogram) => histogram.bins.is_empty(),
            Block::Verdict(sentences) => sentences.is_empty(),
            Block::Figure(figure) | Block::FoldedFigure(figure) => figure.panels.is_empty(),
        };
        if !empty {
            self.blocks.push(block);
        }
    }

    /// Without the folded tables, which plain text and Markdown do not have.
    pub(super) fn unfolded(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| !matches!(block, Block::Folded(_)))
    }

    /// Adds a list under a heading, or neither if the list is empty.
    pub fn list(&mut self, heading: impl Into<String>, items: Vec<String>) {
        if !items.is_empty() {
            self.blocks.extend([Block::Heading(heading.into()), Block::List(items)]);
        }
    }
}

impl Table {
    pub fn new(caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..Self::default() }
    }

    /// Starts a row, which must get the same columns as every other, in the same order.
    pub fn row(&mut self) -> &mut Self {
        self.rows.push(Vec::new());
        self
    }

    pub fn text(&mut self, column: impl Display, cell: impl Display) {
        self.add(column, false, cell);
    }

    pub fn number(&mut self, column: impl Display, cell: impl Display) {
        self.add(column, true, cell);
    }

    fn add(&mut self, column: impl Display, numeric: bool, cell: impl Display) {
        if self.rows.len() == 1 {
            self.columns.push(Column { name: column.to_string(), numeric });
        }
        self.rows.last_mut().expect("a row was started").push(cell.to_string());
    }

    /// Gives a class to the cell that was added last.
    pub fn shade(&mut self, class: impl Display) {
        let row = self.rows.len() - 1;
        self.classes.entry(row).or_default().insert(self.rows[row].len() - 1, class.to_string());
    }

    /// Shades the cell that was added last, the darker the further its speed is below the best.
    pub fn shade_by_share(&mut self, share: f64) {
        self.shade(format!("heat{:.0}", (1.0 - share).clamp(0.0, 0.6) * 10.0));
    }

    /// Leaves out the columns that are empty in every row, of a table with no shading.
    pub fn without_empty_columns(mut self) -> Self {
        for at in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| row[at].is_empty()) {
                self.columns.remove(at);
                self.rows.iter_mut().for_each(|row| drop(row.remove(at)));
            }
        }
        self
    }
}

impl Histogram {
    /// A line of text for each bin. A bin that holds anything has a bar.
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        const BAR: usize = 40;
        let width = self.bins.iter().map(|(range, _)| range.len()).max().unwrap_or(0);
        let most = self.bins.iter().map(|&(_, count)| count).max().unwrap_or(0).max(1);
        self.bins.iter().map(move |(range, count)| {
            format!("{range:>width$} |{:<BAR$} {count}", "#".repeat((count * BAR).div_ceil(most)))
        })
    }
}
