"""``skcrowd aggregate``: one label per item from the votes in hand."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from skcrowd._utils import Matrix, preview
from skcrowd._utils.text import gist, whose_text
from skcrowd.cli._formats import TABLE_OPTIONS, items_from, note, warnings_as_notes
from skcrowd.cli._parsing import command, option, output
from skcrowd.cli._tables import (
    by_question,
    read_labels,
    read_long_table,
    refuse,
    spelled_as,
    titled,
)
from skcrowd.io import where, write_table
from skcrowd.votes import Votes, answer_codes

N_SHOWN = 10  # workers or labels, of which the files have all


@command(
    output("write the labels to this .csv, .tsv or .xlsx file"),
    option("--gold FILE", "labels that you trust, in the columns item and label", type=Path),
    option("--worker-report FILE", "write each worker's accuracy here", type=Path),
    option("--check FILE", "labels that you have, in the columns item and label", type=Path),
    option("--error-report FILE", "rank those of --check here, likeliest errors first", type=Path),
    *TABLE_OPTIONS,
)
def aggregate(args: Namespace) -> None:
    """Turn votes into labels, and rate the workers.

    Infer each item's label from its votes. Each worker's accuracy is estimated from
    how they agree with the others, and the votes of accurate workers count for more.
    The output has a row per item, with its label and the probability of that label.
    With --items the texts count as evidence too, and items without a vote get a label.

      skcrowd aggregate votes.csv -o labels.csv --worker-report workers.csv
          One row per vote, in a file such as
              item,worker,label
              007,ann,spam
      skcrowd aggregate screening.xlsx --voter Ann --voter Bo -o labels.xlsx
          One row per item, with Ann's votes in the column Ann and Bo's in Bo.
      skcrowd aggregate batch.csv --format mturk --item-column id --items pool.csv -o labels.csv
          Mechanical Turk's export. Its column id holds the ids of the texts in pool.csv.
      skcrowd aggregate votes.csv -o labels.csv --check old.csv --error-report errors.csv
          Also rank the labels that you had by how likely they are to be wrong.
    """
    if bool(args.check) != bool(args.error_report):
        raise ValueError(
            "--check names your labels, and --error-report the file to rank them in; give both."
        )
    outputs = [args.output, args.worker_report, args.error_report]
    table = read_long_table(args, outputs)
    existing = _existing(args, table) if args.check else None
    pool, X = _pool(args, table) if args.items else (None, None)

    reports = []
    for name, votes in by_question(table, pool, args).items():
        with warnings_as_notes():
            parts = _fit(votes, X)
        _summarise(name, votes, *parts)
        if existing is not None:
            parts.append(_errors(existing[existing["predicate"] == name], votes, X))
        if name:
            for part in parts:
                part.insert(1, "predicate", name)
        reports.append(parts)
    tables = [pd.concat(parts) for parts in zip(*reports, strict=True)]
    if existing is not None:
        tables[-1] = tables[-1].sort_values("error_probability", ascending=False, kind="stable")
    for path, report in zip(outputs, tables, strict=False):
        if path:
            write_table(report.round(4), path)
            print(f"Wrote {path}")


def _pool(args: Namespace, table: pd.DataFrame) -> tuple[pd.Series, Matrix]:
    """Return the ids and the features of ``--items``, which must hold the voted items."""
    from skcrowd._utils.vectors import tfidf

    items = items_from(args.items, args, duplicates=True)
    if duplicates := items.attrs["duplicates"]:
        later, first = next(iter(duplicates.items()))
        example = f"such as {later!r} of {first!r}"
        note(f"Duplicates: {len(duplicates)} of {len(items)} items, {example}.")
    if len(unknown := table["item"][~table["item"].isin(items["item"])].unique()):
        raise ValueError(
            f"{args.items} lacks the voted items {preview(unknown)}; its ids are like "
            f"{preview(items['item'][:3])}. Match them with --id and --item-column."
        )
    _check_texts(table, items, args.items)
    return items["item"], tfidf(items["text"])


def _check_texts(table: pd.DataFrame, items: pd.DataFrame, path: Path) -> None:
    """Refuse a join by id that the texts contradict, as when two systems each count from 1."""
    headings = [name for name in ("text", *items.attrs["text_columns"]) if name in table]
    if not headings:
        return
    # Voters may have seen any of these.
    fields = items.filter(["text", "title", "abstract", *items.attrs["text_columns"]])
    texts = dict(zip(items["item"], fields.to_numpy(), strict=True))
    owners = dict(zip(map(gist, items["text"]), items["item"], strict=True))
    shown = table[["item", headings[0], "file", "line"]].dropna()
    for item, text, file, line in shown.drop_duplicates(["item", headings[0]]).to_numpy():
        if whose_text(text, item, texts[item], owners) != item:
            raise ValueError(
                f"{where(file, line)}: item {item!r} is {text[:60]!r}, but in {path} it is "
                f"{texts[item][0][:60]!r}. Name the ids that both files share, with "
                "--item-column and --id. If this is not the item's text, rename its column."
            )


def _fit(votes: Votes, X: Matrix) -> list[pd.DataFrame]:
    """Return a table of the items' labels, and one of the workers."""
    from skcrowd import CrowdLogisticRegression, VoteAggregator

    # Not item_report, which also values another vote: with many classes that takes minutes.
    if X is None or len(votes.classes) == 1:
        model = VoteAggregator().fit(votes)
        proba = np.asarray(model.predict_proba(votes))
    else:
        model = CrowdLogisticRegression().fit(X, votes)
        proba = model.predict_proba(X, votes)
    best = proba > proba.max(axis=1, keepdims=True) - 1e-9
    # A miss costs more than a false inclusion, so yes wins a tie and no loses it.
    merit = np.array([1, 3, 2])[answer_codes(votes.classes)]
    labels = {
        "item": votes.items,
        "label": votes.classes[(best * merit).argmax(axis=1)],
        "probability": proba.max(axis=1),
        "n_votes": np.diff(votes.indptr),
        "tie": best.sum(axis=1) > 1,
    }
    return [pd.DataFrame(labels), model.worker_report().reset_index()]


