//! A comparison's tables. A verdict has a sign as well as a colour.

use bench_defs::size;

use super::Part;
use super::comparison::{Curve, Lookup};
use crate::compare::{Comparison, GapKind, PointComparison, Verdict};
use crate::render::layout::group_by;
use crate::render::layout::section::Section;
use crate::render::page::{Block, Column, Table};
use crate::render::text;

const VERDICTS: [(Verdict, &str); 4] = [
    (Verdict::Faster, "▲"),
    (Verdict::Slower, "▼"),
    (Verdict::Same, "="),
    (Verdict::Inconclusive, "?"),
];
/// The curves side by side in one grid.
const GRID_COLUMNS: usize = 14;
const MOST_GRIDS: usize = 4;

/// Text, and its class.
type Cell = (String, String);

fn plain(text: impl ToString) -> Cell {
    (text.to_string(), String::new())
}

fn cell(judged: Option<&PointComparison>) -> Cell {
    let Some(judged) = judged else { return plain("-") };
    let sign = VERDICTS.iter().find(|(verdict, _)| *verdict == judged.verdict).map_or("", |v| v.1);
    (format!("{} {sign}", text::significant(judged.speedup, 3)), judged.verdict.to_string())
}

fn shaded(caption: String, columns: Vec<Column>, rows: impl Iterator<Item = Vec<Cell>>) -> Part {
    let (rows, classes) = rows.map(|row| row.into_iter().unzip()).unzip();
    Part::Shaded { table: Table { caption, columns, rows }, classes }
}

/// The summary, with the configurations' names picked out: they are often ordinary words.
pub fn sentences(comparison: &Comparison, names: &[String]) -> Part {
    let pieces = |sentence: &String| {
        let (mut pieces, mut rest) = (Vec::new(), sentence.as_str());
        while !rest.is_empty() {
            let begins = |name: &&String| {
                rest.strip_prefix(*name).is_some_and(|after| {
                    after.is_empty() || after.starts_with([' ', ',', '.', ':', ';'])
                })
            };
            let name =
                names.iter().filter(begins).map(String::len).max().filter(|&length| length > 0);
            let (piece, after) =
                rest.split_at(name.or(rest.find(' ').map(|at| at + 1)).unwrap_or(rest.len()));
            pieces.push((piece.to_string(), name.is_some()));
            rest = after;
        }
        pieces
    };
    Part::Verdict(comparison.summary.iter().map(pieces).collect())
}

/// Each configuration's path and launches, and its points by verdict.
pub fn scoreboard(comparison: &Comparison) -> Part {
    let mut columns =
        vec![Column::text("configuration"), Column::text("path"), Column::number("launches")];
    columns.extend(VERDICTS.map(|(verdict, sign)| Column::number(format!("{sign} {verdict}"))));
    columns.push(Column::number("failed, waived or missing"));
    let rows = comparison.configurations.iter().enumerate().map(|(index, configuration)| {
        let name = &configuration.name;
        let launches = match (configuration.launches, configuration.broken_launches) {
            (all, 0) => plain(all),
            (all, broken) => plain(format!("{all} ({broken} broken)")),
        };
        let paths = group_by(&configuration.points, |point| point.path);
        let paths = plain(text::words(paths.iter().map(|(path, _)| path.to_string())));
        let role = if index == 0 { " (baseline)" } else { "" };
        let mut row = vec![plain(format!("{name}{role}")), paths, launches];
        row.extend(VERDICTS.map(|(verdict, _)| {
            let own = comparison.comparisons.iter().filter(|judged| judged.candidate == *name);
            match own.filter(|judged| judged.verdict == verdict).count() {
                _ if index == 0 => plain(""),
                0 => plain(0),
                count => (count.to_string(), verdict.to_string()),
            }
        }));
        let gaps = comparison.gaps.iter().filter(|gap| gap.configuration == *name);
        let failed = gaps.clone().any(|gap| gap.status == GapKind::Failed);
        let count = group_by(gaps, |&gap| (&gap.key, gap.unit)).len();
        row.push((count.to_string(), if failed { "failed" } else { "" }.into()));
        row
    });
    let percent = (comparison.threshold * 1e6).round() / 1e4;
    shaded(format!("Points by verdict. The same means within {percent}%."), columns, rows)
}

/// Grids of speedups to take in at a glance, and every figure behind them in a folded table.
pub fn tables<'a>(section: &Section<'a>, curves: &[Curve<'a>], lookup: &Lookup<'a>) -> Vec<Part> {
    let candidates = 1..lookup.names.len();
    let points =
        || curves.iter().flat_map(|(title, points)| points.iter().map(move |&like| (title, like)));
    let judged = candidates.clone().flat_map(|index| {
        points().filter_map(move |(title, like)| Some((title, lookup.judged(index, like)?)))
    });
    let rows: Vec<_> = judged.map(|(title, judged)| row(title, judged)).collect();
    if rows.is_empty() {
        return Vec::new();
    }
    let signs = text::words(VERDICTS.map(|(verdict, sign)| format!("{sign} {verdict}")));
    let mut parts =
        vec![Part::Block(Block::Text(format!("Against {}: {signs}.", lookup.names[0])))];
    let sizes = section.sizes();
    if let [only] = sizes[..] {
        let mut columns = vec![Column::text(size::format(only))];
        columns.extend(lookup.names[1..].iter().map(Column::number));
        let rows = points().map(|(title, like)| {
            let cells = candidates.clone().map(|index| cell(lookup.judged(index, like)));
            [plain(title)].into_iter().chain(cells).collect()
        });
        parts.push(shaded(String::new(), columns, rows));
    } else if curves.len() <= GRID_COLUMNS * MOST_GRIDS {
        for index in candidates {
            parts.extend(
                curves.chunks(GRID_COLUMNS).map(|curves| grid(index, curves, &sizes, lookup)),
            );
        }
    }
    let mut columns: Vec<_> = ["candidate", "work"].map(Column::text).into();
    let [baseline, candidate] =
        ["baseline", "candidate"].map(|side| format!("{side} {}", section.unit));
    columns.extend(["size", &baseline, &candidate, "speedup", "interval"].map(Column::number));
    columns.extend([Column::text("verdict"), Column::number("more launches needed")]);
    let caption = format!("{} with values and intervals", text::count(rows.len(), "comparison"));
    parts.push(Part::Folded(Table { caption, columns, rows }.without_empty_columns()));
    parts
}

fn grid<'a>(candidate: usize, curves: &[Curve<'a>], sizes: &[u64], lookup: &Lookup<'a>) -> Part {
    let mut columns = vec![Column::text("size")];
    columns.extend(curves.iter().map(|(title, _)| Column::number(title)));
    let rows = sizes.iter().map(|&size| {
        let likes =
            curves.iter().map(|(_, points)| points.iter().find(|p| p.key.size_bytes == size));
        let cells = likes.map(|like| cell(like.and_then(|like| lookup.judged(candidate, like))));
        [plain(size::format(size))].into_iter().chain(cells).collect()
    });
    shaded(format!("{} against {}", lookup.names[candidate], lookup.names[0]), columns, rows)
}

fn row(title: &str, judged: &PointComparison) -> Vec<String> {
    vec![
        judged.candidate.clone(),
        title.into(),
        size::format(judged.key.size_bytes),
        text::number(judged.baseline_level.value),
        text::number(judged.candidate_level.value),
        text::number(judged.speedup),
        text::interval(judged.ci_low, judged.ci_high),
        judged.verdict.to_string(),
        judged.more_launches.map(|more| more.to_string()).unwrap_or_default(),
    ]
}
