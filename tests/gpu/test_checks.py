"""`linkgauge check`."""

from xml.etree import ElementTree

from harness import GpuTest, linkgauge, matching


class Checks(GpuTest):
    def test_every_case_passes_but_those_of_a_missing_gdrcopy(self):
        cases = self.report("check --np 1")["cases"]
        for case in cases:
            if not case["name"].startswith("gdrcopy/"):
                self.assertEqual(case["status"], "ok", case)
        for suite, count in [("memset", 145), ("host-copy", 32), ("async-copy", 16)]:
            self.assertEqual(len(matching(cases, suite=suite)), count, suite)
        self.assertEqual(len([c for c in cases if c["name"].startswith("gpu0/")]), 16)

    def test_a_filter_picks_cases_on_every_pe_and_junit_holds_them(self):
        done = linkgauge("check --np 2 --filter pitched/3d/sync --format junit")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(len(ElementTree.fromstring(done.stdout).findall(".//testcase")), 4)

    def test_with_the_gpus_hidden_each_suite_is_waived_once(self):
        cases = self.report("check", exit_code=2, env={"CUDA_VISIBLE_DEVICES": ""})["cases"]
        self.assertEqual([case["status"] for case in cases], ["waived"] * 4)
        self.assertIn("no GPU is visible", cases[0]["reason"])
