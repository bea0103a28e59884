"""The wheel, installed into a new environment and used from another folder."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from benchmarks.serving import ROOT, serving
from benchmarks.tab import new_tab
from tests.beside_transformers import Environment, beside_transformers

pytest.importorskip("hatchling")
pytestmark = pytest.mark.slow
RESULT = "K.row_conv(K.LoDTensor([1, 2, 3], [[0, 2, 3]]), [1, 10]).tolist()"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture
def installed(wheel, tmp_path):
    environment = Environment(tmp_path / "venv")
    environment.create()
    environment.install("--no-deps", "--no-index", "--no-compile", "--ignore-installed", wheel)
    return environment


@pytest.fixture
def installed_beside_transformers(installed):
    # The name sorts before lodviz.pth, so theirs comes first, as it does in one site-packages.
    (installed.packages / "hugging_face.pth").write_text(str(beside_transformers().packages))
    return installed


def test_the_wheel_has_every_source_and_nothing_that_could_overwrite_another_package(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"lodviz", "lodviz.pth"}
    for folder, inside in {"kernels": "lodviz/_site/", "pages": "lodviz/_app/", "lodviz": ""}.items():
        files = (
            f for f in (ROOT / folder).rglob("*.*") if "__pycache__" not in f.parts and f.suffix != ".pth"
        )
        assert {inside + file.relative_to(ROOT).as_posix() for file in files} <= set(names)
    assert "lodviz/_app/.streamlit/config.toml" in names


def test_every_name_of_the_library_gives_the_one_installed_copy(installed):
    run = installed.run(
        f"""
import kernels as K, kernels.timing, lodviz.kernels.timing
from lodviz import kernels as first
assert K is first and kernels.timing is lodviz.kernels.timing
print({RESULT}, K.__file__, sep="\\n")
"""
    )
    assert run.stderr == ""
    result, file = run.stdout.splitlines()
    assert result == "[[21.0, 2.0], [3.0]]"
    assert Path(file).is_relative_to(installed.packages)


ALL_OF_LODVIZ = f"""
import importlib, io, pickle, pkgutil, sys, warnings
warnings.simplefilter("error")
import lodviz
from lodviz import kernels as K
assert {RESULT} == [[21, 2], [3]]
x = lodviz.read(io.BytesIO(b"[[1, 2], [3]]"))
assert type(x) is K.LoDTensor is type(pickle.loads(pickle.dumps(x)))
assert "data-cell" in lodviz.show(K.row_conv, x, [[1.0], [10.0]])._repr_html_()
for module in pkgutil.walk_packages(lodviz.__path__, "lodviz."):
    if not module.name.startswith("lodviz._"):
        importlib.import_module(module.name)
assert [name for name in sys.modules if name.endswith("tensor.lod")] == ["lodviz.kernels.tensor.lod"]

warnings.resetwarnings()
import kernels
from transformers import GPT2Config, GPT2Model
assert kernels is not K and hasattr(kernels, "get_kernel")
GPT2Model(GPT2Config(n_layer=1, n_head=1, n_embd=4))
"""


def test_an_editable_install_works_beside_transformers_with_no_warning(tmp_path):
    # Numba's cache records a module's name, so first fill it from where the library has its other name.
    subprocess.run([sys.executable, "-c", f"import kernels as K; {RESULT}"], cwd=ROOT, check=True)
    run = beside_transformers().run(ALL_OF_LODVIZ, tmp_path)
    assert run.returncode == 0, run.stderr


def test_a_wheel_works_beside_transformers_with_no_warning(installed_beside_transformers):
    run = installed_beside_transformers.run(f"import transformers\n{ALL_OF_LODVIZ}")
    assert run.returncode == 0, run.stderr


def test_the_command_works_beside_transformers(installed_beside_transformers, run_async):
    async def look(url):
        async with new_tab(url) as tab:
            await tab.open("/Row_convolution")
            return tab

    with serving([str(installed_beside_transformers.scripts / "lodviz")], PYTHONPATH="") as server:
        tab = run_async(look(server.url))
    assert tab.problems == []
    assert b"grad_filter" in tab.received
