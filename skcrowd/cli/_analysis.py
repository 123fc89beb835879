"""The commands on a table of votes: ``aggregate``, ``shares``, ``evaluate`` and ``grades``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Matrix, preview
from skcrowd._utils.text import gist, whose_text
from skcrowd.cli._inputs import (
    RESPELL,
    TABLE_OPTIONS,
    by_question,
    items_from,
    note,
    read_labels,
    read_long_table,
    refuse,
    spelled_as,
    titled,
    warnings_as_notes,
    with_opposite,
)
from skcrowd.cli._parsing import command, option, output, positional, probability, repeated, section
from skcrowd.io import match, where, write_table
from skcrowd.votes import MISSING, Votes, answer_codes, distinct, fold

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


_GOLD = """\
Gold labels are labels that you trust, such as an expert's. Give them for a
random sample of the items, in a column 'gold' or with --gold. The intervals
then hold however the voters err. Without gold labels the intervals are wide.
The figures are for the items in the file of votes, or for those of --items."""
_OPTIONS = (
    output("also write the figures to this .csv, .tsv or .xlsx file", required=False),
    option("--classes A,B,...", "every label or grade, if nobody gave some of them"),
    repeated("--by COLUMN", "estimate within the groups of this column of the votes or --items"),
    option("--confidence LEVEL", "the level of the intervals", type=probability, default=0.9),
    section("gold labels", option("--gold FILE", "a table of true labels", type=Path), text=_GOLD),
    *TABLE_OPTIONS,
)
_WIDTH = option(
    "--width WIDTH",
    "also say how many gold labels it takes for intervals this wide, from end to end",
    type=probability,
)
_OUTCOMES = option(
    "--outcomes FILE", "write corrected outcomes by item, for a regression", type=Path
)


@command(*_OPTIONS, _WIDTH, _OUTCOMES)
def shares(args: Namespace) -> None:
    """Estimate the share of each class, with intervals.

    Estimate the share of the items that is truly in each class.

      skcrowd shares votes.csv --gold gold.csv
          The votes have the columns item,worker,label and the gold item,label.
      skcrowd shares votes.csv --gold gold.csv --width 0.04
          Also say how many gold labels would narrow the intervals to +/- 0.02.
      skcrowd shares votes.csv --gold gold.csv --by topic
          The shares within each topic, which is a column of the votes.
    """
    from skcrowd.metrics import class_shares, corrected_outcomes

    _, questions, by = _read(args, args.outcomes)
    outcomes = {
        name: corrected_outcomes(votes, by=by) for name, votes in questions.items() if args.outcomes
    }
    reports = {name: _report(name, v, class_shares, args, by=by) for name, v in questions.items()}
    _write(reports, args.output)
    _write(outcomes, args.outcomes)


@command(
    *_OPTIONS,
    positional("predictions", "a table with a label for each item", type=Path),
    option("--baseline FILE", "other predictions; figures are paired gains over these", type=Path),
    option("--prediction-column COLUMN", "the column to read (default: 'prediction' or 'label')"),
    option("--positive LABEL", "the class of precision and recall (default: the one for yes)"),
    _WIDTH,
)
def evaluate(args: Namespace) -> None:
    """Score any classifier's predictions against noisy votes, with intervals.

    Estimate a classifier's accuracy, precision, recall and F1.

      skcrowd evaluate votes.csv predictions.csv --gold gold.csv --positive spam
          The predictions have the columns item,label or item,prediction.
      skcrowd evaluate votes.csv new.csv --baseline old.csv --gold gold.csv
          By how much the new predictions beat the old, item for item.
    """
    from skcrowd import metrics

    table, questions, by = _read(args)
    headings = (args.prediction_column,) if args.prediction_column else ("prediction", "label")
    paths = {"y_pred": args.predictions, "baseline": args.baseline}
    predictions = {k: read_labels(path, headings, table, args) for k, path in paths.items() if path}
    reports = {}
    for name, votes in questions.items():
        options = {
            role: _predicted(rows[rows["predicate"] == name], votes, paths[role])
            for role, rows in predictions.items()
        }
        options["pos_label"] = _positive(votes, args)
        reports[name] = _report(name, votes, metrics.evaluate, args, by=by, **options)
    _write(reports, args.output)


@command(
    *_OPTIONS,
    option("--against SYSTEM", "give the others' gain over this one of --predicate-column"),
    _OUTCOMES,
)
def grades(args: Namespace) -> None:
    """Estimate a mean grade, or the gap between two systems, with intervals.

    Estimate the mean of the items' true grades, from judges' grades.

      skcrowd grades votes.csv --gold gold.csv
          The labels are numbers, such as 1 to 5, or say yes or no.
      skcrowd grades votes.csv --predicate-column system --against old
          The votes have the columns item,system,worker,label,gold. Prints by how
          much each other system's mean grade beats that of the system 'old'.
    """
    from skcrowd.metrics import corrected_outcomes, grade_values, mean_grade

    _, questions, by = _read(args, args.outcomes)
    outcomes = {
        name: corrected_outcomes(votes, grade_values(None, votes.classes), by=by)
        for name, votes in questions.items()
        if args.outcomes
    }
    baseline = _take_baseline(questions, args.against) if args.against else None
    reports = {
        name: _report(name, votes, mean_grade, args, by=by, baseline=baseline)
        for name, votes in questions.items()
    }
    _write(reports, args.output)
    _write(outcomes, args.outcomes)


def _read(args: Namespace, *outputs: Path | None) -> tuple[pd.DataFrame, dict[str, Votes], Any]:
    """Return the long table, the votes on each question, and any groups of the items."""
    table = read_long_table(args, [args.output, *outputs])
    items = items_from(args.items, args) if args.items else table
    questions = by_question(table, items["item"].drop_duplicates(), args)
    questions = {name: _with_all_classes(votes, args.classes) for name, votes in questions.items()}
    return table, questions, _groups(args.by, table, items) if args.by else None


def _with_all_classes(votes: Votes, listed: str | None) -> Votes:
    """Add the classes that nobody gave: those `listed`, or the opposite of a lone yes or no."""
    from skcrowd.votes.targets import with_classes

    classes = with_opposite(votes.classes)
    if listed:
        names = pd.Series(listed.split(",")).str.strip()
        classes = distinct(spelled_as(names, classes), "label")
    return with_classes(votes, classes)


def _groups(headings: list[str], *tables: pd.DataFrame) -> pd.DataFrame:
    """Return each item's groups, from columns of the votes or of the items."""
    columns = {}
    for heading in headings:
        found = [(table, name) for table in tables for name in match(heading, table.columns)]
        if not found:
            known = dict.fromkeys(name for table in tables for name in table)
            raise ValueError(f"--by: no column {heading!r} among {preview(known, 40)}.")
        table, name = found[-1]
        rows = pd.DataFrame({"item": table["item"], "group": table[name]})
        rows = rows[rows["group"].fillna("") != ""].copy()
        # Groups that differ only in case or spacing are one.
        rows["group"] = rows["group"].groupby(rows["group"].map(fold)).transform("first")
        groups = rows.drop_duplicates().set_index("item")["group"]
        if not groups.index.is_unique:
            item = groups.index[groups.index.duplicated()][0]
            raise ValueError(
                f"--by: item {item!r} has {preview(groups[item])} as its {name!r}; expected one. "
                "To compare systems on the same items, name their column with --predicate-column."
            )
        columns[name] = groups.reindex(tables[-1]["item"].unique())
    return pd.DataFrame(columns)


