"""linkgauge's side of GDRCopy, against the stand-in library.

That is built with rustc. Where there is none, GDRAPI_STAND_IN names a folder that holds it.
"""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import GpuTest, matching


class Gdrcopy(GpuTest):
    @classmethod
    def setUpClass(cls):
        folder = os.environ.get("GDRAPI_STAND_IN")
        if not folder:
            if not shutil.which("rustc"):
                raise unittest.SkipTest("needs rustc or GDRAPI_STAND_IN")
            folder = tempfile.mkdtemp()
            cls.addClassCleanup(shutil.rmtree, folder)
            source = Path(__file__).with_name("gdrapi_stand_in.rs")
            build = ["rustc", "--edition=2024", "--crate-type=cdylib", source]
            subprocess.run([*build, "-o", f"{folder}/libgdrapi.so.2"], check=True)
        folders = [os.path.abspath(folder), os.environ.get("LD_LIBRARY_PATH")]
        cls.env = {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders))}

    def test_the_checks_pass_and_fail_when_a_byte_is_lost(self):
        command = "check host-copy --np 1 --filter gdrcopy"
        cases = self.report(command, env=self.env)["cases"]
        self.assertEqual([case["status"] for case in cases], ["ok"] * 8)
        cases = self.report(command, 1, env={**self.env, "STAND_IN_LOSES_A_BYTE": "1"})["cases"]
        self.assertEqual([case["status"] for case in cases], ["failed"] * 8)
        self.assertIn("1 wrong word; at byte", cases[0]["reason"])

    def test_the_benchmark_times_every_step_and_fails_only_the_points_that_lose_a_byte(self):
        command = "run host-copy --np 1 -n 2 -w 1 -b 100K -e 100K"
        report = self.report(command, env=self.env)
        self.assert_measured(report["points"])
        self.assertEqual(
            {point["variant"] for point in matching(report["points"], op="gdrcopy")},
            {None, "latency", "open", "pin", "map", "unmap", "unpin", "close"},
        )
        self.assertTrue(matching(report["run"]["libraries"], name="GDRCopy", version="2.99"))
        for point in self.report(command, 1, env={**self.env, "STAND_IN_LOSES_A_BYTE": "1"})[
            "points"
        ]:
            self.assertEqual(point["status"], "failed" if point["op"] == "gdrcopy" else "ok", point)
