import pytest

from lodviz.lessons import library


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A lecturer's folder of lessons, with the example in it as mine.md."""
    (folder := tmp_path / "course").mkdir()
    (folder / "mine.md").write_bytes(library.EXAMPLE.read_bytes())
    monkeypatch.setenv(library.FOLDER, str(folder))
    return folder
