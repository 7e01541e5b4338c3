"""Print the entities of each sentence, and mark those whose likeliest tags are not valid IOB2."""

from itertools import pairwise
from pathlib import Path

import pandas as pd

import decispec


def is_iob2(tags: list[str]) -> bool:
    """`I-X` may only follow `B-X` or `I-X`."""
    return all(before[2:] == tag[2:] for before, tag in pairwise(["O", *tags]) if tag.startswith("I-"))


def main() -> None:
    folder = Path(__file__).parent
    decoder = decispec.Decoder(folder / "spec.yaml")
    table = pd.read_csv(folder / "scores.csv", keep_default_na=False)
    result = decoder.decode(table)

    for (_, rows), tags in zip(table.groupby("sentence", sort=False), result.outputs, strict=True):
        words = rows["word"].tolist()
        print(" ".join(words))
        likeliest = rows[decoder.names].idxmax(axis=1).tolist()
        if not is_iob2(likeliest):
            print(f"  (the likeliest tags are not valid: {' '.join(likeliest)})")
        for span in decispec.spans(tags):
            print(f"  {span.type:<5}{' '.join(words[span.start : span.end])}")


if __name__ == "__main__":
    main()
