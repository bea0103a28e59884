"""Drawings put together: as markup for a web page, as one offline HTML file, or as one SVG."""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from .layouts.drawing import Drawing
from .panels.cells import cell_key
from .panels.panel import Cell
from .style.canvas import INK, element
from .style.text import escape

_IMPORT = re.compile(r'^import .*/(\w+\.js)";\n', re.MULTILINE)
_GAP = 22
_SVG_WIDTH = 1240
_COMFORTABLE_HEIGHT = 360
_MAX_ZOOM = 1.4

# A notebook may show one output twice, so each figure is found by its class, not by an id.
_MOUNT = """
import { draw } from "./stage.js";
for (const root of document.querySelectorAll(".lodviz-mount:not([data-live])")) {
  root.dataset.live = "";
  draw(root, JSON.parse(root.dataset.figure));
}
"""


def static(name: str) -> str:
    return (files(__package__) / "static" / name).read_text(encoding="utf-8")


@cache
def script(entry: str) -> str:
    """A module with each of its imports replaced by that file of static/.

    Streamlit, anywidget and a saved file each take their JavaScript as a single text.
    """
    included = set()

    def include(found: re.Match[str]) -> str:
        if found[1] in included:
            return ""
        included.add(found[1])
        return _IMPORT.sub(include, static(found[1]))

    return _IMPORT.sub(include, entry)


@cache
def stylesheet() -> str:
    return "\n".join(map(static, ("grid.css", "lanes.css", "editing.css")))


def _svg(drawing: Drawing, **placing: object) -> str:
    return element(
        "svg",
        drawing.markup,
        viewBox=f"0 0 {drawing.width:.0f} {drawing.height:.0f}",
        width=round(drawing.width),
        height=round(drawing.height),
        fill=INK,
        role="group" if drawing.kind in ("panel", "map") else "img",
        aria_label=drawing.description,
        **placing,
    )


def markup(rows: list[list[Drawing]], large: bool, strip: Drawing | None = None) -> str:
    """Each drawing is an SVG of its own, so that a narrow screen can wrap them.

    The stylesheet zooms them all alike to fill the page's width, up to a height that fits a laptop.
    """
    widest = max((sum(drawing.width + _GAP for drawing in row) for row in rows), default=0)
    height = sum(max((drawing.height for drawing in row), default=0) for row in rows)
    zoom = min(max(_COMFORTABLE_HEIGHT / max(height, 1), 1), _MAX_ZOOM)

    def item(drawing: Drawing) -> str:
        sizes = f"--width:{drawing.width:.0f}px;--share:{drawing.width / widest:.4f}"
        sizes += f";--aspect:{drawing.width / max(height, 1):.4f}"
        return element("div", _svg(drawing), class_=drawing.kind, style=sizes)

    stage = "".join(element("div", "".join(map(item, row)), class_="row") for row in rows)
    stage = element("div", stage, class_="stage", style=f"--zoom:{zoom:.2f};--height:{height:.0f}")
    stage = element("div", _svg(strip), class_="strip") + stage if strip else stage
    return element("div", element("div", stage, class_="view"), class_="lodviz large" if large else "lodviz")


def fragment(payload: Mapping[str, Any]) -> str:
    """HTML to place in any page. Where scripts may not run, the still picture shows."""
    data = json.dumps({**payload, "markup": None}, separators=(",", ":"))
    mount = element("div", payload["markup"], class_="lodviz-mount", data_figure=data)
    return element("style", stylesheet()) + mount + element("script", script(_MOUNT), type="module")


def document(payload: Mapping[str, Any], title: str) -> str:
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{escape(title)}</title>
<link rel="icon" href="data:,">
<style>
body {{ max-width: 1400px; margin: 0 auto; padding: 16px; }}
@media (prefers-color-scheme: dark) {{ body {{ background: #0e1117; }} }}
</style>
</head>
<body><main>{fragment(payload)}</main></body>
</html>
"""


def standalone_svg(rows: list[list[Drawing]], title: str, point: Cell | None) -> str:
    placed = ""
    width = bottom = 0.0
    for row in rows:
        x, y = float(_GAP), bottom + _GAP / 2
        for drawing in row:
            if x > _GAP and x + drawing.width > _SVG_WIDTH:
                x, y = _GAP, bottom + _GAP / 2
            placed += _svg(drawing, x=x, y=y)
            x += drawing.width + _GAP
            width, bottom = max(width, x), max(bottom, y + drawing.height)
    if point:  # the pinned cell gets an outline
        tile = rf'(data-cell="{re.escape(escape(cell_key(*point)))}"[^>]*><rect)'
        placed = re.sub(tile, rf'\1 style="stroke:{INK};stroke-opacity:1;stroke-width:3.5"', placed)
    size = {"width": max(round(width), 1), "height": round(bottom + _GAP / 2)}
    return element(
        "svg",
        element("title", escape(title)) + element("rect", **size, fill="#FFFFFF") + placed,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {size['width']} {size['height']}",
        **size,
        color="#1C2230",
        font_family="Helvetica, Arial, 'Liberation Sans', sans-serif",
    )
