//! Decides what the table, Markdown and HTML say of a result.

use std::collections::HashMap;
use std::hash::Hash;

use super::page::{Block, Column, Page, Table};
use super::{Options, text};
use crate::Report;

/// Groups in the order of their first members, which is the order of measuring.
pub(super) fn group_by<T, K: Clone + Eq + Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut places = HashMap::new();
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let place = *places.entry(key(&item)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(item);
    }
    groups
}

pub(super) fn page(report: &Report, _options: &Options) -> Page {
    let mut page = Page::default();
    page.push(Block::Title(format!("linkgauge {}", report.run.label)));
    if !report.complete {
        page.push(Block::Alert("This result is incomplete.".into()));
    }
    let points = report.points.iter().map(|p| {
        let value = text::value(p).map(|value| format!("{} {}", text::number(value), p.unit));
        vec![
            text::key(&p.key),
            p.status.to_string(),
            value.or(p.reason.clone()).unwrap_or_default(),
        ]
    });
    let cases = report.cases.iter().map(|c| {
        vec![
            format!("{}/{}", c.suite, c.name),
            c.status.to_string(),
            c.reason.clone().unwrap_or_default(),
        ]
    });
    let columns = ["what", "status", "result"].map(Column::text).into();
    page.push(Block::Table(Table {
        columns,
        rows: points.chain(cases).collect(),
        ..Table::default()
    }));
    page.list("Errors", report.errors.clone());
    page.list("Warnings", report.warnings.clone());
    page.list("Notes", report.notes.clone());
    page
}
