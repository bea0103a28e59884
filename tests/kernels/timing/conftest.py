import pytest

from kernels.timing import adapter_clock, clock, suite


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """The fewest samples and a small copy. No test here looks at how long anything took."""
    monkeypatch.setattr(suite, "SECONDS", 0)
    monkeypatch.setattr(adapter_clock, "MOST_LAUNCHES", 2)
    monkeypatch.setattr(clock, "COPY_BYTES", 2**16)
