"""Stored pickles still find their classes. Release 2dc2f2c made the first sample, and 9af0083 the second."""

import pickle

import pytest

import kernels as K
from tests import FIXTURES


@pytest.mark.parametrize("name", ["tensor_v1.pickle", "tensor_v2.pickle"])
def test_a_tensor_pickled_by_a_release_opens_whole(name):
    stored = pickle.loads((FIXTURES / name).read_bytes())
    x = stored["tensor"]
    assert (type(x), x.dtype, x.lod.tolist()) == (K.LoDTensor, "float32", [[0, 1, 3], [0, 3, 3, 5]])
    assert x.data.ravel().tolist() == list(range(10))
    assert stored["lod"] == x.lod and K.pack(stored["packed"]).tolist() == x.tolist()


def test_an_explanation_pickled_by_a_release_opens_whole():
    explanation = pickle.loads((FIXTURES / "tensor_v2.pickle").read_bytes())["explanation"]
    assert (str(explanation), explanation.reads["x"]) == ("1 × 4 + [next sequence] = 4", [(2, 0)])
