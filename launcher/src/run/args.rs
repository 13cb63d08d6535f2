//! The flags of `linkgauge run`, and the request that they make.

use std::time::Duration;

use bench_defs::numbers::Dtype;
use bench_defs::request::{Cache, Groups, Memory, Pairs, Traffic};
use bench_defs::{Op, Request, Width, size};
use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use results::render::Format;
use strum::VariantArray;

use super::perftest;
use crate::values::{assignment, count, each_once, one_of, seconds};
use crate::{launches, session};

const EXAMPLES: &str = "\
Sizes take K, M, G or T, all powers of 1024. The flags of NVSHMEM's perftest work as they are.

Examples:
  linkgauge run
  linkgauge run atomic-bw -a add,fetch_add -e 64K --transport mpi
  linkgauge run atomic-lat put-lat --transport ucx --output latency.jsonl
  linkgauge run put-bw --sizes 64,1000,1M --launches 10 --output before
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
    #[arg(value_name = "BENCHMARK")]
    benchmarks: Vec<String>,
    /// What carries the operations between PEs
    #[arg(long, value_name = "NAME", default_value = "auto")]
    transport: String,
    /// An option of a benchmark or a transport, as `linkgauge list` names them; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    param: Vec<(String, String)>,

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
    pub(super) step: Option<u64>,
    /// These sizes, with commas between, in place of a sweep
    #[arg(long, value_name = "LIST", value_parser = size::parse, help_heading = SWEEP)]
    #[arg(value_delimiter = ',', action = clap::ArgAction::Set)]
    #[arg(conflicts_with_all = ["min_size", "max_size", "step"])]
    sizes: Vec<u64>,
    /// The atomic operations, with commas between [default: all]
    #[arg(short, long, alias = "atomic_op", value_name = "OPS", help_heading = SWEEP)]
    #[arg(value_delimiter = ',', action = clap::ArgAction::Set)]
    #[arg(value_parser = ops())]
    pub(super) atomic_op: Vec<String>,
    /// The bits in an atomic's word [default: 64]
    #[arg(long, value_name = "BITS", value_parser = width(), help_heading = SWEEP)]
    pub(super) width: Option<Width>,
    /// Aim every atomic at one word
    #[arg(long, help_heading = SWEEP)]
    contend: bool,
    /// Both PEs of a pair issue at once
    #[arg(long, help_heading = SWEEP)]
    bidir: bool,
    /// Where the buffers of mpi and ucx lie [default: host]
    #[arg(long, value_name = "KIND", value_parser = one_of(Memory::VARIANTS), help_heading = SWEEP)]
    memory: Option<Memory>,
    /// Collectives: the type of the elements [default: float32]
    #[arg(long, value_name = "TYPE", value_parser = one_of(Dtype::VARIANTS), help_heading = SWEEP)]
    pub(super) dtype: Option<Dtype>,
    /// Collectives: the input lies in the output's buffer
    #[arg(long, help_heading = SWEEP)]
    in_place: bool,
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
        "How long one point may go on sampling [default: {}, or less on a GPU]",
        bench_defs::catalogue::BUDGET.as_secs_f64()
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
    pub(super) cache: Option<Cache>,

    /// Which ordered pairs to measure [default: first, which is PE 0 to PE 1]
    #[arg(long, value_name = "WHICH", value_parser = one_of(Pairs::VARIANTS), help_heading = PAIRS)]
    pub(super) pairs: Option<Pairs>,
    /// Measure pairs that share no PE at the same time; all pairs, unless --pairs is given
    #[arg(long, help_heading = PAIRS)]
    pub(super) concurrent: bool,
    /// Collectives: which PEs make a group; a rail is the PEs of one rank on their hosts [default: all]
    #[arg(long, value_name = "WHICH", value_parser = one_of(Groups::VARIANTS), help_heading = PAIRS)]
    pub(super) groups: Option<Groups>,
    /// Every other PE hits PE 0 at once
    #[arg(long, conflicts_with_all = ["pairs", "concurrent", "bidir"], help_heading = PAIRS)]
    pub(super) incast: bool,

    #[command(flatten)]
    pub(super) session: session::Flags,
    /// Launch afresh this many times, each into a file in the folder that --output names; the same
    /// command resumes
    #[arg(long, value_name = "N", help_heading = session::RESULT)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=launches::MOST as i64))]
    #[arg(requires = "output", conflicts_with = "force")]
    pub(super) launches: Option<u32>,
    /// How to print the result [default: table]
    #[arg(long, value_parser = one_of(Format::VARIANTS), help_heading = session::RESULT)]
    pub(super) format: Option<Format>,
    #[command(flatten)]
    pub(super) perftest: perftest::Flags,
}

fn ops() -> PossibleValuesParser {
    PossibleValuesParser::new(["all"].into_iter().chain(Op::VARIANTS.iter().map(<&str>::from)))
}

fn width() -> impl TypedValueParser<Value = Width> {
    let bits = PossibleValuesParser::new(["32", "64"]);
    bits.map(|bits| if bits == "32" { Width::Bits32 } else { Width::Bits64 })
}

impl Args {
    pub(super) fn request(&self) -> Request {
        let default = Request::default();
        // Only `all` fails to parse: clap has refused every other unknown name.
        let ops: Result<Vec<Op>, _> = self.atomic_op.iter().map(|name| name.parse()).collect();
        let listed_sizes = self.sizes.iter().copied().sorted().dedup().collect_vec();
        Request {
            benchmarks: each_once(&self.benchmarks, &default.benchmarks),
            transport: (self.transport != "auto").then(|| self.transport.clone()),
            params: self.param.iter().cloned().collect(),
            ops: each_once(&ops.unwrap_or_default(), &default.ops),
            min_size: self.min_size.or(listed_sizes.first().copied()),
            max_size: self.max_size.or(listed_sizes.last().copied()),
            listed_sizes,
            step: self.step.unwrap_or(default.step),
            iters: self.iters,
            warmup_iters: self.warmup_iters,
            budget: self.budget,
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
            groups: self.groups.unwrap_or_default(),
            dtype: self.dtype.unwrap_or_default(),
            in_place: self.in_place,
            both_placements: self.format == Some(Format::Nccl) && !self.in_place,
            advise: self.advise,
            align_gpu_pages: self.align_gpu_pages,
            ..default
        }
    }
}
