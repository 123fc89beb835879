"""``skcrowd simulate``: see what a budget would buy before spending it."""

import sys
from argparse import Namespace

from skcrowd.active import ActiveHybridClassifier
from skcrowd.cli._comparison import compare, labelled_texts
from skcrowd.cli._formats import options_for, warnings_as_notes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import load_digits_screening
from skcrowd.io import read_sheet


def simulate(args: Namespace) -> None:
    """Run the comparison and print it."""
    given = [value is not None for value in (args.file, args.text, args.predicate)]
    options = options_for([args.file] if args.file else [], args)
    if all(given):
        name = args.file.name
        names = [args.text, *args.predicate]
        sheet = read_sheet(args.file, names, **options)
        table = sheet.cells.assign(**{name: sheet.column(name) for name in names})
        X, truth = labelled_texts(table, args.text, args.predicate, args.embeddings)
    elif any(given) or args.embeddings:
        raise ValueError("Give a file, --text and --predicate together, or none for the demo.")
    else:
        pool = load_digits_screening()
        name, X, truth = "Handwritten digits", pool.data, pool.target
    model = ActiveHybridClassifier(
        crowd=SimulatedCrowd(args.accuracy),
        budget_per_item=args.budget_per_item,
        beta=args.beta,
        verbose=sys.stderr.isatty(),
        random_state=args.seed,
    )
    with warnings_as_notes():
        table = compare(model, X, truth)
    print(f"{name}: {len(truth)} items, {truth.all(axis=1).sum()} are {' AND '.join(truth)}")
    print(f"Simulated voters: {args.accuracy:g} accurate. Votes per item: {args.budget_per_item:g}")
    print()
    print(table.to_string(float_format="{:.3f}".format))
