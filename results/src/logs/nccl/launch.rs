//! One run of a program of nccl-tests, whichever layout it was read from.

use itertools::Itertools;

use super::factor::Factor;
use super::row::{Figures, Half, Row};
use crate::logs::collective;
use crate::logs::found::{Found, with_value, with_wrong_data};
use crate::logs::names::{NCCL_PROGRAMS, NcclProgram};
use crate::{Point, Run, Unit, text};

pub const TOOL: &str = "nccl-tests";

pub struct Launch {
    pub run: Run,
    /// What all its points share. Its `ranks` are those of the list of devices.
    pub point: Point,
    /// The program's name or path, if it gave one.
    pub program: Option<String>,
    /// The programs that the lines before it mention, as an echoed command does.
    pub mentioned: Vec<NcclProgram>,
    pub rows: Vec<Row>,
    /// Its check is the largest error, which need not be zero, and not a count of wrong elements.
    pub checks_by_error: bool,
    /// The count in its footer. Without one, it was cut short.
    pub out_of_bounds: Option<u64>,
}

/// The known programs whose names are in `text`.
pub fn programs_in(text: &str) -> impl Iterator<Item = NcclProgram> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names = words.filter_map(|word| word.trim_end_matches("_mpi").strip_suffix("_perf"));
    names.filter_map(|name| NCCL_PROGRAMS.into_iter().find(|program| program.name == name))
}

impl Launch {
    pub fn new() -> Self {
        let mut point = collective::point("allreduce", "", "nccl");
        point.key.memory = Some("gpu".into());
        Self {
            run: Run { tool: TOOL.into(), transport: Some("nccl".into()), ..Run::default() },
            point,
            program: None,
            mentioned: Vec::new(),
            rows: Vec::new(),
            checks_by_error: false,
            out_of_bounds: None,
        }
    }

    /// Takes the group of each entry in the list of devices, and the GPUs that an entry stands for.
    pub fn set_devices(&mut self, groups: &[i64], gpus_each: u32) {
        let together = groups.iter().filter(|&group| *group == groups[0]).count();
        let ranks = u32::try_from(together).ok().and_then(|count| count.checked_mul(gpus_each));
        collective::set_ranks(&mut self.point, ranks.filter(|&ranks| ranks > 0));
        if together < groups.len() {
            self.point.key.add_variant("several groups at once");
        }
    }

    pub fn finish(mut self, found: &mut Found) {
        self.rows.retain(|row| row.size > 0);
        self.add_points(found);
        if self.out_of_bounds.is_none() {
            found.cut_short(&format!("The run of {TOOL}"));
        }
    }

    fn add_points(&mut self, found: &mut Found) {
        if self.rows.is_empty() {
            return;
        }
        let programs = self.programs();
        let shown = Factor::of(&self.rows);
        let ranks_of =
            |&program: &NcclProgram| self.ranks(program).or(shown.ranks(program.counts_as));
        let ranks = programs.iter().map(ranks_of).all_equal_value().ok().flatten();
        if ranks.or(self.point.key.ranks) == Some(1) {
            return found.note(format!("A run of {TOOL} on one rank is left out: it has no peer."));
        }
        let Some(&program) = programs.first() else {
            return found
                .note(format!("A program of {TOOL} that linkgauge does not know is left out."));
        };
        self.point.key.benchmark = programs.iter().map(|program| program.benchmark).join("-or-");
        if programs.len() > 1 {
            found.note(format!(
                "The log of {TOOL} does not say which program ran, so the benchmark is {}. \
                 A line such as `# {}_perf` above its output would tell.",
                self.point.key.benchmark, program.name
            ));
        }
        if ranks != self.point.key.ranks {
            collective::set_ranks(&mut self.point, ranks);
        }
        if ranks.is_none() {
            found.note(format!("The log of {TOOL} has no whole list of its ranks."));
        }
        let factor_of = |program: &NcclProgram| Some(program.counts_as.bus_factor(ranks?));
        let factor = programs.iter().map(factor_of).all_equal_value().ok().flatten();
        self.add_rows(program, factor.or(shown.value()), found);
    }

