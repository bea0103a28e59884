import io

import numpy as np
import pandas as pd
import pytest

import kernels as K
import lodviz
from lodviz.export import downloads

pytestmark = pytest.mark.filterwarnings("error")
X = K.LoDTensor([[1.5, 2], [3, -4.25], [5, 6]], [[0, 2, 2, 3]])


def read(content, by=None, **options):
    return lodviz.read(io.BytesIO(content), by, **options)


@pytest.mark.parametrize("export", [downloads.as_csv, downloads.as_npz])
def test_the_apps_downloads_read_back(export):
    x = K.LoDTensor([[0.1], [np.nan], [-np.inf], [1 / 3]], [[0, 3, 3, 4]])
    wide = x.with_data(np.ones((4, 3)))
    back = read(export({"x": x, "filter": np.ones((2, 5))}), by=None)
    assert back.lod == x.lod
    np.testing.assert_array_equal(back.data, x.data)
    assert read(export({"x": x, "out": wide}), by=None, columns="out").tolist() == wide.tolist()
    with pytest.raises(ValueError, match="'x', 'out'"):
        read(export({"x": x, "out": wide}), by=None)


@pytest.mark.parametrize("export", [downloads.as_csv, downloads.as_npz])
@pytest.mark.parametrize(
    "lod", [[[0, 0, 3, 3, 3]], [[0, 2, 2, 3], [0, 1, 3, 3]], [[0, 1], [0, 2], [0, 1, 3]]]
)
def test_outer_levels_and_empty_last_sequences_read_back(export, lod):
    x = K.LoDTensor(X.data > 2, lod)
    assert read(export({"x": x})).tolist() == x.tolist()


RESAVED = {
    "capitals": lambda table: table.rename(columns=str.upper).to_csv(index=False),
    "columns reversed": lambda table: table.iloc[:, ::-1].to_csv(index=False),
    "sorted by a value": lambda table: table.sort_values("c1").to_csv(index=False),
    "semicolons": lambda table: table.to_csv(index=False, sep=";", decimal=","),
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_download_saved_again_by_a_spreadsheet_gives_the_same_tensor(name):
    table = pd.read_csv(io.BytesIO(downloads.as_csv({"out": X, "w": np.ones((2, 3))}, ["a", "=b", "c"])))
    assert read(RESAVED[name](table).encode()).tolist() == X.tolist()


def test_a_column_added_to_a_download_is_left_out():
    table = pd.read_csv(io.BytesIO(downloads.as_csv({"out": X}))).assign(Remarks="checked")
    assert read(table.to_csv(index=False).encode()).tolist() == X.tolist()


def test_rows_deleted_from_under_their_offsets_are_noticed():
    lines = downloads.as_csv({"x": K.LoDTensor(X.data, [[0, 2], [0, 2, 3]])}).splitlines(keepends=True)
    with pytest.raises(ValueError, match="disagree with its offsets"):
        read(b"".join(lines[:1] + lines[2:]))
