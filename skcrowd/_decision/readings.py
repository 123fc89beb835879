"""Readings: answers to the whole rule, and what their reasons say about each predicate."""

from dataclasses import replace

import numpy as np

from skcrowd._decision.rule import Rule
from skcrowd._utils import Array, preview
from skcrowd.votes import MISSING, READING, UNNAMED, Votes
from skcrowd.votes.targets import with_predicates, yes_no

# A reason is this many times as likely to name a predicate that is fine as one that fails. Where
# two fail, either is named half the time.
WRONG_REASON, ONE_OF_TWO = 0.1, 0.5


def with_questions(votes: Votes, predicates: Array, rule: Rule) -> Votes:
    """Renumber yes/no votes to follow the predicates, and then the readings if there are any."""
    votes, names = yes_no(votes), votes.predicates.tolist()
    if names == [UNNAMED] and len(predicates) > 1 and votes.labelled.any():
        votes = replace(votes, predicates=np.array([READING], dtype=object))
    elif READING not in names:
        return with_predicates(votes, predicates)
    votes = with_predicates(votes, [*predicates.tolist(), READING])
    if not rule.is_plain:
        _named_predicates(votes.select(READING), predicates)
        return votes
    codes, gold = np.zeros_like(votes.predicate_codes), votes.gold_codes.max(axis=1, keepdims=True)
    return replace(votes, predicates=predicates, predicate_codes=codes, gold_codes=gold)


def reason_evidence(readings: Votes, predicates: Array, rule: Rule) -> Array:
    """Return the log-likelihood of the reasons, by question, true answer and item.

    It is a product over the questions: the named predicate probably fails, and any other that fails
    might have been named instead. If nothing fails, a reason is arbitrary, which the factor on the
    whole rule restores.
    """
    n_predicates, named = len(predicates), _named_predicates(readings, predicates)
    given = (named != MISSING) & (readings.label_codes == 0)
    counts = np.zeros((n_predicates, len(readings)))
    np.add.at(counts, (named[given], readings.rows[given]), 1)
    n_reasons = counts.sum(axis=0)

    result = np.zeros((n_predicates + 1, 2, len(readings)))
    for j in np.flatnonzero(rule.wanted != MISSING):
        result[j, rule.wanted[j]] = counts[j] * np.log(WRONG_REASON)
        result[j, 1 - rule.wanted[j]] = (n_reasons - counts[j]) * np.log(ONE_OF_TWO)
    result[-1, 1] = (
        -(rule.wanted != MISSING).astype(float) @ counts * np.log(n_predicates * WRONG_REASON)
    )
    return result


def _named_predicates(readings: Votes, predicates: Array) -> Array:
    if readings.reasons is None:
        return np.full(readings.n_votes, MISSING)
    numbers = {str(name).casefold(): j for j, name in enumerate(predicates.tolist())}
    numbers[""] = MISSING
    words = [
        "" if reason is None else str(reason).strip().casefold() for reason in readings.reasons
    ]
    if unknown := sorted(set(words) - set(numbers)):
        raise ValueError(
            f"A reason must name one of the predicates {preview(predicates, 20)}, or be blank; "
            f"got {preview(unknown)}."
        )
    return np.array([numbers[word] for word in words], dtype=int)
