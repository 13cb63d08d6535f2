//! `linkgauge run --launches`: one side of a comparison.

use std::path::Path;

use anyhow::{Result, bail};
use results::render::{Format, Options};
use results::{Report, Run, compare};

use crate::exit::{Exit, Usage};
use crate::job::Launch;
use crate::launches::{self, Progress};
use crate::output::say;
use crate::{session, show, signals};

pub fn execute(
    mut launch: Launch,
    count: usize,
    format: Option<Format>,
    options: &Options,
) -> Result<Exit> {
    let format = format.unwrap_or(options.usual_format());
    show::suits_several(format)?;
    let folder = launch.output.take().expect("--launches requires --output");
    launch.progress = false;
    let _lock = launches::lock(&folder, "linkgauge")?;
    let files = Vec::from_iter((0..count).map(|index| launches::file(&folder, index)));
    let mut reports =
        files.iter().map(|file| earlier(file, &launch)).collect::<Result<Vec<_>>>()?;
    let done = reports.iter().flatten().count();
    launches::say_if_resuming(done, count);
    let mut progress = Progress::new(vec![0; count - done], done);
    signals::catch();
    for (file, slot) in files.iter().zip(&mut reports).filter(|(_, slot)| slot.is_none()) {
        progress.begin(&file.display().to_string());
        let Some(report) = launches::make(&launch)? else {
            bail!("stopped; the same command resumes the launches in {}", folder.display());
        };
        launches::save(file, &report)?;
        progress.end(0, &report);
        *slot = Some(report);
    }
    drop(progress);
    if done == count {
        say(
            "Nothing was launched, and these results are the earlier ones. To measure again, name \
             another --output.",
        );
    }
    let reports = Vec::from_iter(reports.into_iter().flatten());
    if !matches!(format, Format::Table | Format::Markdown) {
        return show::several(&reports, format, options);
    }
    let pooled = compare::pooled(reports);
    session::print(&pooled, pooled.status().into(), format, options)
}

/// What an earlier try of the same command left in `file`.
fn earlier(file: &Path, launch: &Launch) -> Result<Option<Report>> {
    if !file.exists() {
        return Ok(None);
    }
    let report = launches::read(file)?;
    let run = Run { arguments: launch.arguments.clone(), ..Run::default() };
    let asked = Report { run, ..Report::default() }.without_secrets().run;
    if !compare::flags(&report.run).iter().eq(&compare::flags(&asked)) {
        bail!(Usage(format!(
            "{} was measured by another command (linkgauge {}): repeat that one, or name another \
             --output",
            file.display(),
            shell_words::join(&report.run.arguments)
        )));
    }
    Ok(Some(report))
}
