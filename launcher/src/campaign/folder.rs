//! A campaign's folder: `campaign.json`, a folder of launches for each configuration, the same again
//! under `screening`, and `report.html`.

use std::fs::{self, File};
use std::io::{BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use results::compare::{Comparison, Design, Order, Side, screening};
use results::render::html;
use results::{Report, secrets};

use super::file::Campaign;
use super::manifest::Manifest;
use crate::exit::Usage;
use crate::launches::{self, whole};
use crate::saved::{self, MANIFEST, cannot_read};
use crate::verdicts::Gathered;

const REPORT: &str = "report.html";
const SCREENING: &str = "screening";

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Screening,
    Finals,
}

/// A launch that is planned.
pub struct Slot {
    pub configuration: usize,
    pub file: PathBuf,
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
            manifest.validate()?;
            Ok(Some(manifest))
        };
        let manifest = read().with_context(|| cannot_read(&file))?;
        Ok(manifest.map(|manifest| Self { path: path.into(), manifest, _lock: None }))
    }

    /// Takes `path` for this campaign, afresh or to resume it.
    pub fn claim(path: &Path, campaign: &Campaign, seed: Option<u64>) -> Result<Self> {
        let shown = path.display();
        let lock = launches::lock(path, "campaign")?;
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
        folder.make_room()?;
        Ok(Self { _lock: Some(lock), ..folder })
    }

    fn create(path: &Path, campaign: &Campaign, seed: u64) -> Result<Self> {
        let folder =
            Self { path: path.into(), manifest: Manifest::new(campaign, seed), _lock: None };
        let ours =
            (0..campaign.configurations.len()).map(|one| folder.launches(Stage::Finals, one));
        let mut ours =
            ours.chain([path.join(REPORT)]).chain(campaign.screens.then(|| path.join(SCREENING)));
        if let Some(taken) = ours.find(|path| path.symlink_metadata().is_ok()) {
            bail!("{} exists and belongs to no campaign: name another --output", taken.display());
        }
        folder.write_manifest()?;
        Ok(folder)
    }

    fn write_manifest(&self) -> Result<()> {
        let text = serde_json::to_string(&self.manifest)? + "\n";
        whole(&self.path.join(MANIFEST), |draft| Ok(fs::write(draft, text)?))
    }

    /// Makes the folders of the planned launches, which shows before any of them that it can be done.
    fn make_room(&self) -> Result<()> {
        let slots = self.slots();
        for folder in slots.iter().filter_map(|slot| slot.file.parent()).unique() {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot write {}", folder.display()))?;
        }
        Ok(())
    }

    pub fn seed(&self) -> u64 {
        self.manifest.seed
    }

    fn plan(&self, stage: Stage) -> &[Vec<usize>] {
        if stage == Stage::Screening { &self.manifest.screening } else { &self.manifest.blocks }
    }

    /// A configuration's folder: its number, which is unique, and the letters and digits of its name.
    fn launches(&self, stage: Stage, configuration: usize) -> PathBuf {
        let name = self.manifest.configurations[configuration].to_lowercase();
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let number = (configuration + 1).to_string();
        let mut folder = [&*number].into_iter().chain(words).join("-");
        folder.truncate(48);
        match stage {
            Stage::Screening => self.path.join(SCREENING).join(folder),
            Stage::Finals => self.path.join(folder),
        }
    }

    /// Each launch that is planned so far, in order.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for stage in [Stage::Screening, Stage::Finals] {
            for (block, order) in self.plan(stage).iter().enumerate() {
                slots.extend(order.iter().map(|&configuration| Slot {
                    configuration,
                    file: launches::file(&self.launches(stage, configuration), block),
                }));
            }
        }
        slots
    }

    /// What the last launches that are planned are for.
    pub fn purpose(&self) -> String {
        let Manifest { configurations, blocks, screening, seed, .. } = &self.manifest;
        let all = configurations.len();
        let launches: usize = blocks.iter().map(Vec::len).sum();
        match (screening.last(), blocks.first()) {
            (None, _) => format!("{launches} launches, in an order shuffled from seed {seed}"),
            (Some(round), None) => {
                format!(
                    "screening, round {}: {} of {all} configurations",
                    screening.len(),
                    round.len()
                )
            }
            (Some(_), Some(block)) => {
                format!("{launches} fresh launches of {} of the {all} configurations", block.len())
            }
        }
    }

    /// Plans what follows the last round of screening. False if everything was planned already.
    pub fn advance(&mut self, launches: usize) -> Result<bool> {
        if !self.manifest.blocks.is_empty() {
            return Ok(false);
        }
        let step = screening::next(self.sides(Stage::Screening)?);
        self.manifest.plan(step, launches);
        self.write_manifest()?;
        self.make_room()?;
        Ok(true)
    }

    fn sides(&self, stage: Stage) -> Result<Vec<Side>> {
        let read = |file: &Path| {
            if file.exists() {
                return launches::read(file);
            }
            Ok(Report {
                errors: vec![format!("{} is missing", file.display())],
                ..Report::default()
            })
        };
        let side = |(index, name): (usize, &String)| {
            let folder = self.launches(stage, index);
            let planned = self.plan(stage).iter().filter(|block| block.contains(&index)).count();
            let files = Vec::from_iter((0..planned).map(|block| launches::file(&folder, block)));
            let made = files.iter().rposition(|file| file.exists()).map_or(0, |last| last + 1);
            let launches =
                saved::read_all(&files[..made], read).into_iter().collect::<Result<_>>()?;
            Ok(Side { name: secrets::text(name), launches })
        };
        self.manifest.configurations.iter().enumerate().map(side).collect()
    }

    pub fn gather(&self) -> Result<Gathered> {
        let Manifest { recipes, matrix, blocks, .. } = &self.manifest;
        let mut design =
            Design { recipes: recipes.clone(), matrix: matrix.clone(), ..Design::default() };
        let mut sides = self.sides(Stage::Finals)?;
        let is_launched = |&side: &usize| !sides[side].launches.is_empty();
        let finals_began =
            blocks.first().is_some_and(|block| block.len() > 1 && block.iter().all(is_launched));
        if !self.manifest.screening.is_empty() {
            let screened = self.sides(Stage::Screening)?;
            // Until then the screening is all there is, and it has too few launches for a verdict.
            *if finals_began { &mut design.screening } else { &mut sides } = screened;
        }
        let slots = self.slots();
        let done = slots.iter().filter(|slot| slot.file.exists()).count();
        let unfinished = (done < slots.len() || blocks.is_empty()).then(|| {
            let path = self.path.display();
            let so_far = if blocks.is_empty() { " planned so far" } else { "" };
            let all = slots.len();
            format!(
                "The campaign in {path} is unfinished: it has {done} of its {all} launches{so_far}."
            )
        });
        Ok(Gathered { sides, order: Order::Blocks, design, warnings: Vec::from_iter(unfinished) })
    }

    pub fn write_report(&self, comparison: &Comparison) -> Result<PathBuf> {
        let path = self.path.join(REPORT);
        let mut page = Vec::new();
        html::comparison(comparison, &mut page)?;
        whole(&path, |draft| Ok(fs::write(draft, page)?))?;
        Ok(path)
    }
}
