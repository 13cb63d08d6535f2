//! `linkgauge run`: its flags, and the request that they make.

mod perftest;
mod remarks;

use std::time::Duration;

use anyhow::Result;
use bench_defs::request::{Cache, Memory, Pairs, Traffic};
use bench_defs::{Benchmark, Op, Request, Transport, Width, size};
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use results::render::Format;
use strum::VariantArray;

use crate::exit::Exit;
use crate::job::Launch;
use crate::session;
use crate::values::{count, each_once, one_of, seconds};

const EXAMPLES: &str = "\
Sizes take K, M, G or T, all powers of 1024. The flags of NVSHMEM's perftest work as they are.

Examples:
  linkgauge run
  linkgauge run atomic-bw -a add,fetch_add -e 64K --transport mpi
  linkgauge run atomic-lat put-lat --transport ucx --output latency.jsonl
  linkgauge run put-bw -b 1M -e 1M --np 8 --pairs all
  mpirun -np 2 --host a,b linkgauge run put-bw --format csv
  srun --mpi=pmix linkgauge run atomic-bw --format nvshmem";

const SWEEP: &str = "Sweep";
const METHOD: &str = "Method";
const PAIRS: &str = "Many PEs";

#[derive(Debug, Parser)]
#[command(name = "run", after_help = EXAMPLES, args_override_self = true)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// What to measure [default: atomic-bw prefetch]
    #[arg(value_name = "BENCHMARK", value_parser = one_of(Benchmark::VARIANTS))]
    benchmarks: Vec<Benchmark>,
    /// What carries the operations between PEs
    #[arg(long, value_name = "NAME", default_value = "auto")]
    #[arg(value_parser = names_or("auto", Transport::VARIANTS))]
    transport: String,

    /// The smallest size [default: the benchmark's, 8 for atomic-bw]
    #[arg(short = 'b', long, alias = "min_size", value_name = "SIZE", help_heading = SWEEP)]
    #[arg(value_parser = size::parse)]
    min_size: Option<u64>,
    /// The largest size [default: the benchmark's, 4M for atomic-bw]
    #[arg(short = 'e', long, alias = "max_size", value_name = "SIZE", help_heading = SWEEP)]
    #[arg(value_parser = size::parse)]
    max_size: Option<u64>,
    /// The factor from one size to the next [default: 2]
    #[arg(short = 'f', long, value_name = "N", value_parser = count::<u64>, help_heading = SWEEP)]
    step: Option<u64>,
    /// The atomic operations, with commas between [default: all]
    #[arg(short, long, alias = "atomic_op", value_name = "OPS", help_heading = SWEEP)]
    #[arg(value_delimiter = ',', action = clap::ArgAction::Set)]
    #[arg(value_parser = names_or("all", Op::VARIANTS))]
    atomic_op: Vec<String>,
    /// The bits in an atomic's word [default: 64]
    #[arg(long, value_name = "BITS", value_parser = width(), help_heading = SWEEP)]
    width: Option<Width>,
    /// Aim every atomic at one word
    #[arg(long, help_heading = SWEEP)]
    contend: bool,
    /// Both PEs of a pair issue at once
    #[arg(long, help_heading = SWEEP)]
    bidir: bool,
    /// Where the buffers of mpi and ucx lie [default: host]
    #[arg(long, value_name = "KIND", value_parser = one_of(Memory::VARIANTS), help_heading = SWEEP)]
    memory: Option<Memory>,
    /// prefetch: also measure under each kind of memory advice
    #[arg(long, help_heading = SWEEP)]
    advise: bool,
    /// host-copy: align GPU buffers to 64 KiB GPU pages
    #[arg(long, help_heading = SWEEP)]
    align_gpu_pages: bool,

    /// The rounds in one sample [default: sized to the timer]
    #[arg(short = 'n', long, value_name = "N", value_parser = count::<u64>, help_heading = METHOD)]
    iters: Option<u64>,
    /// The untimed rounds before the first sample [default: automatic]
    #[arg(short, long, alias = "warmup_iters", value_name = "N", help_heading = METHOD)]
    #[arg(value_parser = count::<u64>)]
    warmup_iters: Option<u64>,
    #[arg(long, value_name = "SECONDS", value_parser = seconds(0.001..=3600.0))]
    #[arg(help_heading = METHOD, help = format!(
        "How long one point may go on sampling [default: {}]",
        Request::default().budget.as_secs_f64()
    ))]
    budget: Option<Duration>,
    /// The blocks in a GPU transport's grid [default: automatic]
    #[arg(short, long, value_name = "N", value_parser = count::<u32>, help_heading = METHOD)]
    ctas: Option<u32>,
    /// The threads in each block [default: automatic]
    #[arg(short, long, alias = "threads_per_cta", value_name = "N", help_heading = METHOD)]
    #[arg(value_parser = count::<u32>)]
    threads_per_cta: Option<u32>,
    /// A grid barrier after each round, as perftest has
    #[arg(long, help_heading = METHOD)]
    round_barrier: bool,
    /// The operations in flight on a CPU transport [default: automatic]
    #[arg(long, value_name = "N", value_parser = count::<u64>, help_heading = METHOD)]
    window: Option<u64>,
    /// On shared memory, whose cache holds the data when an operation starts; origin is the method
    /// of OSU and ucx_perftest [default: target]
    #[arg(long, value_name = "WHOSE", value_parser = one_of(Cache::VARIANTS), help_heading = METHOD)]
    cache: Option<Cache>,

    /// Which ordered pairs to measure [default: first, which is PE 0 to PE 1]
    #[arg(long, value_name = "WHICH", value_parser = one_of(Pairs::VARIANTS), help_heading = PAIRS)]
    pairs: Option<Pairs>,
    /// Measure pairs that share no PE at the same time; all pairs, unless --pairs is given
    #[arg(long, help_heading = PAIRS)]
    concurrent: bool,
    /// Every other PE hits PE 0 at once
    #[arg(long, conflicts_with_all = ["pairs", "concurrent", "bidir"], help_heading = PAIRS)]
    incast: bool,

    #[command(flatten)]
    session: session::Flags,
    /// How to print the result [default: table]
    #[arg(long, value_parser = one_of(Format::VARIANTS), help_heading = session::RESULT)]
    format: Option<Format>,
    #[command(flatten)]
    perftest: perftest::Flags,
}

