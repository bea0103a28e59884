"""The Japanese Vowels recordings: real sequences of different lengths. CREDIT.md says whose they are."""

from importlib import resources

import numpy as np

from lodviz import kernels as K

SPLITS = ("train", "test")
COLUMNS = tuple(f"c{number}" for number in range(1, 13))
CREDIT = (
    "Japanese Vowels, recorded and labelled by Mineichi Kudo, Jun Toyama and Masaru Shimbo. "
    "UCI Machine Learning Repository, DOI 10.24432/C5NS47, CC BY 4.0."
)


def vowels(split: str = "train") -> tuple[K.LoDTensor, np.ndarray]:
    """Return the utterances, one sequence each, and who spoke each one (1 to 9).

    A row is one frame of 12 cepstrum coefficients, in float64.

    >>> utterances, speakers = vowels("train")
    >>> len(utterances), utterances.data.shape, speakers.shape
    (270, (4274, 12), (270,))
    """
    if split not in SPLITS:
        raise K.InputError(f"vowels: split is {split!r}, but it must be 'train' or 'test'.")
    with (
        (resources.files(__name__) / f"japanese_vowels_{split}.npz").open("rb") as file,
        np.load(file) as saved,
    ):
        # The published values have six decimals, so whole millionths hold them exactly in half the space.
        frames = saved["millionths"] / 1e6
        return K.LoDTensor.from_lengths(frames, [saved["lengths"].tolist()]), saved["speakers"].astype(
            np.int64
        )
