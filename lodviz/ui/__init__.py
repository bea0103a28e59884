r"""The Streamlit side of the app. Nothing else in the package imports Streamlit.

How to add a page
-----------------
1. Its name (the URL), script, module and title are a line of `lodviz.state.catalog.PAGES`.
2. That module of lodviz/views declares it:

    def compute(x: K.LoDTensor, filter: np.ndarray) -> dict[str, Any]:
        # The maths, once. This very source, with the helpers and constants it uses, is the exported script.
        return {"out": K.row_conv(x, filter)}

    def view(scenario: Scenario) -> View:
        panels = [Panel("x", row_labels=scenario.batch.row_labels), Panel("filter", role="weight"), "out"]
        run = Run(compute, {"x": scenario.tensor, "filter": scenario["filter"]})
        return View(Figure.of_run(run, [panels]), Prose("Our **Markdown**."), "Plain text, as it is.")

    PAGE = Page(
        "Row_convolution",
        intro="One line.",
        formula=r"y_t = \sum_k w_k x_{t+k}",
        settings=[Text("filter", "Filter", "1\n10", typed.matrix, lines=3)],  # see inputs/settings.py
        view=view,
        functions=["row_conv"],
    )

3. The script in pages/ is two imports and `show(PAGE)`.

`show` adds the widgets, links, downloads, kernel source, presenter mode and messages. If `view` raises
`K.InputError`, the message appears beside the field last changed, above the last good picture.
`SettingError(name, message)` chooses the field. `view` must take any tensor under its default settings:
nested, empty, wide, long, or holding NaN. test_every_page.py tries those. For a page's own tests, use the
`visit` fixture of tests/lodviz/conftest.py.

`show(PAGE, below=function)` calls your Streamlit code with the scenario. There, `draw` draws more blocks,
`jobs.run_job` runs heavy work, and a button with `on_click=go, args=[Link(...)]` opens another view. Show a
visitor's text only with `problem`, `st.text` or `st.code`: everything else reads it as Markdown.
"""

from lodviz.ui.blocks import draw
from lodviz.ui.messages import problem
from lodviz.ui.shell import show
from lodviz.ui.visitor import go

__all__ = ["draw", "go", "problem", "show"]
