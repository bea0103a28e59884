"""python -m kernels.timing"""

import getpass
import io
import socket
import subprocess
import sys

import pytest

from kernels.tensor.device import GpuStatus
from kernels.timing import Record, bench, command
from kernels.timing.bench import Bench, Mismatch
from tests import ROOT

TINY = ["--sequences=3", "--mean-length=3", "--width=4", "--seconds=0", "--max-cells=3000"]


@pytest.mark.slow
def test_it_runs_and_records_without_the_apps_libraries_cupy_or_pytorch(tmp_path):
    absent = ["streamlit", "plotly", "pandas", "pyarrow", "lodviz", "msgspec", "wgpu", "cupy", "torch"]
    code = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent})); "
        "runpy.run_module('kernels.timing', run_name='__main__')"
    )
    path = tmp_path / "run.json"
    done = subprocess.run(
        [sys.executable, "-c", code, "lod_append", *TINY, "--json", path],
        cwd=ROOT,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert "CuPy is not installed" in done.stdout and "lod_append [main]: 3 sequences" in done.stdout
    record = Record.from_json(path.read_bytes())
    assert record.complete and len(record.notes) == 2
    assert {timing.backend for case in record.cases for timing in case.timings} == {"cpu"}
    assert list(tmp_path.iterdir()) == [path]
    words = path.read_text("utf-8").split('"')
    assert not {socket.gethostname(), getpass.getuser()} & set(words) and str(ROOT) not in "".join(words)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["conv"], "op must be one of context_projection"),
        (["--width=0"], "width must be from 1"),
        (["--seconds=nan"], "--seconds must be 0 or more"),
        (["--sequences=1000000"], "and the limit is"),
        (["--json=no/such/folder/run.json"], "--json must name a file"),
        (["--json=."], "--json must name a file"),
        (["--targets", "--no-torch"], "--targets needs a GPU. No driver."),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_timed(arguments, message, capsys, monkeypatch):
    for module in bench, command:
        monkeypatch.setattr(module, "gpu_status", lambda: GpuStatus(False, "No driver."))
    monkeypatch.setattr(Bench, "growing_case", None)
    with pytest.raises(SystemExit, match="2"):
        command.main(arguments)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["cp932", "gbk", "ascii"])
def test_it_prints_on_a_console_that_has_no_micro_sign(encoding, monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), encoding))
    monkeypatch.setattr(bench, "sample", lambda once, seconds: (42e-6, 42e-6, 42e-6, 3))
    assert command.main(["lod_append", *TINY, "--no-torch"]) == 0
    console.seek(0)
    assert "42 us" in (printed := console.read()) and "?" not in printed


def test_a_wrong_result_is_printed_and_fails_the_command(capsys, monkeypatch):
    def compare(*results):
        raise Mismatch("out is off by 1")

    monkeypatch.setattr(bench, "compare", compare)
    assert command.main(["lod_append", *TINY, "--no-torch"]) == 1
    assert "FAULT: cpu padded disagrees" in capsys.readouterr().out


def test_an_interrupted_run_leaves_a_record_of_what_it_finished(tmp_path, monkeypatch):
    run = Bench.growing_case

    def until_the_sweep(self, trial):
        if trial.purpose == "size":
            raise KeyboardInterrupt
        return run(self, trial)

    monkeypatch.setattr(Bench, "growing_case", until_the_sweep)
    assert command.main(["lod_append", *TINY, "--no-torch", "--json", str(tmp_path / "run.json")]) == 130
    record = Record.from_json((tmp_path / "run.json").read_bytes())
    assert [case.study for case in record.cases] == ["main", "toy"] and not record.complete


def test_a_record_is_written_through_a_link_and_never_over_a_read_only_file(tmp_path):
    link, target = tmp_path / "latest.json", tmp_path / "run.json"
    link.symlink_to(target)
    arguments = ["lod_append", *TINY, "--no-torch", "--json", str(link)]
    assert command.main(arguments) == 0
    assert link.is_symlink() and Record.from_json(written := target.read_bytes()).complete
    target.chmod(0o444)
    with pytest.raises(SystemExit, match="2"):
        command.main(arguments)
    assert target.read_bytes() == written