def _take_baseline(questions: dict[str, Votes], name: str) -> Votes:
    found = match(name, questions)
    if len(found) != 1 or len(questions) < 2:
        raise ValueError(
            f"--against must name one of several systems; got {name!r} among {preview(questions)}. "
            "Name the column of systems with --predicate-column."
        )
    return questions.pop(found[0])


def _predicted(rows: pd.DataFrame, votes: Votes, path: Path) -> pd.Series:
    rows = rows.assign(label=spelled_as(rows["label"], votes.classes))
    rows = rows.drop_duplicates(["item", "label"])
    refuse(rows, rows["item"].duplicated(), "item", "has another prediction; keep one")
    problem = f"is in no vote or gold label, which say {preview(votes.classes)}. {RESPELL}"
    refuse(rows, ~rows["label"].isin(votes.classes), "label", problem)
    y_pred = rows.set_index("item")["label"]
    if len(lacking := pd.Index(votes.items).difference(y_pred.index)):
        raise ValueError(
            f"{path} has no prediction for item {preview(lacking)}. "
            "Give one for every item, under the same ids as the votes."
        )
    if n_others := len(y_pred) - len(votes):
        note(f"Left out {n_others} predictions for items outside the pool; --items names the pool.")
    return y_pred


def _positive(votes: Votes, args: Namespace) -> Any:
    if args.positive is None:
        if len(votes.classes) == 2 and len(set(answer_codes(votes.classes))) == 1:
            raise ValueError(
                f"Say with --positive which of {preview(votes.classes)} is to be found."
            )
        return None
    (positive,) = spelled_as(pd.Series([args.positive]), votes.classes)
    if positive not in votes.classes:
        raise ValueError(f"--positive must be one of {preview(votes.classes)}; got {positive!r}.")
    return positive


def _report(name: str, votes: Votes, estimate: Any, args: Namespace, **options: Any) -> Any:
    """Print and return the figures that a function of `skcrowd.metrics` gives on one question."""
    from skcrowd.metrics import gold_size

    with warnings_as_notes():
        figures = estimate(votes, confidence=args.confidence, **options)
        if getattr(args, "width", None) is not None:
            figures["gold_needed"] = gold_size(votes, args.width, args.confidence, **options)
    n_gold = np.count_nonzero(votes.gold_codes != MISSING)
    basis = f"{n_gold} gold labels, taken for a random sample" if n_gold else "no gold labels"
    print(titled(name, f"{len(votes)} items, {votes.n_votes} votes and {basis}"))
    if other := vars(args).get("baseline") or vars(args).get("against"):
        print(f"Each figure is the gain over {other}.")
    print(figures.reset_index().to_string(index=False, float_format="{:z.3f}".format))
    advice = "" if n_gold else " They rest on the model; gold labels would check it."
    print(f"The intervals are at {100 * args.confidence:g}% confidence.{advice}\n")
    return figures


def _write(tables: dict[str, pd.DataFrame], path: Path | None) -> None:
    if path:
        reports = {name: each.reset_index() for name, each in tables.items()}
        table = pd.concat(reports, names=["predicate"])
        write_table(table.reset_index(level=0, drop=not any(tables)).round(6), path)
        print(f"Wrote {path}")
