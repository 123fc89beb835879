"""The decisions of record: what a review reports about each item, why, and on whose word.

In order, these decide:

1. The lead's latest answer, whether a known paper, a settled conflict, an audit or a correction.
2. What the screeners who read the item agree on, once it has as many readers as the protocol asks
   for. Until then it is in.
3. The majority of three or more of them. Otherwise it is a conflict, and in until it is settled.
4. The model's belief, which weighs crowds' and language models' votes and the text.
"""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.goal import Goal
from skcrowd._utils import Array
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.storage._settings import MAYBE
from skcrowd.campaign.storage._state import KNOWN, PAIR, CampaignState, is_maybe, rows_where
from skcrowd.votes import MISSING, lookup

# Beside the labels, what people can have made of a question.
UNANSWERED, SPLIT = -1, -2
FEWEST_FOR_A_MAJORITY = 3

# The `basis` of a decision is one of these.
BY_PEOPLE = ["known", "lead", "audit", "people"]
UNSETTLED = ["conflict", "waiting"]  # the second for an answer that the protocol asks for
BY_AUTOMATION = ["model", "classifier"]  # the first where a language model has voted
BY_BELIEF = ["crowd", *BY_AUTOMATION]  # the first where people's votes bear it out
# For each basis of a decision: the column `decided_by`, and how the column `reason` ends.
_WORDING = {
    "audit": ("audit", "by the auditor"),
    "lead": ("adjudicator", "by the adjudicator"),
    "known": ("adjudicator", "known at the start"),
    "people": ("votes", "by votes"),
    "crowd": ("votes", "by votes"),
    "model": ("machine", "by a model's votes"),
    "classifier": ("machine", "by the machine"),
    "conflict": ("conflict", "in conflict"),
    "waiting": ("open", "still open"),
}


def decide(model: Any, state: CampaignState, audits: Audits) -> pd.DataFrame:
    """Return a row per item, with the `basis` of its decision and the model's `probability`.

    The decision is whether it is `included`, with the number of the predicate that `failed` if one
    is known, or in a campaign of classes the number of its `label`. `before_lead` is what the
    team had made of it: a label, `SPLIT` or `UNANSWERED`. An item `is_read` if any person has
    answered about it, and `is_doubted` if the team has excluded it and the model would not.
    `n_lacking` counts the readings that it would still take to decide it by the protocol.
    """
    settings, lead = state.settings, leads_answers(state, audits)
    of_team, of_lead = _of_team(state), consensus(state, lead)
    lacking_before, n_lacking = _n_lacking(state, np.full(state.shape, UNANSWERED), of_lead)
    before_lead = _verdict(state, of_team, lacking_before)
    verdict = _verdict(state, [*of_team, of_lead], n_lacking)
    own = rows_where(lead, ~_confirms(lead, before_lead))
    is_leads = _whole(state, consensus(state, own)) >= 0
    is_leads |= (verdict >= 0) & (verdict != before_lead)

    if settings.classes:
        decided, is_borne_out = _label(model, state, verdict)
    else:
        decided, is_borne_out = _screen(model, state, verdict, of_team, own)
    is_waiting = unanswered_maybes(state).any(axis=1)
    is_read = (state.count(state.by_voters) + state.count(lead)).any(axis=1)
    if settings.min_readers > 1:
        is_waiting |= state.count(state.by_team).any(axis=1) | settings.require_human
    if settings.require_human:
        is_waiting |= ~is_read
        is_waiting |= ~decided["included"] & ~state.against(state.human).any(axis=1)
    by_models = state.votes["worker"].isin(list(settings.model_voters))
    conditions = {
        "people": verdict >= 0,
        "conflict": verdict == SPLIT,
        "waiting": is_waiting,
        "crowd": is_borne_out,
        "model": state.count(state.votes, by_models).any(axis=1),
    }
    basis = np.select(list(conditions.values()), list(conditions), "classifier").astype(object)
    latest = dict(zip(lead["item"], lead["basis"], strict=True))
    basis[is_leads] = [latest[item] for item in np.flatnonzero(is_leads)]

    decided |= {
        "basis": basis,
        "before_lead": before_lead,
        "is_read": is_read,
        "n_lacking": n_lacking if settings.min_readers > 1 else basis == "waiting",
        "is_doubted": False,
    }
    if not settings.classes:
        included = decided["included"] = decided["included"] | np.isin(basis, UNSETTLED)
        decided["failed"] = np.where(included, MISSING, decided["failed"])
        decided["probability"] = np.where(is_leads, verdict, decided["probability"])
        decided["is_doubted"] = (basis == "people") & ~included & (model.transduction_ == 1)
    return pd.DataFrame(decided)


