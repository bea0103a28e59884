"""The `lodviz train` command."""

import argparse
from statistics import fmean

from lodviz.training.experiment import PUBLISHED, WHEN, Setup, run
from lodviz.training.fit import Recipe
from lodviz.training.model import MISTAKES


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="lodviz train",
        description="Train GRU -> row_conv -> pool -> linear to tell nine speakers apart.",
        epilog="mistakes:\n" + "\n".join(f"  {name:<19}{each.title}" for name, each in MISTAKES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--runs", type=int, default=1, metavar="N", help="train with N seeds in a row, and report the mean")
    add("--mistake", choices=list(MISTAKES), metavar="NAME", help="make a batching mistake")
    add("--when", choices=list(WHEN), help="when to make it (default: test)")
    args = parser.parse_args(argv)
    if args.seed < 0 or args.runs < 1:
        parser.error(f"--seed must be 0 or more and --runs 1 or more, got {args.seed} and {args.runs}.")
    if args.when and not args.mistake:
        parser.error("--when needs a --mistake.")
    when, accuracies = args.when or "test", []
    if args.mistake:
        print(f"With a mistake {WHEN[when]}. {MISTAKES[args.mistake].description}")
    for seed in range(args.seed, args.seed + args.runs):
        for epoch in run(Setup(seed, args.mistake, when), Recipe()):
            if args.runs == 1 and epoch.number % 5 == 0:
                loss, accuracy = epoch.train
                print(
                    f"epoch {epoch.number:>3}: training loss {loss:.3f}, accuracy {accuracy:.3f}", flush=True
                )
        accuracies.append(epoch.test.accuracy)
        if args.runs > 1:
            print(f"seed {seed}: {epoch.test.accuracy:.3f}", flush=True)
    print("published:", ", ".join(f"{accuracy:.3f} ({name})" for name, accuracy in PUBLISHED.items()))
    print(f"test accuracy {fmean(accuracies):.3f}")
    return 0
