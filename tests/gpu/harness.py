"""Runs the real linkgauge for the tests in this folder, which need a GPU and no cargo.

LINKGAUGE=path/to/linkgauge python3 -m unittest discover -s tests/gpu
"""

import json
import os
import shlex
import subprocess
import unittest

BINARY = os.environ.get("LINKGAUGE", "linkgauge")
TIMEOUT_SECONDS = 180
TRANSPORTS = ("nvshmem", "cuda-ipc")


def linkgauge(arguments, env=None, launcher="", binary=BINARY, cwd=None):
    """The finished process. `launcher`, such as `mpirun -np 2`, goes in front of the command."""
    return subprocess.run(
        [*shlex.split(launcher), binary, *shlex.split(arguments)],
        env={**os.environ, **(env or {})},
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )


def matching(records, **fields):
    """The points or cases that have all of these values."""
    return [r for r in records if all(r[name] == value for name, value in fields.items())]


class GpuTest(unittest.TestCase):
    def report(self, arguments, exit_code=0, **options):
        """The JSON document of a command that must end with `exit_code`."""
        done = linkgauge(f"{arguments} --format json", **options)
        self.assertTrue(done.stdout, f"exit {done.returncode}: {done.stderr}")
        report = json.loads(done.stdout)
        failed = matching(report["points"] + report["cases"], status="failed")
        self.assertEqual(done.returncode, exit_code, f"{done.stderr[-2000:]}\n{failed[:3]}")
        return report

    def assert_measured(self, points):
        """There are points, and each has a verified value."""
        self.assertTrue(points, "no such points")
        for point in points:
            self.assertEqual((point["status"], point["verified"]), ("ok", True), point)
            self.assertGreater(point["value"], 0, point)
