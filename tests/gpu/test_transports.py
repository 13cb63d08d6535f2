"""The benchmarks between PEs on GPU memory."""

import os
import unittest

from harness import TRANSPORTS, GpuTest, linkgauge, matching

QUICKLY = "--budget 0.003"
GPU_PATHS = {"same-gpu", "gpu-peer"}
MPIRUN = "mpirun --allow-run-as-root -np 2"


class Transports(GpuTest):
    def test_the_main_job_chooses_nvshmem(self):
        report = self.report(f"run -a add -b 4K -e 8K {QUICKLY}", launcher=MPIRUN)
        self.assert_measured(matching(report["points"], benchmark="atomic-bw", transport="nvshmem"))
        self.assert_measured(matching(report["points"], benchmark="prefetch"))
        self.assertIn("NVSHMEM", [library["name"] for library in report["run"]["libraries"]])
        first, second = (pe["gpu"]["uuid"] for pe in report["run"]["pes"])
        self.assertEqual(report["points"][0]["path"], "same-gpu" if first == second else "gpu-peer")

    def test_every_benchmark_at_even_and_odd_sizes(self):
        benchmarks = "atomic-bw atomic-lat put-bw get-bw put-lat get-lat"
        for transport in TRANSPORTS:
            arguments = f"run {benchmarks} -b 1 -e 9M -f 1001 --transport {transport} {QUICKLY}"
            points = self.report(arguments)["points"]
            self.assertEqual(len(points), 13 * 3 + 13 + 4 * 3)
            self.assert_measured(points)
            self.assertLessEqual({point["path"] for point in points}, GPU_PATHS)
            for point in matching(points, unit="us"):
                # The cycle counter in the kernel and the events around it are independent clocks.
                self.assertLess(abs(point["singles"]["p50"] / point["value"] - 1), 0.5, point["op"])

    def test_32_bit_words_with_a_grid_that_is_not_whole_warps(self):
        for transport in TRANSPORTS:
            flags = f"--width 32 -c 7 -t 100 -b 10004 -e 10004 --transport {transport} {QUICKLY}"
            points = self.report(f"run atomic-bw atomic-lat {flags}")["points"]
            self.assert_measured(points)
            self.assertEqual(len(matching(points, ctas=7, threads_per_cta=100, width_bits=32)), 13)

    def test_racing_threads_and_pes_waive_only_compare_swap(self):
        for transport in TRANSPORTS:
            for flags in ("--contend", "--incast --np 3"):
                arguments = f"run atomic-bw -b 64K -e 64K {flags} --transport {transport} {QUICKLY}"
                points = self.report(arguments)["points"]
                waived = matching(points, status="waived")
                self.assertEqual({point["op"] for point in waived}, {"compare_swap"})
                self.assert_measured([point for point in points if point not in waived])

    def test_both_directions_on_one_gpu_do_not_add_up(self):
        arguments = "run atomic-bw -a add -b 4M -e 4M --transport cuda-ipc --gpus 0,0"
        (one_way,) = self.report(arguments)["points"]
        (both_ways,) = self.report(f"{arguments} --bidir")["points"]
        self.assertIn("take turns", " ".join(both_ways["warnings"]))
        self.assertLess(both_ways["value"], 1.3 * one_way["value"])

    def test_a_round_barrier_with_too_many_blocks_is_an_error(self):
        arguments = f"run atomic-bw -a fetch_add -b 1M -e 1M --round-barrier -t 1024 {QUICKLY}"
        self.assert_measured(
            matching(self.report(f"{arguments} -c 8")["points"], round_barrier=True)
        )
        (point,) = self.report(f"{arguments} -c 100000", exit_code=1)["points"]
        self.assertIn("fit on the GPU", point["reason"])

    def test_perftests_flags_and_lines(self):
        done = linkgauge(
            "run atomic-bw -a add -b 4 -e 16", {"NVSHMEM_MACHINE_READABLE_OUTPUT": "1"}
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(
            done.stdout, r"&&&& PERF shmem_atomic_add___None___size__8___BW \S+ \+GB/sec"
        )

    def test_transfers_past_4_gib(self):
        for transport in TRANSPORTS:
            flags = f"-b 4300000001 -e 4300000001 --transport {transport}"
            self.assert_measured(self.report(f"run put-bw {flags}")["points"])

    def test_a_buffer_beyond_the_card_is_refused(self):
        done = linkgauge("run atomic-bw -b 4T -e 4T --transport cuda-ipc")
        self.assertEqual(done.returncode, 64, done.stderr)
        self.assertIn("the GPU of", done.stderr)

    def test_a_gpu_on_one_rank_only_is_agreed_on(self):
        hide = (
            "sh -c '[ $OMPI_COMM_WORLD_RANK = 0 ] || export CUDA_VISIBLE_DEVICES=; exec \"$@\"' sh"
        )
        report = self.report(f"run atomic-bw -a add -e 8 {QUICKLY}", launcher=f"{MPIRUN} {hide}")
        self.assertEqual(report["run"]["transport"], "shm")
        self.assertIn("PE 1: no GPU", report["run"]["choices"][0])

    @unittest.skipUnless("CUDA_UCX" in os.environ, "CUDA_UCX must name a UCX with CUDA (its lib/)")
    def test_ucx_moves_gpu_memory(self):
        arguments = (
            f"run put-bw get-lat atomic-lat -a add -f 1001 --transport ucx --memory gpu {QUICKLY}"
        )
        points = self.report(arguments, env={"LD_LIBRARY_PATH": os.environ["CUDA_UCX"]})["points"]
        self.assert_measured(matching(points, op="put", memory="gpu") + matching(points, op="get"))
        self.assertIn(matching(points, op="add")[0]["status"], ("ok", "waived"))

    def test_libraries_without_cuda_say_so(self):
        for transport in ("mpi", "ucx"):
            done = linkgauge(f"run put-bw -e 8 --transport {transport} --memory gpu {QUICKLY}")
            self.assertIn(done.returncode, (0, 2), done.stdout + done.stderr)
            self.assertEqual(
                done.returncode == 2, "no CUDA support" in " ".join(done.stdout.split())
            )
