"""Stored pickles still find their classes."""

import pickle

import kernels as K
from tests import ROOT


def test_a_tensor_pickled_by_the_first_release_opens_whole():
    stored = pickle.loads((ROOT / "tests/fixtures/tensor_v1.pickle").read_bytes())
    x = stored["tensor"]
    assert (type(x), x.dtype, x.lod.tolist()) == (K.LoDTensor, "float32", [[0, 1, 3], [0, 3, 3, 5]])
    assert x.data.ravel().tolist() == list(range(10))
    assert stored["lod"] == x.lod and K.pack(stored["packed"]).tolist() == x.tolist()
