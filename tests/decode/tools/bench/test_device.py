import json
import sys

import pytest
from click.testing import CliRunner

from edge_decode.cli import main
from edge_decode.tools.bench.device import measure_device
from edge_decode.tools.bench.tasks import Task, close_schema, expect_exactly, make_object_schema


def test_a_workload_is_answered_in_both_modes_or_skipped(tiny_bundle):
    schema = close_schema(make_object_schema(on={"const": True}, level={"enum": [1, 2]}))
    expected = expect_exactly({"on": True}) | {"level": [1, 2]}
    workloads = {
        "short": [Task("Set it.", text, schema, expected) for text in ("up", "down", "in", "out")],
        "long": [Task("Set it. " * 200, text, schema, expected) for text in ("up", "down")],
    }
    report = measure_device(tiny_bundle, "cpu", 1, workloads, lambda stage: None)
    rows = [(each.workload, each.mode, each.right, each.answers) for each in report.workloads]
    assert rows == [("short", "new", 2, 2), ("short", "fixed", 2, 2)]
    assert "Too long for this model's context: long" in str(report)
    assert str(report).count("2 of 2") == 2


def test_json_holds_the_figures(tiny_bundle):
    result = CliRunner().invoke(
        main, ["bench", str(tiny_bundle), "--device", "cpu", "--threads", "1", "--json"]
    )
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    weights = sum(file.stat().st_size for file in tiny_bundle.glob("graphs/decoder-cpu.*"))
    assert (report["device"], report["threads"]) == ("cpu", 1)
    rates = report["rates"]
    assert rates["weight_bytes"] == weights
    share = rates["decode_tokens_per_second"] * weights / rates["memory_bytes_per_second"]
    assert rates["share_of_bandwidth"] == pytest.approx(share)
    assert "extraction" in report["skipped"]
    assert isinstance(report["peak_memory_bytes"], int) == (sys.platform == "linux")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--device", "tpu"], 1, "unknown device 'tpu'"),
        (["--threads", "0"], 2, "--threads"),
        (["--threads", "99999"], 1, "threads is 99999"),
    ],
)
def test_bad_options_are_named(tiny_bundle, arguments, status, message):
    result = CliRunner().invoke(main, ["bench", str(tiny_bundle), *arguments])
    assert result.exit_code == status
    assert message in result.stderr
