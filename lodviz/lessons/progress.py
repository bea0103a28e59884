"""What a student has done, and the file that they hand in. docs/teaching.md describes the file."""

import json
import secrets
import zlib
from collections.abc import MutableMapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from lodviz import kernels as K
from lodviz.lessons.place import SEEDS, Place

FORMAT, VERSION = "lodviz hand-in", 2  # version 1 was a CSV file of the steps done, with no answers
TRIES, CHARACTERS = 50, 400  # the most answers kept for one set of numbers, and the longest


@dataclass(frozen=True)
class Attempt:
    """The work on one exercise with one seed. It ends with a right answer or with Show me.

    checksum: of the right answer at the time. It shows if the lesson has been edited since.
    """

    step: str
    seed: int
    checksum: int
    typed: list[str] = field(default_factory=list)
    shown: bool = False

    @classmethod
    def new(cls, place: Place) -> "Attempt":
        return cls(place.id, place.seed, zlib.crc32(place.solution.encode()))

    @classmethod
    def read(cls, data: Any) -> "Attempt | None":
        """None if the data is damaged."""
        match data:
            case {"step": str(step), "seed": int(seed), "typed": list(typed), "shown": bool(shown)} if (
                0 <= seed < SEEDS
                and len(typed) <= TRIES
                and all(isinstance(each, str) and len(each) <= CHARACTERS for each in typed)
            ):
                return cls(step, seed, data.get("checksum", 0), typed, shown)
        return None

    def is_right(self, place: Place) -> bool:
        question = place.question
        return not self.shown and any(question and question.mark(each).right for each in self.typed)


@dataclass(frozen=True)
class StudentProgress:
    """`saved` has "row-conv.4" for a step that is done, "answers row-conv.4.17", and "seed"."""

    saved: MutableMapping[str, Any]

    def is_done(self, place: Place) -> bool:
        return place.id in self.saved

    def finish(self, place: Place) -> None:
        self.saved[place.id] = True

    @property
    def attempts(self) -> list[Attempt]:
        found = (Attempt.read(self.saved[key]) for key in self.saved if key.startswith("answers "))
        return [each for each in found if each]

    def attempt(self, place: Place) -> Attempt:
        """The work on these numbers so far. If the lesson now has another answer, it starts again."""
        new, old = Attempt.new(place), Attempt.read(self.saved.get(f"answers {place}"))
        return old if old and old.checksum == new.checksum else new

    def is_over(self, place: Place) -> bool:
        attempt = self.attempt(place)
        return attempt.shown or attempt.is_right(place)

    def note(self, place: Place, typed: str | None) -> None:
        """Keep an answer, or with None that Show me was pressed. Nothing counts once the answer is shown."""
        if self.is_over(place):
            return
        before = self.attempt(place)
        if typed is None:
            attempt = replace(before, shown=True)
        else:
            attempt = replace(before, typed=[*before.typed[: TRIES - 1], typed[:CHARACTERS]])
        self.saved[f"answers {place}"] = asdict(attempt)
        if attempt.is_right(place):
            self.finish(place)

    def own_numbers(self, place: Place) -> Place:
        """The step with this student's own seed, if it has "Numbers: random" and no seed yet."""
        if place.seed or not place.step.is_random:
            return place
        if not (isinstance(seed := self.saved.get("seed"), int) and 0 < seed < SEEDS):
            seed = self.saved["seed"] = 1 + secrets.randbelow(SEEDS - 1)
        return replace(place, seed=seed)

    def resume(self, place: Place) -> Place:
        """The numbers to come back to: those solved, or those begun, or else some that were never shown."""
        tried = self._tried(place)
        solved = [each for each in tried if self.attempt(each).is_right(each)]
        begun = [each for each in tried if not self.is_over(each)]
        if solved or begun:
            return (solved or begun)[0]
        first = self.own_numbers(place)
        return self.with_new_numbers(first) if first in tried else first

    def with_new_numbers(self, place: Place) -> Place:
        return place.with_new_numbers({each.seed for each in self._tried(place)})

    def _tried(self, place: Place) -> list[Place]:
        return [replace(place, seed=each.seed) for each in self.attempts if each.step == place.id]

    def hand_in(self, name: str) -> str:
        done = [key for key in self.saved if self.saved[key] is True]
        attempts = list(map(asdict, self.attempts))
        content = {"format": FORMAT, "version": VERSION, "name": name, "done": done, "attempts": attempts}
        return json.dumps(content, indent=1, ensure_ascii=False)


def read_hand_in(content: bytes) -> tuple[str, list[Attempt]]:
    """The student's name and attempts. The list of steps done is left unread: a student could write it."""
    if content.startswith(b"lesson,step,title,kind,done"):
        raise K.InputError("It is a list of steps from an earlier lodviz, with no name and no answers.")
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise K.InputError("It is damaged, or is not a hand-in from lodviz.") from error
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise K.InputError("It is not a hand-in from lodviz.")
    if data.get("version") != VERSION:
        raise K.InputError(f"This lodviz reads hand-ins of version {VERSION}. Try a newer lodviz.")
    match data:
        case {"name": str(name), "attempts": list(listed)} if name.strip():
            attempts = [each for each in map(Attempt.read, listed) if each]
            if len(attempts) == len(listed):
                return name.strip(), attempts
    raise K.InputError("It is damaged: the name or some answers are missing.")
