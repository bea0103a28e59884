"""The notebooks run beside transformers, say what their text says they will, and can be read unrun."""

import pytest

from tests import ROOT
from tests.beside_transformers import beside_transformers

pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
pytest.importorskip("ipykernel")

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
# For each notebook: how many figures it draws, how many of them can be edited, and some of what it prints.
EXPECTED = {
    "1_lod_and_lod_reset": (4, 1, ["must start at 0", "sums after  [10. 11.]", "[ 6.,  0., 15.]"]),
    "2_row_conv": (3, 1, ["row 2 of its result is 43 in x, but 3 alone", "out [432.], waiting [3. 4.]"]),
    "3_unrolling_and_gradients": (4, 1, ["batch sizes [3 2 1]", "is 5.37e+08", "[ 5., 31.,  6.]"]),
    "4_timings_and_gpu": (1, 0, ["24,960 when padded"]),
    "5_leaks_in_transformers": (  # downloads two models by name
        1,
        0,
        [
            "layer: transformer.h.0.attn\n",
            "no row read ahead",
            "with a block mask, as alone: True",
            "cause: padding | layer: None",
        ],
    ),
}
# nbclient starts the kernel of the interpreter that it runs in.
EXECUTE = """
import kernels, nbclient, nbformat, os
assert not hasattr(kernels, "LoDTensor")  # it is Hugging Face's
notebook = nbformat.read(os.environ["NOTEBOOK"], as_version=4)
nbformat.write(nbclient.execute(notebook, timeout=1200), "executed.ipynb")
"""
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs_of(path, hub=False):
    """A notebook's text, and its outputs that are not streams."""
    outputs = [
        output for cell in nbformat.read(path, as_version=4).cells for output in cell.get("outputs", ())
    ]
    # What the model hub's client and its progress bars say is not ours.
    outputs = [
        each for each in outputs if not (hub and each.get("name") == "stderr" and "lodviz" not in each.text)
    ]
    text = "".join(output.get("text") or output.data["text/plain"] for output in outputs)
    return text, [output.data for output in outputs if output.output_type == "execute_result"]


@each_notebook
def test_a_notebook_is_stored_with_its_text_and_small_pictures(path):
    (text, results), (figures, _, phrases) = outputs_of(path), EXPECTED[path.stem]
    assert [phrase for phrase in phrases if phrase not in text] == [], "run notebooks/store_outputs.py"
    assert sum("image/png" in data for data in results) == figures
    assert {kind for data in results for kind in data} == {"image/png", "text/plain"}
    assert path.stat().st_size < 100_000


@each_notebook
@pytest.mark.slow
def test_a_notebook_runs_beside_transformers(path, tmp_path):
    variables = {"NOTEBOOK": str(path), "IPYTHONDIR": str(tmp_path), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    # PyTorch's threads crawl while other tests use the cores.
    done = beside_transformers().run(EXECUTE, tmp_path, OMP_NUM_THREADS="1", **variables)
    assert done.returncode == 0, done.stderr
    (text, results), (figures, editable, phrases) = (
        outputs_of(tmp_path / "executed.ipynb", hub="transformers" in path.stem),
        EXPECTED[path.stem],
    )
    grids = [data["text/html"] for data in results if "text/html" in data]
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert len(grids) == figures and all(
        "data-cell" in grid and "Tracing is off" not in grid for grid in grids
    )
    assert sum("application/vnd.jupyter.widget-view+json" in data for data in results) == editable
    assert "Warning" not in text and "FAULT" not in text
    assert ("times the rows" in text) == (path.stem == "4_timings_and_gpu")
