//! Flags that do less than they seem to, for the benchmarks chosen.

use bench_defs::catalogue::Flag;
use bench_defs::request::{Memory, Pairs};
use bench_defs::{Catalogue, Request, Scope, Sizes, Spec};
use itertools::Itertools;

use super::args::Args;

pub fn about(args: &Args, request: &Request, catalogue: &Catalogue) -> Vec<String> {
    let any = |test: fn(&Spec) -> bool| request.specs(catalogue).any(test);
    let heeded = |flag| request.specs(catalogue).any(|spec| spec.flags.contains(&flag));
    let remote = any(|spec| spec.scope != Scope::Pe);
    let paired = any(|spec| matches!(spec.scope, Scope::Pair(_)));
    let swept = any(|spec| spec.sizes != Sizes::OneWord);
    let in_words = any(|spec| !matches!(spec.sizes, Sizes::Bytes(..)));
    let pipelined = any(|spec| spec.scope != Scope::Pe && !spec.latency);
    let atomic = heeded(Flag::AtomicOp);
    let listed = !request.listed_sizes.is_empty();
    let flags = [
        ("--transport", request.transport.is_some(), remote),
        ("-b/--min-size", request.min_size.is_some() && !listed, swept),
        ("-e/--max-size", request.max_size.is_some() && !listed, swept),
        ("--sizes", listed, swept),
        ("-f/--step", args.step.is_some(), swept),
        ("-a/--atomic-op", !args.atomic_op.is_empty(), atomic),
        ("--width", args.width.is_some(), atomic || in_words),
        ("--contend", request.contend, atomic),
        ("--bidir", request.bidir, paired),
        ("--memory", request.memory.is_some(), remote),
        ("--dtype", args.dtype.is_some(), heeded(Flag::Dtype)),
        ("--in-place", request.in_place, heeded(Flag::Dtype)),
        ("--groups", args.groups.is_some(), any(|spec| matches!(spec.scope, Scope::Group(_)))),
        ("--advise", request.advise, heeded(Flag::Advise)),
        ("--align-gpu-pages", request.align_gpu_pages, heeded(Flag::AlignGpuPages)),
        ("-c/--ctas", request.ctas.is_some(), pipelined),
        ("-t/--threads-per-cta", request.threads_per_cta.is_some(), pipelined),
        ("--round-barrier", request.round_barrier, pipelined),
        (
            "--window",
            request.window.is_some(),
            any(|spec| matches!(spec.scope, Scope::Pair(_)) && !spec.latency),
        ),
        ("--cache", args.cache.is_some(), remote),
        ("--pairs", args.pairs.is_some(), paired),
        ("--concurrent", args.concurrent, paired),
        ("--incast", args.incast, paired),
    ];
    let chosen = request.benchmarks.join(", ");
    let idle = flags.into_iter().filter(|&(_, given, acts)| given && !acts);
    let mut remarks: Vec<String> =
        idle.map(|(flag, ..)| format!("{flag} has no effect on {chosen}")).collect();

    if paired && args.concurrent && request.pairs == Pairs::First {
        remarks.push("--concurrent has no effect on --pairs first, which is one pair".into());
    }
    let transport = request.transport.as_ref().and_then(|name| catalogue.transport(name));
    let on_cpus = transport.is_some_and(|transport| !transport.runs_on_gpu);
    let no_gpu =
        on_cpus && request.memory != Some(Memory::Gpu) && !any(|spec| spec.scope == Scope::Pe);
    if no_gpu && request.gpus.is_some() {
        remarks.push("--gpus has no effect on a CPU transport without --memory gpu".into());
    }
    let word = request.width.bytes();
    for Spec { name, sizes, .. } in request.specs(catalogue) {
        let (Some(min), Sizes::Words(..)) = (request.min_size, sizes) else { continue };
        if listed {
            let split = request.listed_sizes.iter().filter(|&size| size % word != 0);
            let split = split.format(",").to_string();
            if !split.is_empty() {
                remarks.push(format!("--sizes {split}: {name} rounds to whole {word}-byte words"));
            }
        } else if min < word {
            remarks.push(format!("-b {min}: {name} starts at the first whole word, {word} bytes"));
        } else if min % word != 0 {
            remarks.push(format!("-b {min}: {name} rounds sizes down to {word}-byte words"));
        }
    }
    remarks
}
