"""WAV recordings as log-spectrogram frames: the input that row convolution was invented for.

Every recording is brought to one sample rate, so a column is the same frequency in all of them.
"""

import io
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
import pyarrow as pa
from scipy.io import wavfile

from lodviz import kernels as K
from lodviz.inputs import limits
from lodviz.inputs.readers.request import shown
from lodviz.inputs.readers.table import FileTable

RATE = 16_000
WINDOW, HOP = 320, 160  # 20 ms every 10 ms
BINS = WINDOW // 2 + 1
FLOOR = 1e-10  # silence has no logarithm


def read_recordings(files: Iterable[tuple[str, bytes]]) -> FileTable:
    """One sequence for each (name, content)."""
    sequences, names, rows = [], [], 0
    for name, content in files:
        rate, samples = _samples(shown(name), content)
        limits.check_tensor(rows + len(samples) * RATE // rate // HOP, BINS)
        sequences.append(log_spectrogram(_mono(samples), rate))
        names.append(name)
        rows += len(sequences[-1])
    labels = [f"{bin * RATE // WINDOW} Hz" for bin in range(BINS)]
    note = "One row every 10 ms, with the log of the power at each frequency."
    return FileTable.of(K.LoDTensor.from_sequences(sequences), pa.array(names), labels=labels, note=note)


def log_spectrogram(samples: np.ndarray, rate: int) -> np.ndarray:
    """(frames, BINS). A recording shorter than one window is filled up with silence."""
    if not len(samples):
        return np.empty((0, BINS), np.float32)
    if rate != RATE:
        from scipy.signal import resample_poly  # slow to import

        ratio = Fraction(RATE, rate).limit_denominator(1000)  # the filter's length grows with its terms
        samples = resample_poly(samples, ratio.numerator, ratio.denominator)
    samples = np.pad(samples, (0, max(WINDOW - len(samples), 0)))
    frames = np.lib.stride_tricks.sliding_window_view(samples, WINDOW)[::HOP]
    hann = np.hanning(WINDOW + 1)[:-1].astype(np.float32)
    return np.log(np.abs(np.fft.rfft(frames * hann)) ** 2 + FLOOR).astype(np.float32, copy=False)


def _samples(file: str, content: bytes) -> tuple[int, np.ndarray]:
    stated = int.from_bytes(content[4:8], "little") + 8
    # A recorder that writes to a pipe cannot know the size, and states the largest one.
    if content[:4] == b"RIFF" and len(content) + 1 < stated < 2**31 - 2**16:
        raise K.InputError(f"{file} is cut short: {len(content):,} of {stated:,} bytes. Copy it again.")
    try:
        rate, samples = wavfile.read(io.BytesIO(_sound_only(content)))
    except Exception as error:  # SciPy meets a damaged header with whatever Python raises
        problem = f"{file} is not a WAV file that can be read ({error!s:.120})."
        raise K.InputError(f"{problem} Export it as PCM WAV.") from error
    if not 1_000 <= rate <= 768_000:
        raise K.InputError(f"{file} has {rate:,} samples a second. Use from 1,000 to 768,000.")
    if not np.isfinite(samples).all():
        raise K.InputError(f"{file} has samples that are NaN or infinite. Export it again.")
    return rate, samples


def _sound_only(content: bytes) -> bytes:
    """The file without the chunks that recorders add, such as peak levels. SciPy would warn of each."""
    if content[:4] != b"RIFF":
        return content
    kept, at = [content[8:12]], 12
    while at + 8 <= len(content):
        end = at + 8 + int.from_bytes(content[at + 4 : at + 8], "little")
        end += end % 2
        if content[at : at + 4] in (b"fmt ", b"data"):
            kept.append(content[at:end])
        at = end
    return b"".join([b"RIFF", sum(map(len, kept)).to_bytes(4, "little"), *kept])


def _mono(samples: np.ndarray) -> np.ndarray:
    """The mean of the channels, from -1 to 1 whatever the bit depth."""
    mono = samples.mean(axis=1, dtype=np.float32) if samples.ndim == 2 else samples.astype(np.float32)
    if samples.dtype.kind == "f":
        return mono
    half = 2.0 ** (8 * samples.dtype.itemsize - 1)
    return (mono - half if samples.dtype.kind == "u" else mono) / half
