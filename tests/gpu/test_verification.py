"""A kernel that gets one operation wrong, and says nothing, is caught.

The kernels' sources are text in the worker. In a copy of it, edits of the same length make them
include unfaithful.cuh, which NVRTC finds in the working directory.
"""

import shutil
import tempfile
from pathlib import Path

from harness import BINARY, TRANSPORTS, GpuTest, matching

EDITS = {
    b'#include "atomics.cuh"': b'#include "planted.cuh"',
    b'at a time.\n#include "remote.cuh"': b'at a time.\n#include "harmed.cuh"',
    b"move_piece(b, get, (": b"harm_piece(b, get, (",
}
EVERYTHING = "atomic-bw atomic-lat put-bw get-bw put-lat get-lat"
SILENT = {"inc", "add", "and", "or", "xor", "set"}
TRANSFERS = {"put-bw", "get-bw", "put-lat", "get-lat"}


class Verification(GpuTest):
    def plant(self, fault, audit=False):
        """Gives the options that make `report` run the unfaithful copy."""
        folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, folder)
        original = Path(shutil.which(BINARY)).resolve()
        binary = shutil.copy(original, folder)
        worker = Path(shutil.copy(original.with_name("linkgauge-worker"), folder))
        code = worker.read_bytes()
        for old, new in EDITS.items():
            self.assertIn(old, code)
            code = code.replace(old, new)
        worker.write_bytes(code)
        header = Path(__file__).with_name("unfaithful.cuh").read_text()
        for name, atomics in [("planted.cuh", 1), ("harmed.cuh", 0)]:
            settings = {"FAULT": fault, "AUDIT": int(audit), "ATOMICS": atomics}
            defines = "".join(f"#define {key} {value}\n" for key, value in settings.items())
            (folder / name).write_text(defines + header)
        return {"binary": binary, "cwd": folder, "env": {"XDG_CACHE_HOME": str(folder)}}

    def unharmed(self, options, transport, benchmarks=EVERYTHING):
        """What passed: the operations of atomic-bw, those of atomic-lat, and the transfers."""
        arguments = f"run {benchmarks} -b 800 -e 800 -n 4 -w 0 --budget 0.003"
        points = self.report(f"{arguments} --transport {transport}", 1, **options)["points"]
        self.assertFalse(matching(points, status="waived"))
        for point in matching(points, status="failed"):
            self.assertRegex(point["reason"], "PE 0 -> PE 1.*offset.*expected 0x.*actual 0x")
            self.assertEqual((point["value"], point["verified"]), (None, False))
        passed = matching(points, status="ok")
        rates, latencies = (
            {point["op"] for point in matching(passed, benchmark=name)}
            for name in ("atomic-bw", "atomic-lat")
        )
        return rates, latencies, {point["benchmark"] for point in passed} & TRANSFERS

    def test_a_dropped_operation_shows_in_the_audit(self):
        options = self.plant("drop", audit=True)
        for transport in TRANSPORTS:
            self.assertEqual(self.unharmed(options, transport), (set(), set(), set()), transport)

    def test_a_dropped_operation_shows_in_a_timed_batch_where_there_is_an_order(self):
        options = self.plant("drop")
        # NVSHMEM's `set` may end on any value that was written. A latency has no fourth slot.
        for transport, unordered in [("nvshmem", {"set"}), ("cuda-ipc", set())]:
            expected = (unordered, set(), {"put-lat", "get-lat"})
            self.assertEqual(self.unharmed(options, transport), expected, transport)

    def test_a_misplaced_atomic_or_an_overlong_transfer_shows(self):
        options = self.plant("misplace")
        for transport in TRANSPORTS:
            expected = (set(), set(), {"put-lat", "get-lat"})
            self.assertEqual(self.unharmed(options, transport), expected, transport)

    def test_a_repeated_atomic_shows_unless_twice_is_the_same_as_once(self):
        options, idempotent = self.plant("repeat"), {"and", "or", "set"}
        for transport in TRANSPORTS:
            passed = self.unharmed(options, transport, "atomic-bw atomic-lat")
            self.assertEqual(passed, (idempotent, idempotent, set()), transport)

    def test_a_wrong_fetched_value_shows_also_when_threads_race(self):
        options = self.plant("wrong_value")
        for transport in TRANSPORTS:
            passed = self.unharmed(options, transport, "atomic-bw atomic-lat")
            self.assertEqual(passed, (SILENT, SILENT, set()), transport)
            racing = "atomic-bw --contend -a add,fetch_inc,fetch_add,fetch_xor,swap"
            self.assertEqual(self.unharmed(options, transport, racing)[0], {"add"}, transport)
