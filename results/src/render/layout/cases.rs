//! The cases of `linkgauge check`, suite by suite.

use indexmap::IndexSet;

use crate::render::options::Options;
use crate::render::page::{Block, Page, Table};
use crate::{Case, HostNames, Report, Status, group_by, text};

pub fn describe(page: &mut Page, report: &Report, options: &Options) {
    let hosts = HostNames::of([&report.run]);
    for (suite, cases) in group_by(&report.cases, |&case| &case.suite) {
        page.push(Block::Heading(format!("check {suite}: {}", tally(&cases))));
        let reasons: IndexSet<_> = cases.iter().flat_map(|case| &case.reason).collect();
        let note = |reason: &String| Some(format!("({})", reasons.get_index_of(reason)? + 1));
        // PEs that agree on a case share its row.
        let alike = group_by(&cases, |&case| {
            (&case.name, case.status, &case.reason, options.all_rows.then_some(case.rank))
        });
        let mut table = Table::default();
        for ((name, status, reason, _), cases) in alike {
            table.row().text("result", verdict(status));
            table.text("case", name);
            table.text("PEs", text::some_of(cases.iter().map(|case| case.rank), 8));
            table.text("hosts", hosts.some_of(cases.iter().map(|case| case.rank), 2));
            table.text("reason", reason.as_ref().and_then(note).unwrap_or_default());
        }
        page.push(Block::Table(table.without_empty_columns()));
        let notes = reasons.iter().filter_map(|&reason| Some((note(reason)?, reason.clone())));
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
