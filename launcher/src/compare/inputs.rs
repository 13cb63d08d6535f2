//! Turns the files and folders that `compare` is given into named configurations.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use results::Report;
use results::compare::{Design, Order, Side};

use crate::campaign::Folder;
use crate::exit::Usage;
use crate::saved::{self, cannot_read};
use crate::verdicts::Gathered;

pub fn gather(paths: &[PathBuf]) -> Result<Gathered> {
    let mut all = Gathered {
        sides: Vec::new(),
        order: Order::Unknown,
        design: Design::default(),
        warnings: Vec::new(),
    };
    let mut origins = Vec::new();
    for path in paths {
        if let Some(campaign) = Folder::existing(path)? {
            let mut campaign = campaign.gather()?;
            if paths.len() == 1 {
                return Ok(campaign);
            }
            if !campaign.design.screening.is_empty() {
                campaign.sides.retain(|side| !side.launches.is_empty());
            }
            origins
                .extend(campaign.sides.iter().map(|s| format!("{} in {}", s.name, path.display())));
            all.sides.append(&mut campaign.sides);
            all.warnings.append(&mut campaign.warnings);
            continue;
        }
        let launches = if path.is_dir() {
            folder(path, &mut all.warnings)?
        } else {
            results::open(path).with_context(|| cannot_read(path))?
        };
        origins.push(path.display().to_string());
        all.sides.push(Side { name: name(path, &launches), launches });
    }
    if all.sides.len() < 2 {
        bail!(Usage(format!(
            "{} is no campaign's folder, so it is one configuration: name another to compare it with",
            paths[0].display()
        )));
    }
    if !all.sides.iter().map(|side| &side.name).all_unique() {
        let numbered = !origins.iter().all_unique();
        for ((side, origin), number) in all.sides.iter_mut().zip(origins).zip(1..) {
            side.name = if numbered { format!("{origin} ({number})") } else { origin };
        }
    }
    Ok(all)
}

/// The label that all its launches have, or else the file's name.
fn name(path: &Path, launches: &[Report]) -> String {
    let measured = launches.iter().filter(|launch| !launch.points.is_empty());
    let own = if path.is_dir() { path.file_name() } else { path.file_stem() };
    match measured.map(|launch| &launch.run.label).all_equal_value() {
        Ok(label) if !label.is_empty() => label.clone(),
        _ => own.unwrap_or(path.as_os_str()).display().to_string(),
    }
}

fn folder(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<Report>> {
    let mut launches = Vec::new();
    // Opening a pipe would wait for ever. A broken link is an error, which `open` gives.
    let is_special = |file: &PathBuf| file.metadata().is_ok_and(|metadata| !metadata.is_file());
    let (mut skipped, files): (Vec<_>, Vec<_>) =
        saved::entries(path)?.into_iter().partition(is_special);
    let opened = saved::read_all(&files, results::open);
    for (file, opened) in files.into_iter().zip(opened) {
        match opened {
            // A few digits may repeat by chance, but not a whole series of launches.
            Ok(reports)
                if reports.len() > 1 && launches.windows(reports.len()).any(|w| w == reports) =>
            {
                warnings
                    .push(format!("{} repeated another file and did not count.", file.display()));
            }
            Ok(reports) => launches.extend(reports),
            Err(error) if saved::holds_no_measurement(&error) => {
                if saved::is_named_as_launch(&file) {
                    let errors = vec![format!("{}: {error}", file.display())];
                    launches.push(Report { errors, ..Report::default() });
                } else {
                    skipped.push(file);
                }
            }
            Err(error) => return Err(error).with_context(|| cannot_read(&file)),
        }
    }
    ensure!(!launches.is_empty(), "{} holds no result and no log", path.display());
    if !skipped.is_empty() {
        let files = results::text::some_of(skipped.iter().sorted().map(|file| file.display()), 5);
        warnings.push(format!("Not read, as they are no results or logs: {files}."));
    }
    Ok(launches)
}
