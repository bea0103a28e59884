"""What a step's link shows."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from propcache.api import cached_property

from lodviz import kernels as K
from lodviz.figure import Figure
from lodviz.inputs.sources import Source, example
from lodviz.state import catalog, links
from lodviz.state.links import Link

_SMALL = 500  # so few numbers should not wait for the compiler


@dataclass(frozen=True)
class Scene:
    """A link as a lesson has it. If it has no tensor, the small example is used."""

    written: Link

    @classmethod
    def read(cls, url: str) -> "Scene":
        """Only the page and the query count, so a lesson works wherever the app is served."""
        path, _, query = url.partition("#")[0].partition("?")
        link = links.read(unquote(path.rpartition("/")[2]) or "Start", query)
        if link.page == "Lessons":
            raise K.InputError("This link opens the lessons. Open the view, and copy its link from Share.")
        if link.tensor_left_out:
            raise K.InputError(
                "This link holds no tensor: it came from a file, or was too large. Type one in."
            )
        return cls(replace(link, lesson=None, presenter=False))

    @cached_property
    def source(self) -> Source:
        return self.written.source or example()

    @property
    def x(self) -> K.LoDTensor:
        return self.source.batch.tensor

    @property
    def link(self) -> Link:
        """The link that sets the whole page up, whatever the visitor had there."""
        return replace(
            self.written, source=self.source if catalog.load(self.written.page).uses_tensor else None
        )

    def using(self, x: Source | list[Any] | None = None, **settings: Any) -> "Scene":
        """The same page with another tensor, which may be nested lists, or with other settings."""
        source = Source.of("lists", lists=str(x)) if isinstance(x, list) else x or self.written.source
        return Scene(replace(self.written, source=source, settings={**self.written.settings, **settings}))

    @cached_property
    def figures(self) -> list[Figure]:
        page = catalog.load(self.written.page)
        scenario = replace(page.scenario(self.source, **self.written.settings), seq=self.written.seq)
        with K.backend("reference" if self.x.data.size <= _SMALL else "cpu"):
            return page.render(scenario).figures

    def figure_with(self, name: str) -> Figure:
        for figure in self.figures:
            if name in figure.tensors:
                return figure
        names = dict.fromkeys(panel.name for figure in self.figures for panel in figure.panels)
        raise K.InputError(f"This page has no tensor {name!r}. It draws: {', '.join(names) or 'none'}.")

    def tensor(self, name: str) -> Any:
        """An input or a result of the page."""
        return self.figure_with(name).tensors[name]
