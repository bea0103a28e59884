"""One number that changes when an array's bytes do, computed as fast as memory can be read."""

import numpy as np

from .jit import jit
from .parallel import run_shares, split_rows

_STEP = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no two places get the same key
_LOW_HALF, _HALF = np.uint64(2**32 - 1), np.uint64(32)


@jit
def _mix(words: np.ndarray, start: int, end: int) -> np.uint64:
    # A plain sum would miss a shuffle, so each word is first mixed with a key for its place.
    share, key, total = words[start:end], np.uint64(start) * _STEP, np.uint64(0)
    for place in range(len(share)):
        key += _STEP
        mixed = share[place] ^ key
        total += (mixed & _LOW_HALF) * (mixed >> _HALF) + share[place]
    return total


def checksum(array: np.ndarray) -> tuple[int, bytes]:
    """The mixed sum of the whole 8-byte words, and the bytes that are left over."""
    raw = array.ravel(order="K").view(np.uint8)
    count = len(raw) // 8
    words = np.require(raw[: 8 * count].view(np.uint64), requirements="A")
    words.flags.writeable = False  # so that one compiled version serves read-only arrays too
    shares = run_shares(_mix, split_rows(count, 2 * count), words)
    return sum(map(int, shares)) % 2**64, raw[8 * count :].tobytes()
