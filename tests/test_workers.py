import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

from skcrowd import VoteAggregator, Votes
from skcrowd._model._priors import WORKER_TERMS
from skcrowd.crowds import SimulatedCrowd
from skcrowd.workers import WorkerModel

CLARITY = np.array([1, 0.4, 0.1])
INDEPENDENT = WorkerModel(shared_error=0)


def draw_labels(confusion, perceived, rng):
    """One vote per worker and item, from a class that may differ by worker."""
    rows = confusion[np.arange(len(confusion)), perceived]
    return (rng.random((*rows.shape[:2], 1)) > rows.cumsum(axis=2)).sum(axis=2)


@pytest.mark.parametrize("setting", [INDEPENDENT, "dawid_skene"])
def test_confusion_matrices_are_recovered(setting):
    rng = np.random.default_rng(0)
    confusion = np.stack([[rng.dirichlet(1 + 6 * row) for row in np.eye(3)] for _ in range(8)])
    y = rng.choice(3, size=4000, p=[0.5, 0.3, 0.2])
    votes = Votes.from_wide(draw_labels(confusion, y[:, None], rng))
    fitted = VoteAggregator(setting).fit(votes).worker_model_
    assert_allclose(fitted.confusion_, confusion, atol=0.06)
    assert_allclose(fitted.class_prior_, [0.5, 0.3, 0.2], atol=0.03)


@pytest.mark.parametrize("ambiguity", [0.1, 0.6])
def test_difficulties_and_their_spread_are_recovered(ambiguity):
    rng = np.random.default_rng(0)
    at_least = 3 * expit(logit(1 / 3) - ambiguity * np.array([3.5, 1, 0]))
    shares = np.diff(at_least, prepend=0)
    clarity, y = rng.choice(CLARITY, size=3000, p=shares), rng.integers(3, size=3000)
    is_right = rng.random((3000, 15)) < expit(3 * (clarity + 0.3 * np.log(2)) - np.log(2))[:, None]
    votes = Votes.from_wide((y[:, None] + ~is_right * rng.integers(1, 3, (3000, 15))) % 3)
    model = VoteAggregator(INDEPENDENT).fit(votes)
    assert_allclose(model.worker_model_.difficulty_prior_, shares, atol=0.04)
    assert np.corrcoef(model.item_report(votes)["difficulty"], 1 - clarity)[0, 1] > 0.6


@pytest.mark.parametrize("seed", range(3))
def test_many_brief_workers_and_rare_positives(seed):
    y = (np.random.default_rng(seed).random(2000) < 0.05).astype(int)
    votes = SimulatedCrowd(accuracy_range=(0.65, 0.95), n_workers=600).sample(y, 3, seed)
    proba = VoteAggregator().fit(votes).predict_proba(votes)
    right, sure = proba.argmax(axis=1) == y, proba.max(axis=1) > 0.99
    assert right.mean() >= np.mean(votes.counts()[:, 0].argmax(axis=1) == y)
    assert sure.sum() > 500
    assert right[sure].mean() >= 0.98


@pytest.mark.parametrize("yes_share", [0.1, 0.5])
def test_a_lone_vote_is_believed_however_uneven_the_workers(yes_share):
    rng = np.random.default_rng(0)
    worker = rng.integers(12, size=600)
    label = (rng.random(600) < yes_share * rng.uniform(0.6, 1.4, 12)[worker]).astype(int)
    votes = Votes.from_long(pd.DataFrame({"item": range(600), "worker": worker, "label": label}))
    assert np.mean(VoteAggregator().fit(votes).predict(votes) == label) > 0.97


def test_copies_count_as_one_voter():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    ann, bo, model = (y ^ (rng.random(5000) > accuracy) for accuracy in (0.9, 0.9, 0.75))
    wide = pd.DataFrame({"ann": ann, "bo": bo} | {f"run{i}": model for i in range(5)})

    def accuracy(votes):
        return np.mean(VoteAggregator().fit(votes).predict(votes) == y)

    grouped = Votes.from_wide(wide, groups={f"run{i}": "llm" for i in range(5)})
    assert accuracy(grouped) > accuracy(Votes.from_wide(wide[["ann", "bo", "run0"]])) - 0.01
    assert accuracy(Votes.from_wide(wide)) > accuracy(grouped) - 0.01  # nobody declared these


