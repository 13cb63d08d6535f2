"""The speed of linkgauge's GPU transports, as ratios to two other programs in the same run.

python3 tests/bench/gpu_transports.py LINKGAUGE REFERENCE SHMEM_ATOMIC_BW

REFERENCE is a plain CUDA program that prints `name bytes value unit` lines (docs/figures.md says
what it does). SHMEM_ATOMIC_BW is NVIDIA's, from NVSHMEM's perftest.
"""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections import defaultdict

MIB = 1 << 20
GIB = 1 << 30
TUNED = "-c 132 -t 1024 -n 200"
MPIRUN = ["mpirun", "--allow-run-as-root", "-np", "2"]

Figures = dict[str, float]


def output(command: list[str], **env: str) -> str:
    done = subprocess.run(
        command, env=os.environ | env, stdout=subprocess.PIPE, text=True, timeout=120, check=True
    )
    return done.stdout


def reference(program: str) -> Figures:
    rows = [line.split() for line in output([program]).splitlines() if not line.startswith("#")]
    return {f"{name} {size}": float(value) for name, size, value, _ in rows}


def perftest(program: str, flags: str) -> float:
    command = [*MPIRUN, program, *f"-a add -b {4 * MIB} -e {4 * MIB} {flags}".split()]
    rows = [line.split() for line in output(command, NVSHMEM_BOOTSTRAP="MPI").splitlines()]
    return next(float(row[2]) for row in rows if row[:2] == [str(4 * MIB), "None"])


def ours(program: str, transport: str, arguments: str) -> Figures:
    command = [program, "run", *arguments.split(), "--transport", transport, "--format", "json"]
    figures = {}
    for point in json.loads(output(command))["points"]:
        name = f"{transport} {point['benchmark']} {point['op']} {point['size_bytes']}"
        scale = 1000 if point["unit"] == "us" else 1
        figures[name + (" barrier" if point["round_barrier"] else "")] = point["value"] * scale
    return figures


def one_round(linkgauge: str, plain: str, peer: str) -> Figures:
    figures = reference(plain) | {"peer": perftest(peer, ""), "peer tuned": perftest(peer, TUNED)}
    three = "atomic-bw -a add,fetch_add,compare_swap"
    for transport, arguments in [
        ("nvshmem", "atomic-bw -a add -b 4M -e 4M"),
        ("nvshmem", f"atomic-bw -a add -b 4M -e 4M --round-barrier {TUNED}"),
        ("nvshmem", "put-bw -b 1G -e 1G"),
        ("cuda-ipc", f"{three} -b 4M -e 16M -f 4"),
        ("cuda-ipc", f"atomic-lat put-bw {three} -b 1G -e 1G"),
    ]:
        figures |= ours(linkgauge, transport, arguments)
    return figures


def targets() -> list[tuple[str, str, float, float]]:
    """Our figure, the one that it is divided by, and the bounds of that ratio."""
    add, unbounded = f"nvshmem atomic-bw add {4 * MIB}", float("inf")
    rows = [(add, "peer", 4, unbounded), (add, "peer tuned", 1.3, unbounded)]
    rows.append((f"{add} barrier", "peer tuned", 0.85, 1.15))
    for op in ("add", "fetch_add", "compare_swap"):
        for size in (4 * MIB, 16 * MIB, GIB):
            rows.append((f"cuda-ipc atomic-bw {op} {size}", f"atomic_{op} {size}", 0.9, 1.15))
    rows.append(("cuda-ipc atomic-lat fetch_add 8", "atomic_latency 8", 0.9, 1.1))
    for transport in ("nvshmem", "cuda-ipc"):
        rows.append((f"{transport} put-bw put {GIB}", f"device_copy {GIB}", 0.9, 1.15))
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("linkgauge", "reference", "shmem_atomic_bw"):
        parser.add_argument(name)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    taken: dict[str, list[float]] = defaultdict(list)
    for _ in range(options.rounds):
        figures = one_round(options.linkgauge, options.reference, options.shmem_atomic_bw)
        for name, value in figures.items():
            taken[name].append(value)
    met = []
    for name, other, low, high in targets():
        mine, theirs = statistics.median(taken[name]), statistics.median(taken[other])
        met.append(low <= mine / theirs <= high)
        verdict = "ok" if met[-1] else f"MISSED {low} to {high}"
        print(f"{name:44}{mine:8.1f} / {other:32}{theirs:8.1f} = {mine / theirs:5.3f} {verdict}")

    for transport in ("nvshmem", "cuda-ipc"):
        for what, arguments, limit in [("sweep", "", 30), ("smallest run", "-a add -e 8", 2.5)]:
            start = time.monotonic()
            ours(options.linkgauge, transport, f"atomic-bw {arguments}")
            seconds = time.monotonic() - start
            met.append(seconds <= limit)
            print(f"{transport} {what}: {seconds:.2f} s {'ok' if met[-1] else f'MISSED {limit}'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    raise SystemExit(main())
