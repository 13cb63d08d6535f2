#!/usr/bin/env python3
"""What the smallest run costs beyond an empty MPI program. The target is 0.3 s at most.

usage: start_up.py LINKGAUGE [LAUNCHES]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EMPTY = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n"
SMALLEST = ["run", "atomic-bw", "-a", "add", "-e", "8", "--transport", "shm"]


def seconds(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, capture_output=True, timeout=60)
    return time.monotonic() - start


def main(linkgauge: str, launches: str = "21") -> bool:
    worker = Path(linkgauge).resolve().with_name("linkgauge-worker")
    mpi = json.loads(subprocess.check_output([worker, "--describe", "mpi"]))["mpi"]
    mpirun = [mpi["mpirun"], "-np", "2"]
    if mpi["family"] == "OpenMpi":
        mpirun += ["--allow-run-as-root", "--oversubscribe"]
    with tempfile.TemporaryDirectory() as folder:
        empty = str(Path(folder, "empty"))
        subprocess.run(["mpicc", "-xc", "-", "-o", empty], input=EMPTY, text=True, check=True)
        commands = {
            "empty MPI program": [*mpirun, empty],
            "linkgauge alone": [linkgauge, *SMALLEST],
            "linkgauge under mpirun": [*mpirun, linkgauge, *SMALLEST],
        }
        # Interleaved, so that a change in the machine's load falls on all alike.
        rounds = [[seconds(c) for c in commands.values()] for _ in range(int(launches))]
    medians: list[float] = [statistics.median(times) for times in zip(*rounds)]
    for name, median in zip(commands, medians):
        print(f"{name:24}{median:.3f} s  {median - medians[0]:+.3f} s")
    return max(medians) - medians[0] > 0.3


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
