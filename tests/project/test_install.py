"""The wheel, installed into a new environment and used from another folder."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from benchmarks.serving import ROOT, serving
from benchmarks.tab import new_tab

pytest.importorskip("hatchling")
SCRIPT = "import kernels as K; print(K.row_conv(K.LoDTensor([1, 2, 3], [[0, 2, 3]]), [1, 10]).tolist())"
RESULT = "[[21.0, 2.0], [3.0]]"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    [built] = folder.glob("*.whl")
    return built


class Environment:
    """It borrows this environment's libraries, but not its .pth files, so the checkout is out of reach."""

    def __init__(self, folder, wheel):
        venv.create(folder, symlinks=os.name != "nt")
        self.folder = folder
        self.scripts, self.packages = (
            Path(sysconfig.get_path(name, "venv", {"base": folder})) for name in ("scripts", "purelib")
        )
        pip = [sys.executable, "-m", "pip", "--python", self.scripts / "python", "install", "-q"]
        subprocess.run([*pip, "--no-deps", "--no-index", "--no-compile", wheel], check=True)
        (self.packages / "zz_libraries.pth").write_text(sysconfig.get_path("purelib"))

    def python(self, code):
        command = [self.scripts / "python", "-I", "-c", code]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)


@pytest.fixture
def installed(wheel, tmp_path):
    return Environment(tmp_path / "venv", wheel)


def test_the_wheel_has_every_source_and_nothing_that_could_overwrite_another_package(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"lodviz", "lodviz.pth"}
    for folder, inside in {"kernels": "lodviz/_site/", "pages": "lodviz/_app/", "lodviz": ""}.items():
        files = (
            f for f in (ROOT / folder).rglob("*.*") if "__pycache__" not in f.parts and f.suffix != ".pth"
        )
        assert {inside + file.relative_to(ROOT).as_posix() for file in files} <= set(names)
    assert "lodviz/_app/.streamlit/config.toml" in names


def test_import_kernels_finds_the_installed_copy(installed):
    run = installed.python(f"import lodviz; {SCRIPT}; print(K.__file__)")
    assert run.stderr == ""
    result, file = run.stdout.splitlines()
    assert result == RESULT
    assert Path(file).is_relative_to(installed.packages)


def test_under_another_package_called_kernels_the_command_works_and_the_import_explains(installed, run_async):
    (installed.packages / "kernels").mkdir()
    (installed.packages / "kernels/__init__.py").write_text("THEIRS = True")
    run = installed.python("import lodviz, kernels; print(kernels.THEIRS)")
    assert run.stdout.strip() == "True"
    assert "Hugging Face" in run.stderr
    assert "Hugging Face" in installed.python("import lodviz; lodviz.read").stderr.splitlines()[-1]
    assert installed.python(SCRIPT.replace("import", "from lodviz._site import")).stdout.strip() == RESULT

    async def look(url):
        async with new_tab(url) as tab:
            await tab.open("/Row_convolution")
            return tab

    with serving([str(installed.scripts / "lodviz")], PYTHONPATH="") as server:
        tab = run_async(look(server.url))
    assert tab.problems == []
    assert b"grad_filter" in tab.received
