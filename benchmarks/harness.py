"""What all suites share: the options, the grid of runs, and the cells of a table."""

import sys
import time
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.data import is_available, load

LOWER_CASE = ("skcrowd", "scikit-activeml")


@dataclass(frozen=True)
class Bench:
    """The options of the command line. A suite takes them, and yields titles with tables."""

    data: Path | None = None
    only: list[str] | None = None
    n_seeds: int | None = None
    jobs: int = 1
    figures: Path = Path("build")
    seconds: float = 600

    def pools(self, published):
        """Return the names that the user chose, or else the published ones that are at hand."""
        wanted = self.only or list(published)
        missing = [name for name in wanted if not is_available(name, self.data)]
        advice = "Give --data a folder as docs/benchmarks.md describes."
        if missing and (self.only or missing == wanted):
            raise SystemExit(f"Found no data for {', '.join(missing)}. {advice}")
        if missing:
            print(f"Leaving out {', '.join(missing)}. {advice}", file=sys.stderr)
        return [name for name in wanted if name not in missing]

    def seeds(self, published):
        """Return as many seeds as the user chose, or else as the manual's figures have."""
        return range(self.n_seeds or published)

    def run(self, measure, **grid):
        """Call `measure` with each combination of arguments, and return a table of the results.

        It returns a dict of figures, or a list of them. The argument `pool` is listed by name, and
        passed as a `Pool`.
        """
        cases = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        calls = (delayed(_measure)(measure, case, self.data) for case in cases)
        results = Parallel(self.jobs, return_as="generator")(calls)
        progress = tqdm(results, measure.__name__, len(cases), leave=False, disable=None)
        return pd.DataFrame([row for rows in progress for row in rows])


def _measure(measure, case, folder):
    loaded = {"pool": load(case["pool"], folder)} if "pool" in case else {}
    with threadpool_limits(1):
        rows = measure(**case | loaded)
    return [case | row for row in (rows if isinstance(rows, list) else [rows])]


@cache
def installed(module):
    """Say whether a peer can be run, with a message if not."""
    if find_spec(module) is None:
        print(f"Leaving out {module}, which is not installed.", file=sys.stderr)
        return False
    return True


def timed(job):
    """Return the result of calling `job`, and the processor seconds that it took."""
    start = time.process_time()
    result = job()
    return result, time.process_time() - start


def peak_bytes(status):
    """Read a process's peak memory from its /proc status; getrusage counts its parent's too."""
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def has_held(interval, value):
    """Say whether an interval, with `lower` and `upper`, holds a value, but for rounding."""
    return (interval["lower"] - 1e-9 <= value) & (value <= interval["upper"] + 1e-9)


def tally(outcomes):
    """Write how many of some yes/no outcomes were a yes."""
    return f"{outcomes.astype(bool).sum()} of {len(outcomes)}"


def means(runs, figure, rows, columns):
    """Return the mean of a figure by rows and columns, and in a last row the mean of those."""
    table = runs.pivot_table(figure, rows, columns, sort=False).astype(float)
    last = "mean" if table.index.nlevels == 1 else ("mean", *[""] * (table.index.nlevels - 1))
    table.loc[last, :] = table.mean(skipna=False)
    return table


def cell(value):
    """Write one figure, with three decimals unless it is a count."""
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def paired(first, second):
    """Write the figures of two tables, or of two columns, as "first / second"."""
    return (first.map(cell) + " / " + second.map(cell)).replace("^ / $| / $", "", regex=True)


def markdown(table):
    """Write a table as it stands in the manual."""
    table = table.reset_index().astype(object).map(cell)
    header = [name if name in LOWER_CASE else name[0].upper() + name[1:] for name in table]
    rows = [header, ["---"] * len(header), *table.to_numpy()]
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)
