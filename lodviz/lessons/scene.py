"""What a step puts on the screen."""

from typing import Any

from lodviz import kernels as K
from lodviz.figure import Figure
from lodviz.inputs.sources import Source, example
from lodviz.state import catalog
from lodviz.state.links import Link


class Scene:
    """A page, its tensor and its settings, and a cell to point at.

    The tensor is a `Source`, or nested lists as they would be typed; without one it is the small example.
    Unlike a `Link`, a scene loads no page until it is used.
    """

    def __init__(
        self,
        page: str,
        source: Source | str | None = None,
        point: tuple[str, tuple[int, ...]] | None = None,
        **settings: Any,
    ) -> None:
        self.page, self.point, self.settings = page, point, settings
        self.source = Source.of("lists", lists=source) if isinstance(source, str) else source or example()

    @property
    def x(self) -> K.LoDTensor:
        return self.source.batch.tensor

    def pointing(self, name: str, cell: tuple[int, ...]) -> "Scene":
        return Scene(self.page, self.source, (name, cell), **self.settings)

    def link(self) -> Link:
        source = self.source if catalog.load(self.page).uses_tensor else None
        return Link(self.page, source, self.settings, self.point)

    def figure(self) -> Figure:
        """The page's first picture, run as the page runs it."""
        page = catalog.load(self.page)
        return page.render(page.scenario(self.source, **self.settings)).figures[0]
