"""Every limit the app sets. Each is checked before the memory or the time is taken.

The limit on an unpacked .npz belongs to `kernels.load`.
"""

from lodviz import kernels as K

UPLOAD_MEGABYTES = 50  # Streamlit enforces it, from .streamlit/config.toml
ROWS = 2_000_000
SEQUENCES = 2_000_000
CELLS = 16_000_000
DEPTH = 8  # levels of a LoD
COLUMNS = 20_000  # of a table
LINES = 4_001_000  # of a text file: the most rows with a blank line after each, and a title
LINE_CHARACTERS = 1_000_000  # of a CSV
UNPACKED_BYTES = 256_000_000  # of a compressed file: the largest tensor as float64, with its offsets or ids

TYPED_CHARACTERS = 100_000
FORMULA_CHARACTERS = 1_000
LINK_CHARACTERS = 8_000  # what common proxies accept in a request line
RANDOM_CELLS = 1_000_000  # lower than CELLS, because a short link can ask for it
EDITED_CELLS = 1_000

BENCHMARK_CELLS = 16_000_000  # in the largest array that a timing makes; its process holds a dozen such
WAITING_JOBS = 40
JOB_SECONDS = 600


def check(what: str, size: int, limit: int, fix: str = "Use a smaller one.") -> None:
    """Refuse a size past its limit.

    >>> check("characters", 1200, FORMULA_CHARACTERS, "Shorten it.")
    Traceback (most recent call last):
    kernels.tensor.errors.InputError: Too many characters: 1,200, and the limit is 1,000. Shorten it.
    """
    if size > limit:
        raise K.InputError(f"Too many {what}: {size:,}, and the limit is {limit:,}. {fix}")


def check_tensor(rows: int = 0, width: int = 0, levels: int = 1, sequences: int = 0) -> None:
    """Refuse a tensor too large for the app. Call it with the sizes, before making the arrays."""
    fix = "Use a part of the data here; `import kernels` has no such limit."
    check("rows", rows, ROWS, fix)
    check("sequences", sequences, SEQUENCES, fix)
    check("values", rows * width, CELLS, fix)
    check("levels of nesting", levels, DEPTH, "Merge some levels.")


def check_file(rows: int = 0, columns: int = 0, items: int = 0, size: int = 0, lines: int = 0) -> None:
    """Refuse a file too large to expand. Every format calls this first, with the sizes that it states.

    `items` are those of the longest column of lists, padding included, and `size` is the bytes once unpacked.
    """
    fix = "Use a part of the data."
    check("columns", columns, COLUMNS, "A table has one row a step.")
    check("lines", lines, LINES, fix)
    check("rows", rows, ROWS, fix)
    check("values", max(items, rows * (columns - DEPTH)), CELLS, fix)  # ids do not count as values
    check("bytes once unpacked", size, UNPACKED_BYTES, fix)
