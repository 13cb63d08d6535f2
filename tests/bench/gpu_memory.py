#!/usr/bin/env python3
"""Holds the benchmarks within one PE against other programs, on the same GPU in the same run.

Prints each ratio beside its target, and exits 1 if one misses. The reference programs take turns
with linkgauge, and each figure is the median over the launches.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from typing import NamedTuple

MIB = 1 << 20


class Target(NamedTuple):
    # The fields that pick linkgauge's points; the best of them counts.
    fields: dict[str, str | None]
    reference: str
    low: float
    # Far above the reference means that work was skipped.
    high: float


def copy(source: str) -> dict[str, str | None]:
    return {"op": "pinned", "source": source, "memory": "device", "variant": None}


TARGETS = {
    ("prefetch", 64 * MIB): [
        Target(
            {"op": "prefetch", "source": "host", "destination": "gpu0"},
            "prefetch_to_device",
            0.9,
            1.5,
        ),
        Target(
            {"op": "prefetch", "source": "gpu0", "destination": "host"},
            "prefetch_to_host",
            0.9,
            1.5,
        ),
    ],
    ("memset", 1024 * MIB): [
        Target({"op": "bytes", "variant": None}, "memset", 0.95, 1.1),
    ],
    ("async-copy", 1024 * MIB): [
        Target({"op": "cp.async"}, "async_copy_16", 0.95, 1.1),
        Target({"op": "bulk"}, "async_copy_16", 0.95, 1.1),
    ],
    ("host-copy", 256 * MIB): [
        Target(copy("host"), "pinned_to_device", 0.97, 1.03),
        Target(copy("gpu0"), "device_to_pinned", 0.97, 1.03),
        Target(copy("host"), "host_to_device_memcpy_ce", 0.97, 1.03),
        Target(copy("gpu0"), "device_to_host_memcpy_ce", 0.97, 1.03),
    ],
}


def output_of(*command: str) -> str:
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True, timeout=600
    ).stdout


def references(yardstick: str, nvbandwidth: str | None) -> dict[tuple[str, int], float]:
    """GB/s by name and size."""
    rows = re.findall(r"^(\w+) +(\d+) +([\d.]+) GB/s$", output_of(yardstick), re.MULTILINE)
    rates = {(name, int(size)): float(rate) for name, size, rate in rows}
    if nvbandwidth:
        cases = ["host_to_device_memcpy_ce", "device_to_host_memcpy_ce"]
        log = output_of(nvbandwidth, "-b", "256", "-t", *cases)
        first_gpu = re.findall(r"^Running (\w+)\.$.*?^ 0 +([\d.]+)", log, re.MULTILINE | re.DOTALL)
        rates.update({(name, 256 * MIB): float(rate) for name, rate in first_gpu})
    return rates


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linkgauge")
    parser.add_argument(
        "yardstick", help='a plain CUDA program that prints "name bytes value GB/s" lines'
    )
    parser.add_argument("--nvbandwidth", help="NVIDIA's nvbandwidth")
    parser.add_argument("--launches", type=int, default=3)
    options = parser.parse_args()

    pairs = defaultdict(list)
    for _ in range(options.launches):
        theirs = references(options.yardstick, options.nvbandwidth)
        for (benchmark, size), targets in TARGETS.items():
            arguments = f"run {benchmark} --np 1 -b {size} -e {size} --format json"
            points = json.loads(output_of(options.linkgauge, *arguments.split()))["points"]
            for fields, reference, low, high in targets:
                if not options.nvbandwidth and reference.endswith("_ce"):
                    continue
                rates = [p["value"] or 0.0 for p in points if fields.items() <= p.items()]
                name = f"{benchmark} {fields['op']}, {size // MIB} MiB / {reference}"
                pairs[name, low, high].append((max(rates), theirs[reference, size]))

    missed = False
    for (name, low, high), launches in pairs.items():
        ours, other = (statistics.median(side) for side in zip(*launches, strict=True))
        met = low <= ours / other <= high
        missed |= not met
        verdict = "met" if met else "MISSED"
        print(
            f"{name:<54} {ours:8.2f} / {other:8.2f} GB/s = {ours / other:.3f}  ({low} to {high}: {verdict})"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
