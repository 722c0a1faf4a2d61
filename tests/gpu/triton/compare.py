"""compare.py A B: holds the results that kernels.py saved on two devices against each other."""

import sys

import torch

# The same kernels round alike, but for the special function unit and the order of atomics.
TOLERANCE = 1e-5


def main():
    first, second = map(torch.load, sys.argv[1:])
    wrong = first.keys() ^ second.keys()
    for name in first.keys() & second.keys():
        for a, b in zip(first[name], second[name]):
            error = float((a.double() - b.double()).abs().max() / a.double().abs().max())
            print(f"{name}: {int((a == b).sum())} of {a.numel()} equal, largest error {error:.1e}")
            if not error <= TOLERANCE:
                wrong.add(name)
    return f"These differ: {sorted(wrong)}" if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
