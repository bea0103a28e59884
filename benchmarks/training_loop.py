"""One epoch of the training loop in docs/pytorch.md, with `kernels.nn` and with padded and packed PyTorch.

usage: python benchmarks/training_loop.py

Each version starts from the same weights, sees the same batches and must reach the same loss. An epoch is
everything: the DataLoader, joining or padding, forward, backward and Adam. Each version runs in a process of
its own, since thread pools spin against each other. The figure is the best epoch of several rounds.
"""

import multiprocessing
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.utils import rnn

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import kernels as K
from lodviz.data import vowels

TAPS, SPEAKERS, ROUNDS, EPOCHS = 3, 9, 2, 4
WORKLOADS = {"the vowel recordings": 64, "long recordings": 128}  # and the width of the state
VERSIONS = "kernels.nn", "padded", "packed"


def recordings(workload: str) -> list[tuple[Any, int]]:
    if workload == "the vowel recordings":
        x, speakers = vowels("train")
    else:  # made up: 80 features a frame, and about 150 frames a recording
        rng = np.random.default_rng(0)
        lengths = rng.lognormal(5, 0.5, 128).astype(int)
        x = K.LoDTensor.from_lengths(rng.standard_normal((lengths.sum(), 80)), [lengths])
        speakers = rng.integers(1, SPEAKERS + 1, len(lengths))
    return [(torch.tensor(rows).float(), int(speaker) - 1) for rows, speaker in zip(x, speakers)]


class Model(torch.nn.Module):
    """Row convolution, a recurrent layer, and a linear layer on its last state."""

    def __init__(self, version: str, cell: str, width: int, hidden: int) -> None:
        super().__init__()
        self.version, self.conv = version, K.nn.RowConv(width, TAPS)
        self.recurrent = getattr(K.nn if version == "kernels.nn" else torch.nn, cell)(width, hidden)
        self.linear = torch.nn.Linear(hidden, SPEAKERS)

    def forward(self, sequences: list[Any]) -> Any:
        lengths = torch.tensor([len(rows) for rows in sequences])
        if self.version == "kernels.nn":
            offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
            _, state = self.recurrent(self.conv(torch.cat(sequences), lod=offsets), lod=offsets)
        else:
            x = rnn.pad_sequence(sequences)  # (steps, sequences, width). These zeros need no mask.
            ahead = torch.nn.functional.pad(x, (0, 0, 0, 0, 0, TAPS - 1))
            x = sum(ahead[tap : tap + len(x)] * self.conv.weight[tap] for tap in range(TAPS))
            if self.version == "padded":
                return self.linear(self.recurrent(x)[0][lengths - 1, torch.arange(len(lengths))])
            _, state = self.recurrent(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return self.linear((state[0] if isinstance(state, tuple) else state)[0])


def collate(items: list[tuple[Any, int]]) -> tuple[list[Any], Any]:
    return [rows for rows, _ in items], torch.tensor([speaker for _, speaker in items])


def train(version: str, cell: str, workload: str) -> tuple[float, float]:
    """The seconds of the best epoch, and the last loss of the first."""
    torch.manual_seed(0)
    data = recordings(workload)
    model = Model(version, cell, data[0][0].shape[1], WORKLOADS[workload])
    loader = torch.utils.data.DataLoader(data, batch_size=32, shuffle=True, collate_fn=collate)
    optimiser, seconds, losses = torch.optim.Adam(model.parameters(), lr=0.01), [], []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for sequences, speakers in loader:
            loss = torch.nn.functional.cross_entropy(model(sequences), speakers)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        seconds.append(time.perf_counter() - start)
        losses.append(loss.item())
    return min(seconds), losses[0]


def main() -> None:
    jobs = [(cell, workload) for workload in WORKLOADS for cell in ("GRU", "LSTM")]
    runs: dict[tuple[str, str, str], list[tuple[float, float]]] = {}
    for version in VERSIONS * ROUNDS:
        with multiprocessing.get_context("spawn").Pool(1) as process:
            for job in jobs:
                runs.setdefault((version, *job), []).append(process.apply(train, (version, *job)))
    for cell, workload in jobs:
        seconds, losses = zip(*(min(runs[version, cell, workload]) for version in VERSIONS))
        np.testing.assert_allclose(losses, losses[0], rtol=1e-3)
        times = ", ".join(f"{version} {each * 1e3:.1f} ms" for version, each in zip(VERSIONS, seconds))
        print(f"{workload}, {cell}: {times}; {min(seconds[1:]) / seconds[0]:.2f}× the faster one")


if __name__ == "__main__":
    main()