fn names_or<T: Copy + Into<&'static str>>(any: &'static str, names: &[T]) -> PossibleValuesParser {
    PossibleValuesParser::new([any].into_iter().chain(names.iter().map(|&name| name.into())))
}

fn width() -> impl TypedValueParser<Value = Width> {
    let bits = PossibleValuesParser::new(["32", "64"]);
    bits.map(|bits| if bits == "32" { Width::Bits32 } else { Width::Bits64 })
}

impl Args {
    fn request(&self) -> Request {
        let default = Request::default();
        // Only `all` and `auto` fail to parse: clap has refused every other unknown name.
        let ops: Result<Vec<Op>, _> = self.atomic_op.iter().map(|name| name.parse()).collect();
        Request {
            benchmarks: each_once(&self.benchmarks, &default.benchmarks),
            transport: self.transport.parse().ok(),
            ops: each_once(&ops.unwrap_or_default(), &default.ops),
            min_size: self.min_size,
            max_size: self.max_size,
            step: self.step.unwrap_or(default.step),
            iters: self.iters,
            warmup_iters: self.warmup_iters,
            budget: self.budget.unwrap_or(default.budget),
            ctas: self.ctas,
            threads_per_cta: self.threads_per_cta,
            round_barrier: self.round_barrier,
            window: self.window,
            cache: self.cache.unwrap_or(default.cache),
            width: self.width.unwrap_or(default.width),
            contend: self.contend,
            bidir: self.bidir,
            memory: self.memory,
            pairs: self.pairs.unwrap_or(if self.concurrent { Pairs::All } else { default.pairs }),
            traffic: match (self.incast, self.concurrent) {
                (true, _) => Traffic::Incast,
                (_, true) => Traffic::Concurrent,
                _ => Traffic::Alone,
            },
            advise: self.advise,
            align_gpu_pages: self.align_gpu_pages,
            ..default
        }
    }

