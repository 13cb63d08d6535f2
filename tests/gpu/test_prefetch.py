"""`linkgauge run prefetch`. The limit on managed memory is tested on made-up numbers, elsewhere."""

from harness import GpuTest, matching


class Prefetch(GpuTest):
    def test_one_pe_measures_both_directions_and_the_pages_move(self):
        points = self.report("run prefetch --np 2 -b 4K -e 16M -f 64")["points"]
        self.assert_measured(points)
        self.assertEqual({point["origin"] for point in points}, {0})
        for source, destination in [("host", "gpu0"), ("gpu0", "host")]:
            route = matching(points, source=source, destination=destination, path="host-gpu")
            self.assertEqual(
                [p["op"] for p in route], ["copy"] * 3 + ["prefetch"] * 3 + ["fault"] * 3
            )
            self.assertEqual(matching(route, op="prefetch")[-1]["warnings"], [])

    def test_advice_is_labelled_as_what_it_is(self):
        points = self.report("run prefetch --np 1 --advise -b 100001 -e 100001")["points"]
        to_gpu = matching(points, source="host", destination="gpu0")
        self.assert_measured(to_gpu)
        self.assertEqual(
            {point["op"]: point["variant"] for point in to_gpu if point["variant"]},
            {
                "read-mostly": "duplication",
                "preferred-location": "remote access",
                "accessed-by": "remote access",
            },
        )
