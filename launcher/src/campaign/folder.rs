//! A campaign's folder: `campaign.json`, a folder of launches for each configuration, `report.html`.
//!
//! Every file appears whole or not at all, so a launch is done exactly if its file is there.

use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use results::compare::{Comparison, Order, Side};
use results::render::html;
use results::store::{self, Journal};
use results::{FORMAT, Record, Report, secrets};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::file::Campaign;
use crate::exit::Usage;
use crate::verdicts::Gathered;

const MANIFEST: &str = "campaign.json";
const REPORT: &str = "report.html";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// Of the campaign file.
    sha256: String,
    seed: u64,
    configurations: Vec<String>,
    /// For each block, its configurations in the order of launching.
    blocks: Vec<Vec<usize>>,
}

pub struct Folder {
    path: PathBuf,
    manifest: Manifest,
    /// Held while the campaign runs.
    _lock: Option<File>,
}

impl Folder {
    /// `None` if `path` is not a campaign's folder.
    pub fn existing(path: &Path) -> Result<Option<Self>> {
        let file = path.join(MANIFEST);
        let read = || -> Result<Option<Manifest>> {
            let manifest: Manifest = match File::open(&file) {
                Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    return Ok(None);
                }
                opened => serde_json::from_reader(BufReader::new(opened?))?,
            };
            let Manifest { format, configurations: names, blocks, .. } = &manifest;
            ensure!(*format <= FORMAT, "it has format {format}: use a newer linkgauge");
            let known = blocks.iter().flatten().all(|&index| index < names.len());
            ensure!(known && names.iter().all_unique() && names.len() >= 2, "it is damaged");
            Ok(Some(manifest))
        };
        let manifest = read().with_context(|| format!("cannot read {}", file.display()))?;
        Ok(manifest.map(|manifest| Self { path: path.into(), manifest, _lock: None }))
    }

    /// Takes `path` for this campaign, afresh or to resume it.
    pub fn claim(path: &Path, campaign: &Campaign, seed: Option<u64>) -> Result<Self> {
        let shown = path.display();
        let lock = fs::create_dir_all(path).and_then(|()| File::open(path));
        let lock = lock.with_context(|| format!("cannot use the folder {shown}"))?;
        // Any other error is from a file system without locks, as some clusters have.
        let busy = flock(&lock, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK);
        ensure!(!busy, "another campaign is running in {shown}");
        let folder = match Self::existing(path)? {
            Some(folder) if folder.manifest.sha256 != campaign.digest => bail!(Usage(format!(
                "the campaign file has changed since the campaign in {shown} began, so it cannot \
                 be resumed: restore the file, or name another --output"
            ))),
            Some(folder) if seed.is_some_and(|seed| seed != folder.seed()) => {
                bail!(Usage(format!("the campaign in {shown} began with --seed {}", folder.seed())))
            }
            Some(folder) => folder,
            // 32 bits, which every reader of JSON keeps exactly.
            None => Self::create(path, campaign, seed.unwrap_or(rand::random::<u32>().into()))?,
        };
        for index in 0..campaign.configurations.len() {
            let launches = folder.launches(index);
            fs::create_dir_all(&launches).with_context(|| cannot_write(&launches))?;
        }
        Ok(Self { _lock: Some(lock), ..folder })
    }

    fn create(path: &Path, campaign: &Campaign, seed: u64) -> Result<Self> {
        let configurations = Vec::from_iter(campaign.configurations.iter().map(|c| c.name.clone()));
        let blocks = shuffled(configurations.len(), campaign.launches, seed);
        let sha256 = campaign.digest.clone();
        let manifest = Manifest { format: FORMAT, sha256, seed, configurations, blocks };
        let folder = Self { path: path.into(), manifest, _lock: None };
        let ours = (0..campaign.configurations.len()).map(|index| folder.launches(index));
        if let Some(taken) = ours.chain([path.join(REPORT)]).find(|p| p.symlink_metadata().is_ok())
        {
            bail!("{} exists and belongs to no campaign: name another --output", taken.display());
        }
        let text = serde_json::to_string(&folder.manifest)? + "\n";
        whole(&path.join(MANIFEST), |draft| Ok(fs::write(draft, text)?))?;
        Ok(folder)
    }

    pub fn seed(&self) -> u64 {
        self.manifest.seed
    }

    /// A configuration's folder: its number, which is unique, and the letters and digits of its name.
    fn launches(&self, configuration: usize) -> PathBuf {
        let name = self.manifest.configurations[configuration].to_lowercase();
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let number = (configuration + 1).to_string();
        let mut folder = [&*number].into_iter().chain(words).join("-");
        folder.truncate(48);
        self.path.join(folder)
    }

    fn launch(&self, block: usize, configuration: usize) -> PathBuf {
        self.launches(configuration).join(format!("launch-{:03}.jsonl", block + 1))
    }

    /// The block and configuration of each launch that is still to be made, in order.
    pub fn due(&self) -> Vec<(usize, usize)> {
        let blocks = self.manifest.blocks.iter().enumerate();
        let all = blocks.flat_map(|(block, order)| order.iter().map(move |&index| (block, index)));
        all.filter(|&(block, index)| !self.launch(block, index).exists()).collect()
    }

    pub fn save(&self, block: usize, configuration: usize, report: &Report) -> Result<()> {
        let Report { run, points, warnings, notes, errors, complete, .. } = report.clone();
        let mut records = vec![Record::Run(Box::new(run))];
        records.extend(points.into_iter().map(|point| Record::Point(Box::new(point))));
        records.extend(warnings.into_iter().map(|text| Record::Warning { text }));
        records.extend(notes.into_iter().map(|text| Record::Note { text }));
        records.extend(errors.into_iter().map(|text| Record::Error { text }));
        records.push(Record::End { complete });
        whole(&self.launch(block, configuration), |draft| {
            let mut journal = Journal::create(draft, true)?;
            Ok(records.iter().try_for_each(|record| journal.append(record))?)
        })
    }

    pub fn gather(&self) -> Result<Gathered> {
        let due = self.due();
        let mut sides = Vec::new();
        for (index, name) in self.manifest.configurations.iter().enumerate() {
            let files: Vec<_> =
                (0..self.manifest.blocks.len()).map(|block| self.launch(block, index)).collect();
            let made = files.iter().rposition(|file| file.exists()).map_or(0, |last| last + 1);
            let read = |file: &PathBuf| {
                if !file.exists() {
                    let errors = vec![format!("{} is missing", file.display())];
                    return Ok(Report { errors, ..Report::default() });
                }
                store::read(file).with_context(|| {
                    format!("cannot read {} (remove it to have it launched again)", file.display())
                })
            };
            let launches = files[..made].iter().map(read).collect::<Result<_>>()?;
            sides.push(Side { name: secrets::text(name), launches });
        }
        let all: usize = self.manifest.blocks.iter().map(Vec::len).sum();
        let unfinished = (!due.is_empty()).then(|| {
            let path = self.path.display();
            let done = all - due.len();
            format!("The campaign in {path} is unfinished: it has {done} of its {all} launches.")
        });
        Ok(Gathered { sides, order: Order::Blocks, warnings: unfinished.into_iter().collect() })
    }

    pub fn write_report(&self, comparison: &Comparison) -> Result<PathBuf> {
        let path = self.path.join(REPORT);
        let mut page = Vec::new();
        html::comparison(comparison, &mut page)?;
        whole(&path, |draft| Ok(fs::write(draft, page)?))?;
        Ok(path)
    }
}

fn shuffled(configurations: usize, blocks: usize, seed: u64) -> Vec<Vec<usize>> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let block = |_| {
        let mut order: Vec<usize> = (0..configurations).collect();
        order.shuffle(&mut random);
        order
    };
    (0..blocks).map(block).collect()
}

/// Has `write` fill a hidden file, which then takes the name `path`.
fn whole(path: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = path.with_file_name(".linkgauge-draft");
    let finish = || File::open(&draft)?.sync_all().and_then(|()| fs::rename(&draft, path));
    write(&draft).and_then(|()| Ok(finish()?)).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::shuffled;

    #[test]
    fn every_order_is_as_likely_and_the_seed_decides() {
        let mut counts: HashMap<Vec<usize>, usize> = HashMap::new();
        shuffled(3, 60_000, 1).into_iter().for_each(|order| *counts.entry(order).or_default() += 1);
        assert!(
            counts.len() == 6 && counts.values().all(|n| (9600..10_400).contains(n)),
            "{counts:?}"
        );
        assert_eq!(shuffled(3, 10, 7), shuffled(3, 10, 7));
        assert_ne!(shuffled(3, 10, 7), shuffled(3, 10, 8));
    }
}
