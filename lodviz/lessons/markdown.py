"""Read a lesson's Markdown, and write one step of it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from lodviz import kernels as K
from lodviz.inputs.settings import quoted

VERSION = "1"
_LINK = re.compile(r"<((?:https?://|/).*)>|(https?://\S+)")
_KEYWORD = re.compile(r"(format|ask|given|numbers|why|hint(?: .+?)?):(?:\s+(.*))?", re.IGNORECASE)
# After the link, these are meant as keywords: "Aks: out", "**Why:** text", "Ask out[2]".
_MISSPELT = re.compile(
    r"\w+(?: \w+)*:|\W*(?:ask|given|numbers|hint|why)\b[^.?:：]*[:：]|ask \w+\[", re.IGNORECASE
)
_FENCE = re.compile(r"```|~~~")
# The browser would fetch a picture, and a Mermaid diagram may hold one. `{{name}}` may become "[...]".
_PICTURE = re.compile(r"!\[|!\{\{|(```|~~~)(?![`~]|\s*(python|wgsl|cuda|cpp|c|text)?$)")


class LessonLine(NamedTuple):
    where: str  # "mine.md, line 12"
    text: str

    def error(self, message: str) -> K.InputError:
        return K.InputError(f"{self.where}: {message}")

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        """Put this line's number before any error that the block raises for bad input."""
        try:
            yield
        except K.Refusal as error:
            raise self.error(error.message) from error


@dataclass(frozen=True)
class LessonStep:
    """`hints` pairs a wrong answer, as it is written after "Hint", with what to say about it."""

    number: int
    title: str
    text: str
    link: LessonLine
    ask: LessonLine | None = None
    given: LessonLine | None = None
    numbers: LessonLine | None = None
    why: LessonLine | None = None
    hints: tuple[tuple[str, LessonLine], ...] = ()

    @property
    def is_exercise(self) -> bool:
        return bool(self.ask or self.numbers)

    @property
    def is_random(self) -> bool:
        return self.numbers is not None and self.numbers.text.lower() == "random"


@dataclass(frozen=True)
class Lesson:
    title: str
    summary: str
    steps: tuple[LessonStep, ...]


class _Section:
    """A heading and the lines under it: text, links, and lines that start with a keyword."""

    def __init__(self, heading: LessonLine) -> None:
        self.heading = heading
        self.text: list[str] = []
        self.links: list[LessonLine] = []
        self.keywords: dict[str, LessonLine] = {}
        self._last = ""  # the keyword of the line above, which this line may continue

    def add(self, line: LessonLine) -> None:
        text, last, self._last = line.text.strip(), self._last, ""
        if link := _LINK.fullmatch(text):
            self.links.append(line._replace(text=link[1] or link[2]))
        elif keyword := _KEYWORD.fullmatch(text):
            word, space, rest = keyword[1].partition(" ")
            self._last = word.lower() + space + rest
            if self._last in self.keywords or not keyword[2]:
                raise line.error(f"Write {quoted(keyword[1])} once in a step, with something after it.")
            self.keywords[self._last] = line._replace(text=keyword[2])
        elif self.links and (typo := _MISSPELT.match(text)):
            raise line.error(
                f"{quoted(typo[0])} is no keyword. After the link come Ask, Given, Numbers, Hint and Why, "
                "each with a colon and a space. Other text goes before the link."
            )
        elif text and last.startswith(("hint", "why")):
            above, self._last = self.keywords[last], last
            self.keywords[last] = above._replace(text=f"{above.text} {text}")
        else:
            self.text.append(line.text)

    def step(self, number: int) -> LessonStep:
        if not self.links:
            raise self.heading.error("This step has no link. Paste one from Share, on a line of its own.")
        if len(self.links) > 1:
            raise self.links[1].error("A step has one link to the app. Write any other as [words](address).")
        for keyword, line in self.keywords.items():
            if keyword == "format":
                raise line.error("Format goes above the first step.")
            if not self.keywords.keys() & {"ask", "numbers"}:
                raise line.error("This line is for an exercise, so the step needs a line like Ask: out[2,0].")
        hints = tuple((key[5:], line) for key, line in self.keywords.items() if key.startswith("hint"))
        ask, given, numbers, why = map(self.keywords.get, ("ask", "given", "numbers", "why"))
        text = "\n".join(self.text).strip()
        return LessonStep(number, self.heading.text, text, self.links[0], ask, given, numbers, why, hints)


def _sections(file: str, text: str) -> list[_Section]:
    sections: list[_Section] = []
    code: LessonLine | None = None  # the start of the block of code that we are in
    for number, words in enumerate(re.split(r"\r\n?|\n", text), start=1):
        line = LessonLine(f"{file}, line {number}", words.replace("\N{NO-BREAK SPACE}", " ").rstrip())
        if _PICTURE.search(line.text):
            raise line.error(
                "A lesson cannot hold a picture or a diagram, since the browser would have to fetch it. "
                "A block of code may be python, wgsl, cuda, cpp, c or text."
            )
        heading = None if code else re.fullmatch(r"(##?) +(.+)", line.text)
        if heading and heading[1] == ("##" if sections else "#"):
            sections.append(_Section(line._replace(text=heading[2])))
        elif heading or (line.text and not sections):
            raise line.error("A lesson starts with '# Its title', and each step with '## Its title'.")
        elif (fence := _FENCE.match(line.text.lstrip())) or code:
            code = (None if code else line) if fence else code
            sections[-1].text.append(line.text)
        elif sections:
            sections[-1].add(line)
    if code:
        raise code.error("This block of code never ends. Close it with ```.")
    return sections


def read(file: str, text: str) -> Lesson:
    """Read the text of a file. An error names the line. The links are not opened yet."""
    sections = _sections(file, text)
    if len(sections) < 2:
        raise K.InputError(f"{file}, line 1: A lesson needs '# Its title', and at least one '## Step'.")
    top, *steps = sections
    if (version := top.keywords.pop("format", None)) and version.text != VERSION:
        raise version.error(
            f"This lodviz reads format {VERSION}, not {quoted(version.text)}. Try a newer one."
        )
    for line in (*top.links, *top.keywords.values()):
        raise line.error("This line belongs in a step. Start one with '## Its title'.")
    summary = " ".join(" ".join(top.text).split())
    return Lesson(top.heading.text, summary, tuple(each.step(n) for n, each in enumerate(steps, start=1)))


def write_step(title: str, url: str, cell: str = "") -> str:
    """A step to paste into a lesson. With a `cell`, such as "out[2,0]", it is an exercise."""
    if cell:
        return f"## {title}\nPredict the marked number.\n<{url}>\nAsk: {cell}\n"
    return f"## {title}\nSay here what to notice.\n<{url}>\n"