def leads_answers(state: CampaignState, audits: Audits) -> pd.DataFrame:
    """Return those of the lead's answers that no later one has overtaken, the oldest first.

    An audit's answer counts as hers. One that only confirms her leaves her reason standing.
    """
    columns = [*PAIR, "worker", "label", "reason", "basis", "vote"]
    basis = np.where(state.gold["source"] == KNOWN, "known", "lead")
    gold = state.gold.assign(basis=basis)[columns]
    if not audits.all:
        return _latest(state, gold)
    audited = audits.answers.drop_duplicates("item", keep="last")
    audited = audited.assign(predicate=state.shape[1] - 1, basis="audit", worker="", reason=None)
    audited["vote"] = audited["after_vote"] + 0.5  # its place between two votes
    hers = _whole(state, consensus(state, _latest(state, gold)))
    audited = audited.loc[~_confirms(audited, hers), columns]
    return _latest(state, pd.concat([gold, audited], ignore_index=True))


def _confirms(answers: pd.DataFrame, verdict: Array) -> Array:
    """Return whether each answer is an audit's that says what was decided already."""
    basis, label, item = (answers[name].to_numpy() for name in ("basis", "label", "item"))
    return (basis == "audit") & (label == verdict[item])


def _latest(state: CampaignState, answers: pd.DataFrame) -> pd.DataFrame:
    """Keep the last answer on each pair, and of the whole rule and its parts the later."""
    if answers.empty:
        return answers
    whole = state.shape[1] - 1
    answers = answers.sort_values("vote", kind="stable").drop_duplicates(PAIR, keep="last")
    is_whole = answers["predicate"] == whole
    last_whole = answers["vote"].where(is_whole, 0).groupby(answers["item"]).transform("max")
    parts = answers[~is_whole & (answers["vote"] > last_whole)]
    is_overtaken = _by_predicates(state, consensus(state, parts))[answers["item"]] >= 0
    return answers[np.where(is_whole, ~is_overtaken, answers.index.isin(parts.index))]


def consensus(state: CampaignState, answers: pd.DataFrame) -> Array:
    """Return the label of each pair that all its answers, or a majority of enough people, give.

    The others are `SPLIT` or `UNANSWERED`. One person who has answered on two records of an item
    counts once, unless she contradicts herself.
    """
    said = np.full(state.shape, UNANSWERED)
    if answers.empty:
        return said
    worker, _ = pd.factorize(answers["worker"].to_numpy())
    (pair, worker, label), _ = _distinct(
        state.pairs(answers), worker, answers["label"].to_numpy(int)
    )
    n_answers = np.bincount(pair)
    (answered, _), _ = _distinct(pair, worker)
    n_people = np.bincount(answered)

    (pair, label), n_agreeing = _distinct(pair, label)
    is_unanimous = n_agreeing == n_answers[pair]
    is_majority = (2 * n_agreeing > n_answers[pair]) & (n_people[pair] >= FEWEST_FOR_A_MAJORITY)
    stands = is_unanimous | is_majority
    said.flat[pair] = SPLIT
    said.flat[pair[stands]] = label[stands]
    return said


def agreed(state: CampaignState, lead: pd.DataFrame) -> Array:
    """Return the `consensus` on each pair, where a trusted worker and then the lead go first."""
    return _overlaid([*_of_team(state), consensus(state, lead)])


