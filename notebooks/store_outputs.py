"""Run notebooks and store their outputs, with each figure as a small PNG.

usage: python notebooks/store_outputs.py [NOTEBOOK ...]

A repository's web page runs no JavaScript and drops inline SVG, so it cannot show the live figures.
This needs the `dev` extra and Chromium, and the fifth notebook needs transformers.
"""

import base64
import io
import shutil
import sys
from pathlib import Path
from typing import Any

import nbclient
import nbformat
from PIL import Image, ImageOps
from playwright.sync_api import Page, sync_playwright


def picture(page: Page, html: str) -> dict[str, str]:
    """A figure's still picture, cropped to its contents, and the words that describe it."""
    page.set_content(html)
    stage = page.locator(".stage")
    image = Image.open(io.BytesIO(stage.screenshot())).convert("RGB")
    image = image.crop(ImageOps.invert(image).getbbox())
    image = ImageOps.expand(image, 8, "white").quantize(256)
    image.save(file := io.BytesIO(), "png", optimize=True)
    words = " ".join(each.get_attribute("aria-label") or "" for each in stage.locator(".panel > svg").all())
    return {"image/png": base64.b64encode(file.getvalue()).decode(), "text/plain": words}


def stored(page: Page, outputs: list[Any]) -> list[Any]:
    """What is kept of a cell's outputs: its text and its figures, but no progress bars."""
    kept = []
    for output in outputs:
        data = output.get("data", {})
        if "text/html" in data:
            output.data = nbformat.from_dict(picture(page, data["text/html"]))
        if output.get("name") == "stdout" or output.output_type == "execute_result":
            kept.append(output)
    return kept


def main(paths: list[Path]) -> None:
    notebooks = {path: nbformat.read(path, as_version=4) for path in paths}
    for path, notebook in notebooks.items():
        nbclient.execute(notebook, path.parent, record_timing=False, coalesce_streams=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 700}, java_script_enabled=False)
        for path, notebook in notebooks.items():
            for cell in notebook.cells:
                if cell.cell_type == "code":
                    cell.outputs = stored(page, cell.outputs)
            notebook.metadata = {
                "kernelspec": notebook.metadata.kernelspec,
                "language_info": {"name": "python"},
            }
            nbformat.write(notebook, path)


if __name__ == "__main__":
    main([*map(Path, sys.argv[1:])] or sorted(Path(__file__).parent.glob("*.ipynb")))