    fn add_rows(&self, program: NcclProgram, factor: Option<f64>, found: &mut Found) {
        let wrong = self.wrong_halves();
        for row in &self.rows {
            for (half, in_place) in row.halves.iter().zip([false, true]) {
                let mut point = Point { unit: Unit::GigabytesPerSecond, ..self.point.clone() };
                let key = &mut point.key;
                let reduction = row.reduction().filter(|_| program.reduces);
                key.op = reduction.unwrap_or(&key.benchmark).into();
                key.size_bytes = row.size;
                key.dtype = Some(row.dtype.into());
                key.in_place = in_place;
                if let Some(root @ 1..) = row.root {
                    key.add_variant(&format!("root {root}"));
                }
                if let Some(reason) = wrong(half) {
                    found.add(&self.run, with_wrong_data(point, &reason));
                } else if let Some(figures) = half.figures {
                    found.add(&self.run, self.measured(point, figures, factor));
                }
            }
        }
    }

    /// Its value is the bus bandwidth, or the time if that is 0.00 and there is no `factor`.
    fn measured(&self, point: Point, figures: Figures, factor: Option<f64>) -> Point {
        let Figures { time, busbw: printed, .. } = figures;
        let algbw = time.rate(point.key.size_bytes);
        let derived = algbw.zip(factor).map(|(algbw, factor)| algbw.times(factor));
        let busbw = derived.filter(|&derived| printed.agrees(derived));
        let busbw = busbw.map_or(printed, |derived| printed.or(derived));
        let algbw = algbw.map(|algbw| algbw.value);
        let point = Point { time_us: Some(time.value), algbw, ..point };
        if busbw.value > 0.0 || algbw.is_none() {
            with_value(&self.run, point, busbw)
        } else {
            with_value(&self.run, Point { unit: Unit::Microseconds, ..point }, time)
        }
    }

    /// The programs that it may be.
    fn programs(&self) -> Vec<NcclProgram> {
        if let Some(name) = &self.program {
            return Vec::from_iter(programs_in(name).last());
        }
        let fits = |program: &NcclProgram| self.rows.iter().all(|row| row.could_be_from(*program));
        let mut programs = Vec::from_iter(NCCL_PROGRAMS.into_iter().filter(fits));
        if programs.len() > 1 {
            let with_ranks =
                Vec::from_iter(programs.iter().copied().filter(|&p| self.ranks(p).is_some()));
            programs = if with_ranks.is_empty() { programs } else { with_ranks };
        }
        match self.mentioned[..] {
            [mentioned] if programs.contains(&mentioned) => vec![mentioned],
            _ => programs,
        }
    }

    /// A list of devices that was shortened by hand gives itself away by the bus bandwidth.
    fn ranks(&self, program: NcclProgram) -> Option<u32> {
        let counted = self.rows.iter().find_map(Row::shares).filter(|_| program.counts_per_rank());
        let fits = |&ranks: &u32| {
            self.rows.iter().all(|row| row.has_factor(program.counts_as.bus_factor(ranks)))
        };
        counted.or(self.point.key.ranks.filter(fits))
    }

    /// Gives the reason why a half has wrong data, if it has.
    fn wrong_halves(&self) -> impl Fn(&Half) -> Option<String> + use<> {
        let is_off = |half: &Half| half.check.is_some_and(|check| check != 0.0);
        let any_is_off = self.rows.iter().flat_map(|row| &row.halves).any(is_off);
        let out_of_bounds = self.out_of_bounds.unwrap_or(0);
        let checks_by_error = self.checks_by_error;
        move |half| {
            if is_off(half) && !checks_by_error {
                let count = half.check.unwrap_or_default() as usize;
                Some(format!("{TOOL} found {}", text::count(count, "wrong element")))
            } else if out_of_bounds > 0 && (is_off(half) || !any_is_off) {
                Some(format!("{TOOL} found values out of bounds, and does not say at which sizes"))
            } else {
                None
            }
        }
    }
}
