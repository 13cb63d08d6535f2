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
    let most = if options.all_rows { usize::MAX } else { MOST_LINES };
    let capped = |mut lines: Vec<String>| {
        if lines.len() > most {
            let more = lines.split_off(most).len();
            lines.push(format!("and {more} more, which `--all-rows` lists"));
        }
        Block::List(lines)
    };
    page.push(Block::Heading("Findings".into()));
    page.push(match analysis.findings.len() {
        0 => Block::Text("There are none within what was compared.".into()),
        count => Block::Alert(format!("{}:", text::count(count, "finding"))),
    });
    page.push(capped(analysis.findings.iter().map(line).collect()));
    for (heading, lines) in
        [("Compared", analysis.compared), ("Not compared", analysis.not_compared)]
    {
        if !lines.is_empty() {
            page.push(Block::Heading(heading.into()));
            page.push(capped(lines));
        }
    }
}

pub fn line(finding: &Finding) -> String {
    format!("{}: {}", finding.kind, finding.text)
}
