"""The benchmark counts what child processes spend, and notices a missed target."""

import json
import sys
from importlib import import_module
from pathlib import Path

import pytest

pytest.importorskip("resource", reason="the benchmark runs on Linux and macOS")
_SPEND = "import time\nheld = b'1' * 200_000_000\nwhile time.process_time() < 0.3: pass\ntime.sleep(0.2)"
_SESSION = f"""
import subprocess, sys
from measuring import Result, timing

def session():
    with timing(result := Result("Child", count=2, unit="frame")) as progress:
        progress("Spending", 0.0)
        code = {_SPEND!r} + "; print(flush=True); input()"
        child = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        child.stdout.readline()
        progress("Resting", 0.5)
    child.communicate(b"\\n")
    return [result]
"""


@pytest.fixture
def measuring(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("speed"))
    return import_module("measuring")


def test_a_running_child_and_a_command_count_in_full(measuring, tmp_path, monkeypatch):
    (tmp_path / "spender.py").write_text(_SESSION)
    monkeypatch.syspath_prepend(tmp_path)
    (inside,) = measuring.in_new_process(import_module("spender").session)
    measuring.as_command(command := measuring.Result("Command", count=2), [sys.executable, "-c", _SPEND])
    for result in inside, command:
        assert result.figures["cpu"] > 0.13 and result.figures["peak"] > 0.2
    assert max(inside.stages, key=inside.stages.get) == "Spending"
    with pytest.raises(RuntimeError, match="exited with 1: broken"):
        measuring.as_command(command, [sys.executable, "-c", "exit('broken')"])


def test_targets_and_growth_are_judged_and_reported(measuring, tmp_path):
    def result(cpu, /, **limits):
        return measuring.Result(
            "Case", unit="frame", limits=limits, figures={"cpu": cpu, "wall": 1, "peak": 3}
        )

    usual, linear, steep, slow = (
        result(0.002, cpu=0.003, peak=2),
        result(0.004),
        result(0.006),
        result(0.004, cpu=0.003),
    )
    for larger in linear, steep, slow:
        larger.hold_to(usual, 2)
    import_module("report").write(tmp_path, "A machine", [usual, linear, steep, slow], [])
    records = json.loads((tmp_path / "speed.json").read_text())["results"]
    assert [record["missed"] for record in records] == [["peak"], [], ["cpu"], ["cpu"]]
    assert "| 2.00 ms | 1000 ms | 3.00 | 3.0 ms CPU, 2 GB **missed** |" in (tmp_path / "speed.md").read_text()
