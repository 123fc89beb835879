"""``skcrowd aggregate``: one label per item from the votes in hand."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import preview
from skcrowd._utils.text import gist, whose_text
from skcrowd._utils.vectors import tfidf
from skcrowd.aggregation import VoteAggregator
from skcrowd.cleaning import find_label_errors
from skcrowd.cli._formats import (
    items_from,
    note,
    votes_from,
    warnings_as_notes,
)
from skcrowd.cli._tables import (
    check_outputs,
    check_reading_options,
    note_replaced,
    read_gold,
    read_labels,
    refuse,
    spelled_as,
    unusable,
    votes_with_gold,
    with_labels,
)
from skcrowd.io import (
    where,
    write_table,
)
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.metrics import cohen_kappa, fleiss_kappa, krippendorff_alpha
from skcrowd.votes import Votes, answer_codes

N_SHOWN = 10  # workers or labels, of which the files have all


def aggregate(args: Namespace) -> None:
    """Fit each question on its own, as each has its own labels, and write the reports."""
    _check_files(args)
    table = votes_from(args)
    if args.score_column:
        table = with_labels(table)
    if table["label"].isna().all():
        raise ValueError(
            "There are no votes to aggregate: every label is blank or left out. If the votes are "
            "in another column, name it with --label-column."
        )
    note_replaced(table)
    existing = _existing(args, table) if args.check else None
    ids, X = None, None
    if args.items:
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
        ids, X = items["item"], tfidf(items["text"])

    gold, reports = read_gold(table, table["item"] if ids is None else ids, args), []
    for name, rows in table.groupby("predicate") if "predicate" in table else [("", table)]:
        prefix = f"{name}: " if name else ""
        if problem := unusable(rows, is_mapped=bool(args.map)):
            note(f"{prefix}not aggregated, as {problem}.")
            continue
        listed = rows.sort_values("line", kind="stable") if "time" in rows else rows
        trusted = gold[gold["predicate"] == name]
        pool = pd.concat([listed["item"], trusted["item"]]).unique() if ids is None else ids
        with warnings_as_notes():
            votes = votes_with_gold(rows, pool, trusted, args)
            labels, workers = _fit(votes, X)
        _summarise(prefix, votes, labels, workers)
        parts = [labels, workers]
        if existing is not None:
            parts.append(_errors(existing[existing["predicate"] == name], votes, X))
        if name:
            for part in parts:
                part.insert(1, "predicate", name)
        reports.append(parts)
    if not reports:
        raise ValueError(
            "No question could be aggregated, for the reasons above. Name the column of votes with "
            "--label-column, or the question with --answer."
        )
    tables = [pd.concat(parts) for parts in zip(*reports, strict=True)]
    if existing is not None:
        tables[-1] = tables[-1].sort_values("error_probability", ascending=False, kind="stable")
    for path, report in zip(_outputs(args), tables, strict=False):
        if path:
            write_table(report.round(4), path)
            print(f"Wrote {path}")


def _outputs(args: Namespace) -> list[Path | None]:
    return [args.output, args.worker_report, args.error_report]


def _check_files(args: Namespace) -> None:
    if bool(args.check) != bool(args.error_report):
        raise ValueError(
            "--check names your labels, and --error-report the file to rank them in; give both."
        )
    check_reading_options(args)
    check_outputs(_outputs(args), [*args.votes, args.items, args.check, args.gold])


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


def _fit(votes: Votes, X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    model: Any
    if X is None or len(votes.classes) == 1:
        model = VoteAggregator().fit(votes)
        data: tuple[Any, ...] = ()
    else:
        model, data = CrowdLogisticRegression().fit(X, votes), (X,)
    # Not item_report, which also values another vote: with many classes that takes minutes.
    proba = model.predict_proba(*data, votes=votes)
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
    return pd.DataFrame(labels), model.worker_report().reset_index()


def _existing(args: Namespace, table: pd.DataFrame) -> pd.DataFrame:
    """Read the labels to check, with their questions and labels spelled as in the votes."""
    existing = read_labels(
        args.check, ("label",), table.assign(predicate=table.get("predicate", "")), args
    )
    existing["label"] = spelled_as(existing["label"], table["label"].dropna().unique())
    refuse(
        existing,
        existing.duplicated(["item", "predicate"]),
        "item",
        "has a label already; keep one row for each item",
    )
    if not existing["item"].isin(table["item"]).any():
        raise ValueError(
            f"The ids in {args.check} are like {preview(existing['item'][:3])}, but those of the "
            f"votes are like {preview(table['item'].unique()[:3])}. Use the same ids in both."
        )
    return existing


def _errors(existing: pd.DataFrame, votes: Votes, X: Any) -> pd.DataFrame:
    """Rank one question's existing labels."""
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
    if np.isnan(alpha := krippendorff_alpha(votes)):
        return
    print(f"Agreement: Krippendorff's alpha {alpha:.2f}, Fleiss' kappa {fleiss_kappa(votes):.2f}")
    pairs = cohen_kappa(votes).dropna(subset="kappa")
    if len(pairs) > N_SHOWN:
        print(f"The {N_SHOWN} of {len(pairs)} pairs of workers that share the most items:")
    for pair in pairs.nlargest(N_SHOWN, "n_items").itertuples():
        names = f"{pair.worker} and {pair.other}"
        print(f"Cohen's kappa of {names}: {pair.kappa:.2f} on {pair.n_items} items")


def _summarise(prefix: str, votes: Votes, labels: pd.DataFrame, workers: pd.DataFrame) -> None:
    n_gold = (votes.gold_codes >= 0).sum()
    print(
        f"{prefix}{votes.n_votes} votes by {len(workers) or 'anonymous'} workers "
        f"on {len(votes)} items" + (f", {n_gold} with gold labels" if n_gold else "")
    )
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
