"""What a release stored opens, whole, in every later one. These files are never made again."""

import json

import pytest

from support.paths import ROOT

VERSION_1 = ROOT / "tests/data/version-1"


def test_a_recording_keeps_its_names_lines_and_waits(cgperf):
    recording = VERSION_1 / "record.data"
    result = cgperf("report", "-i", recording, "--format", "json", "--inline", "-s", "sym,srcline")
    assert result.stderr == ""
    on_cpu, off_cpu = json.loads(result.stdout)["events"]
    assert (on_cpu["samples"], off_cpu["samples"], on_cpu["stacks"]["whole"]) == (20, 121, 12)
    assert [(row["sym"], row["samples"]) for row in on_cpu["rows"][:2]] == [
        ("step", 10),
        ("compiled", 8),
    ]
    assert on_cpu["rows"][0]["srcline"].endswith("server.c:1")

    states = cgperf("report", "-i", recording, "--states", "--format", "json").stdout
    (web,) = json.loads(states)["states"]
    assert web["container"] == "web"
    assert (web["running"], web["blocked"]) == pytest.approx((0.11, 0.30), abs=0.01)


def test_an_agents_window_keeps_its_usage(cgperf):
    assert cgperf.counts(VERSION_1 / "agent", "container,sym")["web", "parse"] == 66
    assert "100% throttled" in cgperf("report", "-i", VERSION_1 / "agent").stdout


def test_counts_keep_their_cgroups(cgperf):
    result = cgperf("stat", "report", "-i", VERSION_1 / "stat.data", "--format", "json")
    (row,) = map(json.loads, result.stderr.splitlines())
    assert (row["container"], round(row["value"] / 1e6)) == ("web", 219)


def test_the_demos_recording_has_both_services(cgperf):
    counts = cgperf.counts(ROOT / "tests/data/demo.data", "sym")
    assert min(counts["parse_request"], counts["compress_logs"]) > 20