def unanswered_maybes(state: CampaignState) -> Array:
    """Return whether each pair has a "maybe" from the team, and too few other answers."""
    has_maybe = state.count(state.by_team, is_maybe(state.by_team)) > 0
    is_lacking = state.n_readers < state.settings.min_readers
    return has_maybe & is_lacking & (state.count(state.gold) == 0)


def _distinct(*columns: Array) -> tuple[tuple[Array, ...], Array]:
    """Return the different rows of some columns of codes, and how often each row occurs."""
    shape = [column.max() + 1 for column in columns]
    rows, counts = np.unique(np.ravel_multi_index(columns, shape), return_counts=True)
    return np.unravel_index(rows, shape), counts


def _of_team(state: CampaignState) -> list[Array]:
    """Return the `consensus` of the team, and then that of its trusted workers."""
    names = [name for name, worker in state.settings.workers.items() if worker.accuracy == 1]
    trusted = rows_where(state.team_votes, state.team_votes["worker"].isin(names))
    return [consensus(state, state.team_votes), consensus(state, trusted)]


def _overlaid(ranks: list[Array]) -> Array:
    """Return what the last rank of people that has answered each pair has said."""
    return reduce(lambda below, above: np.where(above == UNANSWERED, below, above), ranks)


def _verdict(state: CampaignState, ranks: list[Array], n_lacking: Array) -> Array:
    """Return what people have made of each item: a label, `SPLIT` or `UNANSWERED`."""
    verdict = _whole(state, _overlaid(ranks))
    # A higher rank may have judged the whole rule where others answered predicates, or the reverse.
    for lowest in range(1, len(ranks)):
        theirs = _whole(state, _overlaid(ranks[lowest:]))
        verdict = np.where(theirs >= 0, theirs, verdict)
    return np.where((verdict >= 0) & (n_lacking > 0), UNANSWERED, verdict)


def _n_lacking(state: CampaignState, *of_lead: Array) -> list[Array]:
    """Count the readings that each item lacks, given each of some `consensus`es of the lead.

    Each reading must be another person's. The lead's word counts for all of them.
    """
    from skcrowd._decision.urn import Order, Readings

    settings, said, n_items = state.settings, state.team_votes, len(state.ids)
    if settings.min_readers == 1:
        return [np.zeros(n_items, dtype=int) for _ in of_lead]
    # Somebody who has judged the whole record is not counted again for its predicates.
    reader = pd.factorize(said["worker"].to_numpy())[0] * n_items + said["item"].to_numpy()
    is_whole = said["predicate"].to_numpy() == state.shape[1] - 1
    counted = state.is_last_word(said) & (is_whole | ~np.isin(reader, reader[is_whole]))
    counts = np.array([state.count(said, counted & (said["label"] == label)) for label in (0, 1)])
    terms = settings.min_readers, Order.none(n_items)
    return [
        Readings.of(settings.logic, counts, each.clip(MISSING), *terms).n_left for each in of_lead
    ]


def _whole(state: CampaignState, said: Array) -> Array:
    """Join what was said of an item's predicates with what was said of its whole rule."""
    reading = said[:, -1]
    if state.shape[1] == 1:
        return reading
    parts = _by_predicates(state, said)
    is_split = (reading == SPLIT) | ((reading >= 0) & (parts >= 0) & (reading != parts))
    outcomes = [is_split, reading >= 0, parts >= 0, (said == SPLIT).any(axis=1)]
    return np.select(outcomes, [SPLIT, reading, parts, SPLIT], UNANSWERED)


def _by_predicates(state: CampaignState, said: Array) -> Array:
    """Return 1 or 0 where the answered predicates settle the rule, whatever the others are."""
    chance = _chance(state, _filled(state, said, 0.5))
    return np.select([chance == 1, chance == 0], [1, 0], UNANSWERED)


def _filled(state: CampaignState, said: Array, otherwise: Array | float) -> Array:
    """Return the probability of each predicate, which is 0 or 1 where people have answered."""
    said = said[:, : len(state.settings.predicates)]
    return np.where(said >= 0, said, otherwise)


