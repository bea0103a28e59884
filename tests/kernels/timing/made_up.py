"""A record with a GPU in it, for testing the charts. Its numbers are formulas, and it is never saved."""

from kernels.timing.record import Case, Gpu, Machine, Record, Timing

CROSSOVER_ROWS = 1000


def timings(backend, layout, forward, **parts):
    return [
        Timing(backend, layout, direction, time, 0.9 * time, 1.2 * time, 5, **parts)
        for direction, time in (("forward", forward), ("both", 3 * forward))
    ]


def case(study, rows, op="row_conv", skew=0.6, width=64):
    """The CPU takes 0.1 µs a row and the GPU 100 µs whatever the size, so they cross at 1,000 rows."""
    parts = {"kernel": 2e-6 + rows * 1e-9, "launch": 9e-5, "transfer": rows * 5e-8}
    found = timings("cpu", "ragged", rows * 1e-7) + timings("gpu", "ragged", 1e-4, **parts)
    if study != "size":
        found += timings("cpu", "padded", rows * 1e-7 * (0.8 + 3 * skew))
        found += timings("gpu", "padded", 1e-4 * (0.7 + skew)) + timings("torch-gpu", "padded", 3e-4)
        found += timings("torch-gpu", "ragged", 0.4e-4)
    longest = round(10 * (1 + 4 * skew))
    return Case(study, op, rows // 10, rows, longest, skew, width, 3, tuple(found), 8 * width * rows)


def gpu_record(card="A made-up card"):
    gpu = Gpu(card, "none", 2**34, 2**22, copy_rate=5e11)
    cases = [
        case("main", 3000),
        case("main", 3000, "lstm"),
        *(case("size", 10**power) for power in range(1, 7)),
        *(case("skew", 3000, skew=skew) for skew in (0, 0.5, 1)),
        case("target", 10**6),
        case("target", 3000, "lstm", width=256),
    ]
    machine = Machine("A made-up CPU", 2, "None", 1e10, {"python": "3"}, gpu)
    return Record("2000-01-01", machine, tuple(cases), complete=True)