@pytest.mark.parametrize(
    ("copied", "low", "high"), [(0.0, 0, 0.1), (0.7, 0.35, 0.65), (1.0, 0.95, 1)]
)
def test_a_groups_dependence_is_learned(copied, low, high):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=(4000, 1))
    own = y ^ (rng.random((4000, 8)) > 0.8)
    runs = np.where(rng.random((4000, 3)) < copied, own[:, [7]], own[:, :3])
    votes = Votes.from_wide(np.hstack([runs, own[:, 3:7]]), groups=dict.fromkeys(range(3), "llm"))
    assert low <= VoteAggregator().fit(votes).worker_model_.group_correlation_["llm"] <= high


def test_ordinal_model_predicts_graded_votes_better():
    rng = np.random.default_rng(0)
    y, noise = rng.integers(6, size=3000), rng.choice([0.3, 0.8, 2.5], size=150)
    worker = rng.integers(150, size=(3000, 4))
    label = (y[:, None] + rng.normal(size=worker.shape) * noise[worker]).round().clip(0, 5)
    table = {"item": np.repeat(range(3000), 4), "worker": worker.ravel(), "label": label.ravel()}
    votes = Votes.from_long(pd.DataFrame(table))
    nominal, ordinal = (VoteAggregator(kind).fit(votes[:1000]) for kind in ("nominal", "ordinal"))
    assert ordinal.score(votes[1000:]) > nominal.score(votes[1000:])


def test_a_stated_shared_error_or_prior_is_kept():
    votes = SimulatedCrowd(0.85, n_workers=10).sample([0, 1] * 300, 5, random_state=0)
    settings = WorkerModel(shared_error=0.2, priors=dict.fromkeys(WORKER_TERMS, (0, 0)))
    fitted = VoteAggregator(settings).fit(votes).worker_model_
    assert_allclose(fitted.shared_error_, 0.2, rtol=0.15)
    assert_allclose(fitted.confusion_, [fitted.crowd_confusion_] * 10)


def test_unseen_and_anonymous_workers_get_the_crowd_mean():
    crowd = SimulatedCrowd(accuracy_range=(0.6, 0.95), n_workers=10)
    model = VoteAggregator().fit(crowd.sample([0, 1] * 200, random_state=0))
    new = pd.DataFrame({"item": [0, 1], "worker": ["stranger", None], "label": 1})
    joint = model.worker_model_.class_prior_ * model.worker_model_.crowd_confusion_[:, 1]
    assert_allclose(model.predict_proba(Votes.from_long(new)), [joint / joint.sum()] * 2)


def test_gold_fixes_items_and_exposes_a_wrong_majority():
    y = np.arange(200) % 2
    wide = pd.DataFrame({"good": y, "bad1": 1 - y, "bad2": 1 - y})
    votes = Votes.from_wide(wide, gold=pd.Series(y[:140]))
    model = VoteAggregator().fit(votes)
    assert_allclose(model.predict_proba(votes)[:140, 1], y[:140], atol=1e-12)
    assert model.worker_report()["accuracy"].idxmax() == "good"
    assert (model.predict(votes) == y).all()


def test_thousands_of_votes_on_an_item_stay_finite():
    table = pd.DataFrame({"item": [0] * 5000 + [1] * 5000, "label": [0] * 5000 + [1] * 5000})
    votes = Votes.from_long(table, gold={0: 1})
    proba = VoteAggregator(WorkerModel(accuracy=0.99)).fit(votes).predict_proba(votes)
    assert_allclose(proba, [[0, 1], [0, 1]], atol=1e-9)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("glad", "must be one of"),
        (WorkerModel(shared_error=2), "shared_error"),
        (WorkerModel(accuracy=0.4), "above chance"),
        (WorkerModel(n_buckets=0), "n_buckets"),
        (WorkerModel(priors={"skill": (0, 1)}), "priors may name"),
        (WorkerModel(priors={"pull": (0, 1)}), "may name 'intercept', .*; got 'pull'"),
        (WorkerModel(priors={"worker_bias": (0, -1)}), "standard deviation"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(ValueError, match=message):
        VoteAggregator(setting).fit(Votes.from_wide([[0, 1], [1, 1]]))


def test_a_judge_with_scores_is_reported_as_gold_on_every_item_shows_her():
    rng = np.random.default_rng(0)
    truth = (rng.random(1500) < 0.15).astype(int)
    score = 1 / (1 + np.exp(-(1.5 * truth - 0.75 + rng.normal(scale=0.5, size=1500))))  # hesitant
    table = {"item": range(1500), "worker": "judge", "p": score}
    report = VoteAggregator().fit(Votes.from_long(table, score="p", gold=truth)).worker_report()
    assert report.loc["judge", "accuracy"] == pytest.approx(
        np.mean((score > 0.5) == truth), abs=0.003
    )
