"""Run every benchmark, or the races whose names hold one of the given words.

python benchmarks/run.py [WORD ...]
"""

import sys
from operator import truediv

import choices
import false_alarms
import files
import first_run
import growth
import guarantees
import hard_rows
import heads
import hierarchies
import limits
import structures
import threads
from harness import seconds
from threadpoolctl import threadpool_limits


def report(race, with_growth):
    ours, peer = race.make(race.rows)
    if race.peer_rows:
        peer = race.make(race.peer_rows)[1]
    taken, *theirs = seconds(ours, *filter(None, [peer]))
    speed = theirs[0] / (race.peer_rows or race.rows) * race.rows / taken if peer else None
    ratio = "" if speed is None else f"{speed:,.2f}x" if speed > 0.1 else f"1/{1 / speed:.0f}"
    growth = f"{truediv(*seconds(race.make(10 * race.rows)[0], ours, budget=3)):.1f}x" if with_growth else ""
    print(
        f"| {race.name} | {race.rows:,} | {race.rows / taken:,.0f} | {race.peer} | {ratio} | {growth} |",
        flush=True,
    )


def main(words):
    print("| Work | Rows | Rows a second | Peer | Speed over the peer | Time at 10x the rows |")
    print("| --- | ---: | ---: | --- | ---: | ---: |")
    with threadpool_limits(1):
        for module in (choices, limits, guarantees, structures, hard_rows, heads, hierarchies, files):
            for race in module.RACES:
                if not words or any(word in race.name for word in words):
                    report(race, with_growth=not words)
        if not words:
            for table in (
                hard_rows.main,
                growth.main,
                hierarchies.growth,
                hierarchies.graph_growth,
                threads.main,
                first_run.main,
                files.memory,
                limits.policy_costs,
                false_alarms.main,
            ):
                print()
                table()


if __name__ == "__main__":
    main(sys.argv[1:])
