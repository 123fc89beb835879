"""Score the merging of duplicates against searches in which the works are known.

python benchmarks/duplicates.py FOLDER_OR_FILE...

Each file is a CSV table, packed or not, whose column `work` numbers the distinct works.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

from skcrowd.io import find_duplicates


def score(table):
    """Count the works of which no record is left, and the duplicates that are left."""
    start = time.perf_counter()
    firsts, doubts = find_duplicates(table.drop(columns="work"))
    seconds = time.perf_counter() - start
    kept = table["work"].iloc[sorted(set(firsts))]
    return {
        "records": len(table),
        "duplicates": table["work"].duplicated().sum(),
        "lost": table["work"].nunique() - kept.nunique(),
        "missed": kept.duplicated().sum(),
        "doubtful": len(doubts),
        "seconds": round(seconds, 1),
    }


def main():
    """Print a row for each file, and their sum."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", type=Path, help="files, or folders of them")
    scores = {}
    for path in parser.parse_args().paths:
        for file in sorted(path.glob("*.csv*")) if path.is_dir() else [path]:
            table = pd.read_csv(file, dtype=str, keep_default_na=False)
            if "work" not in table:
                parser.error(f"{file} has no column 'work'.")
            scores[file.name.split(".")[0]] = score(table)
    if not scores:
        parser.error("found no CSV files.")
    table = pd.DataFrame(scores).T
    table.loc["all"] = table.sum()
    print(table.to_string(float_format="{:g}".format))


if __name__ == "__main__":
    main()