    fn launch(&self) -> Result<Launch> {
        let mut launch = self.session.launch(self.request())?;
        launch.notes = remarks::about(self, &launch.request);
        launch.notes.extend(self.perftest.remarks());
        Ok(launch)
    }
}

/// The launch that `linkgauge run ARGUMENTS` would make, or why they are bad.
pub fn parse(arguments: &[String]) -> Result<Launch> {
    let arguments = [&["run".to_owned()], arguments].concat();
    let launch = Args::try_parse_from(&arguments)?.launch()?;
    Ok(Launch { arguments, ..launch })
}

pub fn execute(args: &Args) -> Result<Exit> {
    args.session.conduct(&args.launch()?, args.format)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(arguments: &str) -> Launch {
        parse(&shell_words::split(arguments).unwrap()).unwrap()
    }

    #[test]
    fn no_flags_ask_for_the_main_job() {
        let launch = launch("");
        assert_eq!((launch.request, launch.notes), (Request::default(), Vec::new()));
    }

    #[test]
    fn every_flag_reaches_the_request() {
        let found = launch(
            "atomic-bw host-copy prefetch atomic-bw --transport ucx -b 16 -e 1k -f 4 -a xor,add,xor \
             --width 32 --contend --bidir --memory gpu --advise --align-gpu-pages -n 2K -w 0 \
             --budget 0.5 -c 3 -t 64 --round-barrier --window 7 --cache origin \
             --pairs ring --concurrent --gpus 1,0",
        );
        let expected = Request {
            benchmarks: vec![Benchmark::AtomicBw, Benchmark::HostCopy, Benchmark::Prefetch],
            suites: Vec::new(),
            filter: None,
            transport: Some(Transport::Ucx),
            ops: vec![Op::Xor, Op::Add],
            min_size: Some(16),
            max_size: Some(1024),
            step: 4,
            iters: Some(2048),
            warmup_iters: Some(0),
            budget: Duration::from_millis(500),
            ctas: Some(3),
            threads_per_cta: Some(64),
            round_barrier: true,
            window: Some(7),
            cache: Cache::Origin,
            width: Width::Bits32,
            contend: true,
            bidir: true,
            memory: Some(Memory::Gpu),
            pairs: Pairs::Ring,
            traffic: Traffic::Concurrent,
            gpus: Some(vec![1, 0]),
            advise: true,
            align_gpu_pages: true,
        };
        assert_eq!((found.request, found.notes), (expected, Vec::new()));
    }

    #[test]
    fn perftests_spellings_work_and_the_last_of_a_repeated_flag_counts() {
        let theirs = "--min_size 8 --max_size 1M --warmup_iters 2 --threads_per_cta 32 -a inc \
                      --atomic_op set -e 2M";
        assert_eq!(launch(theirs).request, launch("-b 8 -e 2M -w 2 -t 32 -a set").request);
    }

    #[test]
    fn concurrent_alone_means_all_pairs() {
        assert_eq!(launch("--concurrent").request.pairs, Pairs::All);
    }

    #[test]
    fn flags_that_do_nothing_are_named() {
        let notes = launch("put-bw --transport shm -a add --advise --gpus 1 -s warp --cudagraph")
            .notes
            .join("\n");
        for flag in ["--atomic-op", "--advise", "--gpus", "--scope", "--cudagraph"] {
            assert!(notes.contains(flag), "{flag} in {notes}");
        }
        assert!(launch("atomic-bw -b 4").notes[0].contains("first whole word"));
    }
}
