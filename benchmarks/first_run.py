"""What a user waits for with an empty kernel cache: each example as a command, and the compiling of a large batch."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import seconds

EXAMPLES = Path(__file__).parents[1] / "examples"
LARGE_BATCH = """
import sys, numpy, decispec
decoder = decispec.Decoder(sys.argv[1])
decoder.decode(numpy.random.default_rng(0).dirichlet(numpy.ones(len(decoder.spec.columns)), 20_000))
"""


def cold(*arguments):
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)


def main():
    print("| With an empty cache | Seconds | Times as long as `import pandas, scipy.special` |\n| --- | ---: | ---: |")
    imports = partial(cold, "-c", "import pandas, scipy.special")
    for scores in sorted(EXAMPLES.glob("*/scores.*")):
        decode = partial(cold, "-m", "decispec", "decode", scores.with_name("spec.yaml"), scores)
        ours, peer = seconds(decode, imports)
        print(f"| `decode`, {scores.parent.name} | {ours:.2f} | {ours / peer:.1f}x |", flush=True)
    for name, example in (("F1", "digit_traits"), ("hF1", "digit_shapes")):
        (taken,) = seconds(partial(cold, "-c", LARGE_BATCH, EXAMPLES / example / "spec.yaml"), budget=0)
        print(f"| 20,000 rows, compiling for {name} | {taken:.2f} | |", flush=True)


if __name__ == "__main__":
    main()
