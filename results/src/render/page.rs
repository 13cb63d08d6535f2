//! What a report says, apart from how a terminal, Markdown or HTML shows it.
//!
//! Text goes in as it is. Each writer escapes it for its own medium.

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
    Table(Table),
    /// A table with a class of `style.css` for each cell, by which HTML shades it.
    Shaded {
        table: Table,
        classes: Vec<Vec<String>>,
    },
    /// A long table that only HTML has, closed until it is clicked.
    Folded(Table),
    Matrix(Matrix),
    Histogram(Histogram),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Table {
    pub caption: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

/// A table that HTML shades as a heat map.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Matrix {
    pub table: Table,
    /// For each cell, how good its value is: the best is 1, and one half as good is 0.5.
    pub merits: Vec<Vec<Option<f64>>>,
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

impl Column {
    pub fn text(name: impl Into<String>) -> Self {
        Self { name: name.into(), numeric: false }
    }

    pub fn number(name: impl Into<String>) -> Self {
        Self { name: name.into(), numeric: true }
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
            Block::List(items) => items.is_empty(),
            Block::Table(table)
            | Block::Shaded { table, .. }
            | Block::Folded(table)
            | Block::Matrix(Matrix { table, .. }) => table.rows.is_empty(),
            Block::Histogram(histogram) => histogram.bins.is_empty(),
        };
        if !empty {
            self.blocks.push(block);
        }
    }

    /// The blocks that plain text and Markdown have.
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
    /// Leaves out the columns that are empty in every row.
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
