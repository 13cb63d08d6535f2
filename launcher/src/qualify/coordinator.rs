//! From the hosts that have joined to the verdict, its files and its exit code.

use std::fs::{self, File};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use results::qualify::{self, Cluster, Tally};
use results::render::{self, Options};
use results::{Pe, Record, Report, Run, text};

use super::args::Args;
use super::hosts::Hosts;
use super::roll::Roll;
use crate::exit::{Exit, Usage};
use crate::job::Saver;
use crate::output;
use crate::trials::Roster;
use crate::worker::VERSION;

pub struct Coordinator<'a> {
    args: &'a Args,
    saver: Option<Saver>,
    started: Option<f64>,
}

impl<'a> Coordinator<'a> {
    /// Fails if a file cannot be written.
    pub fn new(args: &'a Args) -> Result<Self> {
        if let Some(path) = &args.bad_hosts {
            if args.output.as_ref() == Some(path) {
                bail!(Usage("--bad-hosts and --output name the same file".into()));
            }
            let opened = File::options().create(true).append(true).open(path);
            opened.with_context(|| format!("cannot write {}", path.display()))?;
        }
        let saver = args.output.as_ref().map(|path| Saver::new(path, args.force)).transpose()?;
        let started = SystemTime::now().duration_since(UNIX_EPOCH).ok().map(|t| t.as_secs_f64());
        Ok(Self { args, saver, started })
    }

    /// The job was refused, and leaves no result.
    pub fn withdraw(self) {
        self.saver.into_iter().for_each(Saver::withdraw);
    }

    pub fn conduct(mut self, roster: &mut Roster, roll: &Roll) -> Result<Exit> {
        let (tally, mut run) = self.measure(roster, roll);
        let (qualification, points) = tally.finish();
        let exit = qualification.verdict.into();
        let absent = (run.pes.len() as u32..).zip(roll.absent_hosts.iter().cloned());
        run.pes.extend(absent.map(|(rank, host)| Pe { rank, host, ..Pe::default() }));
        let run = Run {
            tool: "linkgauge".into(),
            version: VERSION.into(),
            label: self.args.label.clone().unwrap_or_default(),
            started: self.started,
            arguments: std::env::args_os().skip(1).map(|word| word.display().to_string()).collect(),
            ..run
        };
        let listed = self.write_bad_hosts(&qualification.bad_hosts);
        let has_measured = !qualification.compared.is_empty();

        let mut report = Report::default();
        self.record(&mut report, Record::Run(Box::new(run)));
        if has_measured {
            self.saver.iter_mut().for_each(Saver::commit);
        }
        points.into_iter().for_each(|point| self.record(&mut report, Record::Point(point.into())));
        self.record(&mut report, Record::Qualification(Box::new(qualification)));
        self.record(&mut report, Record::End { complete: true });

        let options = Options { all_rows: self.args.all_rows, ..Options::default() };
        let mut text = Vec::new();
        render::render(&report, self.args.format, &options, &mut text)?;
        output::print(&String::from_utf8(text)?)?;
        listed?;
        self.saver.as_mut().and_then(Saver::take_fault).map_or(Ok(exit), |fault| Err(fault.into()))
    }

    fn measure(&self, roster: &mut Roster, roll: &Roll) -> (Tally, Run) {
        let mut cluster = Hosts::new(roster, self.args.timeout);
        let wishes = self.args.wishes();
        let mut tally = Tally::default();
        let mut setups = None;
        let start = Instant::now();
        for seed in 0.. {
            let began = start.elapsed().as_secs_f64();
            let (mut judged, run) = match roll.hosts[..] {
                [] => Default::default(),
                _ => qualify::pass(&mut cluster, &roll.hosts, &wishes, seed),
            };
            roll.judge(&mut judged);
            setups.get_or_insert(run);
            let can_go_on = judged.has_measured && !cluster.is_stopped();
            let news = tally.add(judged, began, !cluster.is_stopped());
            let Some(length) = self.args.burn_in else { break };
            let pass = seed + 1;
            news.iter().for_each(|line| cluster.progress.say(format_args!("pass {pass}, {line}")));
            if !can_go_on || start.elapsed() >= length {
                break;
            }
        }
        (tally, setups.expect("there is at least one pass"))
    }

    fn record(&mut self, report: &mut Report, record: Record) {
        let record = record.without_secrets();
        self.saver.iter_mut().for_each(|saver| saver.append(&record));
        report.apply(record);
    }

    fn write_bad_hosts(&self, names: &[String]) -> Result<()> {
        let Some(path) = &self.args.bad_hosts else { return Ok(()) };
        let lines: String = names.iter().map(|name| text::terminal(name) + "\n").collect();
        fs::write(path, lines).with_context(|| format!("cannot write {}", path.display()))
    }
}