def _existing(args: Namespace, table: pd.DataFrame) -> pd.DataFrame:
    """Read the labels to check, with their questions and labels spelled as in the votes."""
    existing = read_labels(args.check, ("label",), table, args)
    existing["label"] = spelled_as(existing["label"], table["label"].dropna().unique())
    is_repeated = existing.duplicated(["item", "predicate"])
    refuse(existing, is_repeated, "item", "has a label already; keep one row for each item")
    if not existing["item"].isin(table["item"]).any():
        raise ValueError(
            f"The ids in {args.check} are like {preview(existing['item'][:3])}, but those of the "
            f"votes are like {preview(table['item'].unique()[:3])}. Use the same ids in both."
        )
    return existing


def _errors(existing: pd.DataFrame, votes: Votes, X: Matrix) -> pd.DataFrame:
    """Rank one question's existing labels."""
    from skcrowd.cleaning import find_label_errors

    y = existing.set_index("item")["label"].reindex(votes.items)
    if n_unchecked := len(existing) - y.count():
        note(f"Left out {n_unchecked} existing labels, whose items have neither a vote nor a text.")
    if y.isna().all():
        nothing = pd.DataFrame(columns=["item", "label", "suggested", "error_probability"])
        return nothing.astype({"error_probability": float})
    with warnings_as_notes():
        report = find_label_errors(y, X=X, votes=votes)
    n_expected = report["error_probability"].sum()
    print(
        f"About {n_expected:.0f} of the {len(report)} existing labels are expected to be wrong.\n"
    )
    return report.reset_index()


def _show_agreement(votes: Votes) -> None:
    from skcrowd.metrics import cohen_kappa, fleiss_kappa, krippendorff_alpha

    if np.isnan(alpha := krippendorff_alpha(votes)):
        return
    print(f"Agreement: Krippendorff's alpha {alpha:.2f}, Fleiss' kappa {fleiss_kappa(votes):.2f}")
    pairs = cohen_kappa(votes).dropna(subset="kappa")
    if len(pairs) > N_SHOWN:
        print(f"The {N_SHOWN} of {len(pairs)} pairs of workers that share the most items:")
    for pair in pairs.nlargest(N_SHOWN, "n_items").itertuples():
        names = f"{pair.worker} and {pair.other}"
        print(f"Cohen's kappa of {names}: {pair.kappa:.2f} on {pair.n_items} items")


def _summarise(name: str, votes: Votes, labels: pd.DataFrame, workers: pd.DataFrame) -> None:
    n_gold = (votes.gold_codes >= 0).sum()
    n_workers = len(workers) or "anonymous"
    summary = f"{votes.n_votes} votes by {n_workers} workers on {len(votes)} items"
    print(titled(name, f"{summary}, {n_gold} with gold labels" if n_gold else summary))
    counts = labels["label"].value_counts().reindex(votes.classes, fill_value=0).nlargest(N_SHOWN)
    shown = ", ".join(f"{count} {str(label)[:40]!r}" for label, count in counts.items())
    more = ", ..." if len(votes.classes) > N_SHOWN else ""
    print(f"Labels: {shown}{more}. Ties: {labels['tie'].sum()}")
    _show_agreement(votes)
    if len(workers) > N_SHOWN:
        print(f"The {N_SHOWN} least accurate workers:")
    if len(workers):
        columns = ["worker", "n_votes", "accuracy", "accuracy_lower", "accuracy_upper"]
        worst = workers.nsmallest(N_SHOWN, "accuracy")[[*columns, "likely_spammer"]]
        print(worst.to_string(index=False, float_format="{:.2f}".format))
    print()
