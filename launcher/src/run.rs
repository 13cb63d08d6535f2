//! `linkgauge run`: from its flags to a launch.

mod args;
mod perftest;
mod remarks;
mod repeat;

use anyhow::{Result, bail};

pub use self::args::Args;
use crate::exit::{Exit, Usage};
use crate::job::Launch;
use crate::rank_env::RankEnv;

impl Args {
    /// The launch, before its worker has been asked.
    pub fn launch(&self) -> Result<Launch> {
        self.session.launch(self.request())
    }

    /// Refuses `launch` if its worker would, and notes the flags that do nothing in it.
    pub fn review(&self, launch: &mut Launch) -> Result<(), Usage> {
        launch.validate()?;
        let idle = launch.catalogue().map(|known| remarks::about(self, &launch.request, known));
        launch.notes = idle.into_iter().flatten().chain(self.perftest.remarks()).collect();
        Ok(())
    }
}

pub fn execute(args: &Args) -> Result<Exit> {
    if args.launches.is_some() && RankEnv::here().is_some() {
        bail!(Usage(
            "--launches starts its own jobs: run it without mpirun or srun, also in a batch script"
                .into()
        ));
    }
    let mut launch = args.launch()?;
    launch.ask_worker()?;
    args.review(&mut launch)?;
    match args.launches {
        Some(count) => {
            repeat::execute(launch, count as usize, args.format, &args.session.options())
        }
        None => args.session.conduct(&launch, args.format),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use bench_defs::request::{Cache, Memory, Pairs, Traffic};
    use bench_defs::{Op, Request, Sizes, Width};
    use clap::Parser;
    use itertools::Itertools;

    use super::*;
    use crate::made_up;

    fn reviewed(arguments: &str) -> Result<Launch> {
        let args = Args::try_parse_from(format!("run {arguments}").split_whitespace())?;
        let mut launch = Launch { inventory: Some(made_up::inventory()), ..args.launch()? };
        args.review(&mut launch)?;
        Ok(launch)
    }

    fn launch(arguments: &str) -> Launch {
        reviewed(arguments).unwrap()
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
             --pairs ring --concurrent --gpus 1,0 --param rails=2",
        );
        let expected = Request {
            benchmarks: ["atomic-bw", "host-copy", "prefetch"].map(String::from).into(),
            suites: Vec::new(),
            filter: None,
            transport: Some("ucx".into()),
            params: [("rails".into(), "2".into())].into(),
            ops: vec![Op::Xor, Op::Add],
            min_size: Some(16),
            max_size: Some(1024),
            step: 4,
            listed_sizes: Vec::new(),
            iters: Some(2048),
            warmup_iters: Some(0),
            budget: Some(Duration::from_millis(500)),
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
            groups: Default::default(),
            dtype: Default::default(),
            in_place: false,
            both_placements: false,
            advise: true,
            align_gpu_pages: true,
            doctor: false,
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
    fn listed_sizes_are_measured_once_each_in_rising_order() {
        let Launch { request, notes, .. } = launch("put-bw atomic-bw --sizes 1M,64,1001,3,1000,64");
        assert_eq!(request.sizes(Sizes::Bytes(8, 16)), [3, 64, 1000, 1001, 1 << 20]);
        assert_eq!(request.sizes(Sizes::Words(8, 16)), [8, 64, 1000, 1 << 20]);
        assert!(!request.may_stop_early());
        assert_eq!(notes, ["--sizes 3,1001: atomic-bw rounds to whole 8-byte words"]);
        assert_eq!(launch("atomic-lat --sizes 64").notes, ["--sizes has no effect on atomic-lat"]);
        let too_many = format!("--sizes {}", (1..=1001).join(","));
        for (flags, message) in [
            ("--sizes 64 -e 1K", "cannot be used with"),
            ("--sizes 64,0", "--sizes must be at least 1 byte"),
            ("--sizes 64,,8", "expected a number"),
            (&too_many, "the limit is 1000"),
        ] {
            let error = reviewed(flags).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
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

    #[test]
    fn what_a_flag_acts_on_follows_from_the_benchmarks_spec() {
        let flags = "--transport shm -e 1K --window 2 --width 32 --contend --bidir";
        for (benchmark, idle) in [
            ("strided-put", "--width --contend"),
            ("allreduce", "--contend --bidir --window"),
            ("atomic-lat", "-e/--max-size --window"),
            ("prefetch", "--transport --width --contend --bidir --window"),
        ] {
            let notes = launch(&format!("{benchmark} {flags}")).notes;
            let named = notes.iter().filter_map(|note| note.split(' ').next());
            assert_eq!(Vec::from_iter(named).join(" "), idle, "{benchmark}");
        }
        assert_eq!(launch("put-bw --transport nvshmem --gpus 1").notes, [""; 0]);
    }

    #[test]
    fn the_last_param_of_a_name_counts() {
        let request =
            launch("strided-put --param stride=64 --param rails=2 --param stride=4K").request;
        assert_eq!(Vec::from_iter(request.params.values()), ["2", "4K"]);
    }

    #[test]
    fn what_the_worker_does_not_declare_is_refused() {
        for (arguments, message) in [
            ("strided-get", "strided-put"),
            ("--transport tcp", "shm, ucx"),
            ("put-bw --param stride=4K", "no --param \"stride\""),
            ("strided-put --param stride=1", "from 8 to"),
            ("strided-put --param stride", "expected KEY=VALUE"),
            ("strided-put --param =4K", "expected KEY=VALUE"),
        ] {
            let error = reviewed(arguments).unwrap_err();
            assert!(error.is::<Usage>() || error.is::<clap::Error>(), "{error}");
            assert!(error.to_string().contains(message), "{error}");
        }
    }
}