def _chance(state: CampaignState, holds: Array) -> Array:
    return state.settings.logic.proba([(1 - column, column) for column in holds.T])[1]


def _label(model: Any, state: CampaignState, verdict: Array) -> tuple[dict[str, Any], Array]:
    """Label each item. In a conflict, the model picks among the classes that people gave."""
    proba, columns = model.label_distributions_, pd.Index(model.classes_)
    numbers = pd.Index(state.settings.classes)
    proba = proba[:, columns.get_indexer(numbers)]
    offered = np.zeros(proba.shape, dtype=bool)
    offered[state.team_votes["item"], state.team_votes["label"]] = True
    label = np.select(
        [verdict >= 0, verdict == SPLIT],
        [verdict, np.where(offered, proba, -1).argmax(axis=1)],
        numbers.get_indexer(model.transduction_),
    )
    is_backed = state.count(state.human, state.human["label"] == label[state.human["item"]]) > 0
    return {"label": label, "probability": proba[np.arange(len(label)), label]}, is_backed[:, 0]


def _screen(
    model: Any, state: CampaignState, verdict: Array, of_team: list[Array], lead: pd.DataFrame
) -> tuple[dict[str, Any], Array]:
    """Include or exclude each item, and say where a crowd's votes bear the model out."""
    settings, probability = state.settings, model.label_distributions_[:, 1]
    leads = consensus(state, lead)
    said = _overlaid([*of_team, leads])
    # Where people have answered only some predicates, the model is left the others.
    holds = _filled(state, said, model.predicate_proba_)
    cut = Goal(settings.beta, settings.target_recall).threshold(probability)
    is_begun = (said >= 0).any(axis=1)
    believed = np.where(is_begun, _chance(state, holds) >= cut, model.transduction_ == 1)
    included = np.where(verdict == UNANSWERED, believed, verdict != 0)

    crowd = rows_where(state.by_crowd, ~is_maybe(state.by_crowd))
    worst = np.where(said >= 0, said, _least_favourable(state, crowd))
    is_failed = (worst[:, -1] == 0) | (_by_predicates(state, worst) == 0)
    is_backed = state.count(crowd, state.is_favourable(crowd)).any(axis=1)
    is_borne_out = np.where(included, is_backed, is_failed)

    failed = np.select(
        [(verdict == UNANSWERED) & is_borne_out, verdict == UNANSWERED, _whole(state, leads) >= 0],
        [
            _reason(model, state, crowd, worst),
            settings.logic.blame(holds),
            _reason(model, state, lead, leads),
        ],
        _reason(model, state, state.team_votes, said),
    )
    return {"included": included, "probability": probability, "failed": failed}, is_borne_out


def _least_favourable(state: CampaignState, votes: pd.DataFrame) -> Array:
    """Return the answer on each pair that speaks against its item, if any vote gives it."""
    n_no, n_yes = (state.count(votes, votes["label"] == label) for label in (0, 1))
    wanted = state.settings.wanted[: state.shape[1]]
    worst = np.where(wanted < 0, n_yes > n_no, 1 - wanted)
    return np.where(np.where(worst, n_yes, n_no) > 0, worst, UNANSWERED)


def _reason(model: Any, state: CampaignState, answers: pd.DataFrame, said: Array) -> Array:
    """Return the predicate that some answers fail most often, or `MISSING` if they name none."""
    predicates = np.array(state.settings.predicates, dtype=object)
    # Of several predicates that people have failed, the one that the model doubts most is named.
    holds = 0.99 * _filled(state, said, 0.5) + 0.01 * model.predicate_proba_
    is_failed = _by_predicates(state, said) == 0
    reason = np.where(is_failed, state.settings.logic.blame(holds), MISSING)
    given = lookup(answers["reason"].to_numpy(object), predicates)
    counts = np.zeros((len(said), len(predicates)), dtype=int)
    np.add.at(counts, (answers["item"].to_numpy(), given), given != MISSING)
    is_refuted = (said >= 0)[:, : len(predicates)]
    is_refuted &= said[:, : len(predicates)] == state.settings.logic.wanted
    counts[is_refuted] = 0
    return np.where(counts.any(axis=1), counts.argmax(axis=1), reason)


