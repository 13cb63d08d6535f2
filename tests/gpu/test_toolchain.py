"""Finding NVRTC, and the kernel cache."""

import tempfile
from pathlib import Path

from harness import GpuTest, linkgauge

COMMAND = "check prefetch --filter /data"


class Toolchain(GpuTest):
    def test_a_damaged_cache_is_mended(self):
        with tempfile.TemporaryDirectory() as folder:
            report = self.report(COMMAND, env={"XDG_CACHE_HOME": folder})
            names = {library["name"] for library in report["run"]["libraries"]}
            self.assertLessEqual({"CUDA driver", "NVRTC"}, names)
            files = {file: file.read_bytes() for file in Path(folder, "linkgauge").iterdir()}
            self.assertTrue(files)
            for file, code in files.items():
                file.write_bytes(code[:100])
            self.report(COMMAND, env={"XDG_CACHE_HOME": folder})
            for file, code in files.items():
                self.assertEqual(file.stat().st_size, len(code))

    def test_a_wrong_cuda_home_is_refused(self):
        done = linkgauge(COMMAND, env={"CUDA_HOME": "/nowhere"})
        self.assertEqual(done.returncode, 64)
        self.assertEqual(done.stderr.count("CUDA_HOME is /nowhere"), 1, done.stderr)
