"""Figures, plain and editable, in a real JupyterLab."""

import os
import secrets
import socket
import subprocess
import sys
import time

import pytest

from tests import ROOT

expect = pytest.importorskip("playwright.sync_api").expect
nbformat = pytest.importorskip("nbformat")
pytest.importorskip("jupyterlab")
pytest.importorskip("anywidget")
pytestmark = pytest.mark.browser
SLOW = 120_000  # milliseconds; the machine may be busy
CELLS = [
    "import kernels as K, lodviz; x = K.LoDTensor([[1.], [2.], [3.], [4.], [5.], [6.]], [[0, 2, 5, 6]]); x",
    "lodviz.show(K.sequence_pool, x, 'sum')",
    "stage = lodviz.show(K.row_conv, x, [[1.0], [10.0]], edit=True); stage",
    "print('now', stage.arguments['x'].tolist())",
]


@pytest.fixture
def lab(browser, tmp_path):
    """JupyterLab's address and token. It has its own settings, and asks no other host for news."""
    (tmp_path / "notebooks").mkdir()
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "notebooks" / "figures.ipynb")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    flags = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
    ]
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {name: str(tmp_path / name) for name in folders}
    with (tmp_path / "log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *flags],
            cwd=tmp_path / "notebooks",
            env=os.environ | environment | {"PYTHONPATH": str(ROOT), "JUPYTER_TOKEN": token},
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + SLOW / 1000
        while "is running at" not in (text := (tmp_path / "log").read_text()):
            assert server.poll() is None and time.monotonic() < deadline, text
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", token
    finally:
        server.terminate()
        server.wait(timeout=60)


def test_figures_trace_their_numbers_and_an_edit_reaches_python(lab, page):
    url, token = lab
    page.set_default_timeout(SLOW)
    page.set_viewport_size({"width": 1280, "height": 1900})  # JupyterLab draws only the cells in view
    page.goto(f"{url}/lab/tree/figures.ipynb?token={token}")
    page.get_by_text("| Idle").wait_for()
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    grids = page.locator(".lodviz-mount[data-live]")
    expect(grids).to_have_count(2, timeout=SLOW)
    expect(grids.first.locator("[data-cell]")).to_have_text(list("123456"))

    pooling = grids.last
    pooling.locator('[data-cell="out[1,0]"]').hover()
    expect(pooling.locator("[data-cell].read")).to_have_text(["3", "4", "5"])
    expect(pooling.locator(".line")).to_contain_text("3 + 4 + 5 = 12")
    expect(page.locator("[data-cell].read")).to_have_count(3)  # the other grids have an x too

    stage = page.locator(".lodviz:has([data-boundary])")
    stage.locator('[data-cell="x[1,0]"]').dblclick()
    page.keyboard.type("7\n")
    page.keyboard.press("ArrowDown")
    page.keyboard.type("2\n")  # to JupyterLab itself, "2" would turn the cell into a heading
    stage.locator('[data-boundary="x 0 1"]').press("ArrowDown")
    expect(stage.locator('[data-cell^="out["]')).to_have_text(["71", "27", "2", "54", "5", "6"], timeout=SLOW)
    page.locator(".jp-Cell-inputArea").nth(3).click()
    page.keyboard.press("Control+Enter")
    page.get_by_text("now [[[1.0], [7.0], [2.0]], [[4.0], [5.0]], [[6.0]]]").wait_for()
