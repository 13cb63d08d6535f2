//! Flags that do less than they seem to, for the benchmarks chosen.

use bench_defs::catalogue::Family;
use bench_defs::request::{Memory, Pairs};
use bench_defs::{Benchmark, Request};

use super::Args;

pub fn about(args: &Args, request: &Request) -> Vec<String> {
    let any = |test: fn(Benchmark) -> bool| request.benchmarks.iter().copied().any(test);
    let remote = any(Benchmark::is_remote);
    let atomic = any(|benchmark| benchmark.entry().family == Family::Atomic);
    let swept = any(|benchmark| benchmark != Benchmark::AtomicLat);
    let pipelined = any(|benchmark| benchmark.is_remote() && !benchmark.entry().latency);
    let flags = [
        ("--transport", request.transport.is_some(), remote),
        ("-b/--min-size", args.min_size.is_some(), swept),
        ("-e/--max-size", args.max_size.is_some(), swept),
        ("-f/--step", args.step.is_some(), swept),
        ("-a/--atomic-op", !args.atomic_op.is_empty(), atomic),
        ("--width", args.width.is_some(), atomic),
        ("--contend", args.contend, atomic),
        ("--bidir", args.bidir, remote),
        ("--memory", args.memory.is_some(), remote),
        ("--advise", args.advise, any(|benchmark| benchmark == Benchmark::Prefetch)),
        ("--align-gpu-pages", args.align_gpu_pages, any(|b| b == Benchmark::HostCopy)),
        ("-c/--ctas", args.ctas.is_some(), pipelined),
        ("-t/--threads-per-cta", args.threads_per_cta.is_some(), pipelined),
        ("--round-barrier", args.round_barrier, pipelined),
        ("--window", args.window.is_some(), pipelined),
        ("--cache", args.cache.is_some(), remote),
        ("--pairs", args.pairs.is_some(), remote),
        ("--concurrent", args.concurrent, remote),
        ("--incast", args.incast, remote),
    ];
    let chosen: Vec<&str> = request.benchmarks.iter().map(<&str>::from).collect();
    let idle = flags.into_iter().filter(|&(_, given, acts)| given && !acts);
    let mut remarks: Vec<String> =
        idle.map(|(flag, ..)| format!("{flag} has no effect on {}", chosen.join(", "))).collect();

    if remote && args.concurrent && request.pairs == Pairs::First {
        remarks.push("--concurrent has no effect on --pairs first, which is one pair".into());
    }
    let on_cpus = request.transport.is_some_and(|transport| !transport.is_gpu());
    let no_gpu = on_cpus && request.memory != Some(Memory::Gpu) && !any(|b| !b.is_remote());
    if no_gpu && request.gpus.is_some() {
        remarks.push("--gpus has no effect on a CPU transport without --memory gpu".into());
    }
    let word = request.width.bytes();
    if let Some(min) = args.min_size.filter(|_| any(|benchmark| benchmark == Benchmark::AtomicBw)) {
        if min < word {
            remarks
                .push(format!("-b {min}: atomic-bw starts at the first whole word, {word} bytes"));
        } else if min % word != 0 {
            remarks.push(format!("-b {min}: atomic-bw rounds sizes down to {word}-byte words"));
        }
    }
    remarks
}