def tabulate(model: Any, state: CampaignState, decisions: pd.DataFrame) -> pd.DataFrame:
    """Return the table of `Campaign.results`, with a row per item."""
    settings, basis = state.settings, decisions["basis"]
    who = _who(state, decisions)
    if settings.has_crowd:  # whose votes, unlike a screener's, close an item only in numbers
        basis = basis.mask(basis.isin(BY_BELIEF) & model.undecided_, "waiting")
    decided_by, how = (basis.map({key: each[i] for key, each in _WORDING.items()}) for i in (0, 1))
    shared = {
        "probability": decisions["probability"],
        "n_votes": state.count(state.votes).sum(axis=1),
    }
    if settings.classes:
        label = np.array(settings.classes)[decisions["label"]]
        columns = {"label": label, **shared, "decided_by": decided_by}
        return pd.DataFrame({"item": state.ids, **columns, "who": who})

    failed = decisions["failed"].to_numpy()
    names = np.array([*settings.predicates, ""], dtype=object)[failed]
    verbs = np.where(settings.logic.wanted[failed] == 0, "excluded as ", "fails ").astype(object)
    # The default predicate is called "include", and "fails include" would add nothing.
    outcome = np.where(np.isin(names, ["", "include"]), "excluded", verbs + names)
    return pd.DataFrame(
        {
            "item": state.ids,
            "included": decisions["included"],
            **shared,
            "reason": np.where(decisions["included"], "included", outcome) + ", " + how,
            "failed": names,
            "decided_by": decided_by,
            "screened_by": _screened_by(state, decisions),
            "who": who,
        }
    )


def _who(state: CampaignState, decisions: pd.DataFrame) -> Array:
    """Name the people whose answers made each decision."""
    basis, said = decisions["basis"].to_numpy(), state.by_team
    if state.settings.classes:
        agrees = said["label"].to_numpy() == decisions["label"].to_numpy()[said["item"]]
    else:
        agrees = state.is_favourable(said) == decisions["included"].to_numpy()[said["item"]]
        agrees |= state.settings.wanted[said["predicate"]] < 0
    agrees &= said["label"].to_numpy() != MAYBE
    said = said[agrees | (basis[said["item"]] != "people")].drop_duplicates(["item", "worker"])
    names = (said["worker"] + ", ").groupby(said["item"]).sum().map(lambda text: text[:-2])
    names = names.reindex(decisions.index, fill_value="").to_numpy(object)
    others = {"known": "the lead", "lead": "the lead", "audit": "the auditor", "crowd": "the crowd"}
    others |= {"model": "automation", "classifier": "automation"}
    return decisions["basis"].map(others).astype(object).fillna(pd.Series(names)).to_numpy(object)


def _screened_by(state: CampaignState, decisions: pd.DataFrame) -> Array:
    """Say who has answered about each item, whatever was decided. People come before models."""
    votes = state.standing[state.standing["gold"] == 0]
    by_people = (state.count(state.by_voters) + state.count(state.gold)).any(axis=1)
    conditions = [by_people, decisions["is_read"], state.count(votes).any(axis=1)]
    return np.select(conditions, ["people", "auditor", "model"], "machine")


def count_reasons(state: CampaignState, results: pd.DataFrame) -> pd.DataFrame:
    """Count the items by outcome and by who decided."""
    if "label" in results:
        outcome = results["label"]
    else:
        outcome = "excluded: " + results["failed"].replace("", "(no reason given)")
        outcome = outcome.where(np.full(len(outcome), state.shape[1] > 1), "excluded")
        outcome = outcome.mask(results["included"], "included")
    table = pd.crosstab(outcome, results["decided_by"])
    order = dict.fromkeys(decided_by for decided_by, _ in _WORDING.values())
    table = table[[how for how in order if how in table]].rename_axis(index=None, columns=None)
    return table.assign(total=table.sum(axis=1))
