//! The findings, what was compared to reach them, and what was not.

use crate::analysis::analyse;
use crate::render::options::Options;
use crate::render::page::{Block, Page};
use crate::{Finding, Report, text};

const MOST_LINES: usize = 10;

pub fn describe(page: &mut Page, report: &Report, options: &Options) {
    let analysis = analyse(report);
    if analysis == Default::default() {
        return;
    }
    let capped =
        |lines: Vec<String>| text::some_lines(lines, options.most(MOST_LINES), "--all-rows");
    page.push(Block::Heading("Findings".into()));
    page.push(match analysis.findings.len() {
        0 => Block::Text("There are none within what was compared.".into()),
        count => Block::Alert(format!("{}:", text::count(count, "finding"))),
    });
    page.push(Block::List(capped(analysis.findings.iter().map(line).collect())));
    page.list("Compared", capped(analysis.compared));
    page.list("Not compared", capped(analysis.not_compared));
}

pub fn line(finding: &Finding) -> String {
    format!("{}: {}", finding.kind, finding.text)
}
