"""The numbers of one exercise, and the random generator that a recipe draws them from."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from lodviz.figure import Panel
from lodviz.lessons.scene import Scene


class RandomNumbers:
    """Numbers that are small enough to work with in one's head."""

    def __init__(self, seed: Sequence[int]) -> None:
        # NumPy keeps RandomState's stream the same for ever, so a link always gives the same exercise.
        self._random = np.random.RandomState(seed)

    def whole(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        return int(self._random.randint(low, high + 1))

    def digits(self, shape: Sequence[int]) -> np.ndarray:
        return self._random.randint(1, 10, shape, dtype=np.int64)

    def shuffled(self, items: Sequence[int]) -> list[int]:
        return self._random.permutation(items).tolist()

    def sequences(self, *lengths: int) -> list[list[int]]:
        """Sequences of these lengths, of up to nine digits that all differ."""
        digits = iter(self.shuffled(range(1, 10)))
        return [list(islice(digits, length)) for length in lengths]

    def batch(self, *lengths: int) -> list[list[int]]:
        """The same, in any order."""
        return self.sequences(*self.shuffled(lengths))


@dataclass(frozen=True)
class Numbers:
    """scene: the step's link, with this exercise's numbers.
    mistakes: by the name that a Hint uses, the whole result as that mistake computes it.
    rows: those to ask for, if the Ask line names no cells. words: what stands for each {{name}} in the text.
    answer, picture: for a question that no cell answers. A mistake is then just the wrong answer.
    """

    scene: Scene
    mistakes: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    rows: Sequence[int] | None = None
    words: Mapping[str, object] = field(default_factory=dict)
    answer: Any = None
    picture: Panel | None = None
