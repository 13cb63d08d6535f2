//! The cases of `linkgauge check`, suite by suite.

use crate::render::options::Options;
use crate::render::page::{Block, Column, Page, Table};
use crate::{Case, Report, Status, group_by, text};

pub fn describe(page: &mut Page, report: &Report, options: &Options) {
    for (suite, cases) in group_by(&report.cases, |&case| &case.suite) {
        page.push(Block::Heading(format!("check {suite}: {}", tally(&cases))));
        let reasons = group_by(cases.iter().filter_map(|case| case.reason.as_ref()), |&text| text);
        let numbers: std::collections::HashMap<_, _> =
            reasons.iter().map(|(text, _)| *text).zip(1..).collect();
        // PEs that agree on a case share its row.
        let alike = group_by(&cases, |&case| {
            (&case.name, case.status, &case.reason, options.all_rows.then_some(case.rank))
        });
        let rows = alike.into_iter().map(|((name, status, reason, _), cases)| {
            let ranks = text::some_of(cases.iter().map(|case| case.rank.to_string()), 8);
            let note = reason.as_ref().map(|reason| format!("({})", numbers[reason]));
            vec![verdict(status).into(), name.clone(), ranks, note.unwrap_or_default()]
        });
        let columns = ["result", "case", "PEs", "reason"].map(Column::text).into();
        let table = Table { columns, rows: rows.collect(), ..Table::default() };
        page.push(Block::Table(table.without_empty_columns()));
        let notes =
            reasons.iter().map(|(text, _)| (format!("({})", numbers[text]), text.to_string()));
        page.push(Block::Facts(notes.collect()));
    }
}

fn verdict(status: Status) -> &'static str {
    match status {
        Status::Ok => "pass",
        Status::Failed => "FAIL",
        Status::Waived => "waived",
    }
}

/// `12 cases: 10 passed, 2 waived`.
pub fn tally(cases: &[&Case]) -> String {
    let kinds = [(Status::Ok, "passed"), (Status::Failed, "FAILED"), (Status::Waived, "waived")];
    let count = |status| cases.iter().filter(|case| case.status == status).count();
    text::breakdown("case", &kinds.map(|(status, name)| (count(status), name)))
}
