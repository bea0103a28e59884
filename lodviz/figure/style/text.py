"""Numbers and users' words, made ready to draw."""

import html
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

# XML forbids most controls, surrogates and U+FFFE/F; direction overrides would reorder our own text.
_UNDRAWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """The text with white space as spaces and other invisible controls as a visible mark."""
    return _UNDRAWABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", str(text))


def escape(text: object) -> str:
    """Text that stays text inside an HTML or SVG element or a quoted attribute."""
    return html.escape(printable(text))


def shorten(text: object, limit: int) -> str:
    """At most `limit` characters, ending in an ellipsis if any were cut."""
    whole = str(text)
    return whole if len(whole) <= limit else whole[: limit - 1] + "…"


@lru_cache(maxsize=4096)
def text_width(text: str, size: float) -> float:
    """A generous guess in pixels. The layout is made without a browser, so it cannot measure."""
    return size * sum(map(_letter_width, text))


def widest(texts: Iterable[str], size: float, margin: float = 0) -> float:
    """The largest `text_width` plus a margin, or 0 if there is no text."""
    return max((text_width(each, size) + margin for each in texts), default=0)


def _letter_width(letter: str) -> float:
    if letter in " .,:;'|()[]ijlft":
        return 0.34
    if letter in "MWmw−+=@…→×" or unicodedata.east_asian_width(letter) in "WF":
        return 0.95
    return 0.7 if letter.isupper() else 0.6


def number(value: float, digits: int = 3) -> str:
    """A number short enough for a cell. Whole numbers below a million are exact.

    >>> [number(v) for v in (54.0, -0.0, 0.123456, 1234.5678, -2.5e-7, float("nan"), float("-inf"))]
    ['54', '0', '0.123', '1235', '−2.5e−7', 'NaN', '−∞']

    A number with only a digit or two more than that, as people type them, is not rounded.

    >>> [number(v) for v in (100.5, 1234.56, 9.999, 1 + 1e-15, 35.8900001)]
    ['100.5', '1234.56', '9.999', '1', '35.9']
    """
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        text = "∞" if value > 0 else "-∞"
    elif 1 <= abs(value) < 1e5 and _is_short(abs(value), digits):
        text = f"{value:.7g}"
    elif abs(value) < 100**digits and (value == int(value) or abs(value) >= 10 ** (digits - 1)):
        text = str(round(value))
    else:
        # One long number widens a whole panel, so leading zeros and exponents each cost a digit.
        kept = digits - (not 0.1 <= abs(value) < 1e6)
        style = f".{kept}g" if min(10 ** (1 - digits), 0.01) <= abs(value) < 1e6 else f".{kept - 1}e"
        text = re.sub(r"\.?0*e\+?(-?)0*", r"e\1", format(value, style))
    return text.replace("-", "−")


def _is_short(size: float, digits: int) -> bool:
    """Whether a fraction ends soon after `digits`, as it would be typed in float64 or in float32."""
    short = f"{size:.7g}"
    typed = short == f"{size:.13g}" or float(np.float32(short)) == size
    return typed and "." in short and (len(short) <= digits + 3 or size >= 10 ** (digits - 1))


def listed(words: Sequence[str]) -> str:
    """'A', 'A and B', 'A, B and C'."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def count(amount: int, noun: str) -> str:
    """'1 row', '1,000 rows'."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
