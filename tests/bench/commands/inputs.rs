//! Results of any size, made from the records of one real run.

use std::fs;
use std::path::{Path, PathBuf};

use linkgauge_tests::{Execute, linkgauge};
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// About 330 points, with something for each format.
const REAL: &str = "run atomic-bw put-bw send-lat allreduce --transport mpi -e 4M --budget 0.002";
const FIGURES: [&str; 3] = ["value", "ci_low", "ci_high"];

/// It makes each when it is first asked for.
pub struct Inputs {
    home: PathBuf,
    real: Option<Value>,
    random: Random,
    empty_folders: usize,
}

/// The pairs of a job with one PE on each of `hosts`, and what each measures.
#[derive(Clone, Copy)]
enum Job {
    /// The whole real run, from each of so many PEs to the next.
    Ring(usize),
    /// One point between all pairs of so many hosts.
    Survey(usize),
}

impl Inputs {
    pub fn new(home: &Path) -> Self {
        Self { home: home.into(), real: None, random: Random::seed_from_u64(1), empty_folders: 0 }
    }

    /// The arguments that `word` stands for: `@KIND:NUMBER:NUMBER` is an input, and any other itself.
    pub fn expand(&mut self, word: &str) -> Vec<String> {
        let Some(name) = word.strip_prefix('@') else { return vec![word.into()] };
        let mut parts = name.split(':');
        let kind = parts.next().unwrap();
        let numbers: Vec<usize> = parts.map(|number| number.parse().unwrap()).collect();
        let mut path = self.home.join(name);
        match (kind, &numbers[..]) {
            ("sizes", &[count]) => {
                return vec![Vec::from_iter((1..=count).map(|n| (n * 24).to_string())).join(",")];
            }
            ("sides", &[count]) => {
                return (0..count).flat_map(|n| self.expand(&format!("@side:{n}:10:1"))).collect();
            }
            ("empty", []) => {
                self.empty_folders += 1;
                path.set_extension(self.empty_folders.to_string());
                fs::create_dir(&path).unwrap();
            }
            _ if path.exists() => {}
            ("matrix", &[count]) => fs::write(&path, matrix(count)).unwrap(),
            ("ring", &[pairs]) => self.save(&path, Job::Ring(pairs), 0, 1.0),
            ("survey", &[hosts]) => self.save(&path, Job::Survey(hosts), 0, 1.0),
            ("nights", &[count, pairs]) => {
                let level = |night| if night < count * 2 / 3 { 1.0 } else { 0.8 };
                self.fill(&path, Job::Ring(pairs), (0..count).map(|night| (night, level(night))));
            }
            ("side", &[side, count, pairs]) => {
                self.fill(&path, Job::Ring(pairs), turns(side, count))
            }
            ("surveys", &[side, hosts]) => self.fill(&path, Job::Survey(hosts), turns(side, 10)),
            _ => panic!("there is no input {word}"),
        }
        vec![path.display().to_string()]
    }

    fn fill(&mut self, folder: &Path, job: Job, launches: impl Iterator<Item = (usize, f64)>) {
        fs::create_dir(folder).unwrap();
        for (day, level) in launches {
            self.save(&folder.join(format!("{day}.jsonl")), job, day, level);
        }
    }

    fn save(&mut self, file: &Path, job: Job, day: usize, level: f64) {
        let real = self.real.get_or_insert_with(|| {
            linkgauge(REAL).args(["--format", "json"]).finish().exits(0).json()
        });
        let mut lines = vec![json!({"record": "header", "format": 1}).to_string()];
        lines.push(job.run(real["run"].clone(), day).to_string());
        let mut points = real["points"].as_array().unwrap().clone();
        if let Job::Survey(_) = job {
            points.retain(|point| point["benchmark"] == "put-bw" && point["size_bytes"] == 1 << 20);
        }
        for mut point in points {
            let figures = FIGURES.map(|name| point[name].as_f64());
            let samples = point["samples"].as_array().unwrap().clone();
            for (origin, target) in job.pairs() {
                let factor = level * self.random.random_range(0.97..1.03);
                for (name, figure) in FIGURES.into_iter().zip(figures) {
                    point[name] = figure.map(|figure| figure * factor).into();
                }
                point["samples"] =
                    samples.iter().map(|one| one.as_f64().unwrap() * factor).collect();
                point["origin"] = origin.into();
                point["target"] = target.into();
                // As in a real file, the kind of record comes first.
                lines.push(point.to_string().replacen('{', r#"{"record":"point","#, 1));
            }
        }
        lines.push(json!({"record": "end", "complete": true}).to_string());
        fs::write(file, lines.join("\n") + "\n").unwrap();
    }
}

/// The day and the level of each launch of a side that takes turns with the others.
fn turns(side: usize, launches: usize) -> impl Iterator<Item = (usize, f64)> {
    (0..launches).map(move |block| (block * 100 + side, 1.0 + side as f64 / 50.0))
}

fn matrix(configurations: usize) -> String {
    let values = Vec::from_iter(1..=configurations);
    format!(
        "launches = 6\nrun = ['atomic-lat -a add --budget 0.002 --transport shm']\n\
         [matrix]\nenv.UCX_RNDV_THRESH = {values:?}\n"
    )
}

impl Job {
    fn hosts(self) -> usize {
        match self {
            Self::Ring(pairs) => pairs + 1,
            Self::Survey(hosts) => hosts,
        }
    }

    fn pairs(self) -> impl Iterator<Item = (usize, usize)> {
        let all =
            (0..self.hosts()).flat_map(move |from| (0..self.hosts()).map(move |to| (from, to)));
        all.filter(move |&(from, to)| match self {
            Self::Ring(_) => to == from + 1,
            Self::Survey(_) => to != from,
        })
    }

    fn run(self, mut run: Value, day: usize) -> Value {
        let hosts = Vec::from_iter((0..self.hosts()).map(|rank| format!("node{rank:03}")));
        let pe = |(rank, host): (usize, &String)| {
            let mut pe = run["pes"][0].clone();
            pe["rank"] = rank.into();
            pe["host"] = host.as_str().into();
            pe
        };
        run["pes"] = hosts.iter().enumerate().map(pe).collect();
        run["host_setups"][0]["hosts"] = hosts.into();
        run["started"] = (1.8e9 + 86_400.0 * day as f64).into();
        run["record"] = "run".into();
        run
    }
}
