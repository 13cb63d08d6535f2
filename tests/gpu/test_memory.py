"""`linkgauge run memset`, `host-copy` and `async-copy`."""

from harness import GpuTest, matching

QUICK = "--np 1 -n 2 -w 1"


class Memory(GpuTest):
    def test_memset_covers_every_variant_at_an_awkward_size(self):
        points = self.report(f"run memset {QUICK} -b 100003 -e 100003")["points"]
        self.assert_measured(points)
        self.assertGreaterEqual(len(points), 144)
        self.assertEqual(
            {point["path"] for point in matching(points, memory="pinned")}, {"host-gpu"}
        )
        self.assertTrue(matching(points, op="2d", variant="row 100 B"))

    def test_host_copy_gives_rates_and_single_latencies_from_one_byte(self):
        points = self.report(f"run host-copy {QUICK} -e 1K -f 777 --align-gpu-pages")["points"]
        points = [point for point in points if point["op"] != "gdrcopy"]
        self.assert_measured(points)
        # Methods, directions, allocators and sizes.
        for unit in ["GB/s", "us"]:
            self.assertEqual(len(matching(points, unit=unit)), 3 * 2 * 2 * 2)
        for point in matching(points, unit="us"):
            self.assertGreaterEqual(point["singles"]["p99"], point["singles"]["p50"])

    def test_async_copy_says_when_it_measures_the_cache(self):
        points = self.report(f"run async-copy {QUICK} -b 100000 -e 100000")["points"]
        points = [point for point in points if point["status"] != "waived"]
        self.assert_measured(points)
        for point in points:
            self.assertIn("L2 cache", " ".join(point["warnings"]))

    def test_a_buffer_that_cannot_fit_fails_by_name(self):
        points = self.report(f"run async-copy {QUICK} -b 64T -e 64T", exit_code=1)["points"]
        self.assertIn("cannot allocate 64.0 TiB", points[0]["reason"])
