import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.calibration import calibration_curve
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdLogisticRegression,
    VoteAggregator,
    Votes,
)
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_accuracy, pool_fbeta, pool_recall
from skcrowd.model_selection import PoolRepeats
from skcrowd.plotting import (
    CostQualityDisplay,
    ProgressDisplay,
    ReliabilityDisplay,
    SwitchPointDisplay,
    WorkerConfusionDisplay,
    WorkerQualityDisplay,
)
from skcrowd.policies import AlwaysLearn, FixedSwitch
from skcrowd.workers import Worker

plt.switch_backend("agg")

X, TRUTH = make_screening(150, n_features=5, random_state=0)
LABELS = np.array(list("abc"))[TRUTH.sum(axis=1)]
BAD_FORMULA = r"$\nosuch{$"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def screener(**params):
    crowd = SimulatedCrowd(0.9, n_workers=6)
    return ActiveHybridClassifier(crowd=crowd, max_rounds=2, random_state=0).set_params(**params)


@pytest.fixture(scope="module")
def run():
    return screener(policy=FixedSwitch(0.4), max_rounds=8).fit(X, TRUTH)


@pytest.fixture(scope="module")
def search():
    grid = [
        {"policy__switch_point": [0.8, 0.1], "budget_per_item": [1, 2]},
        {"policy": [AlwaysLearn()]},
    ]
    scoring = {"f3": pool_fbeta, "recall": pool_recall}
    cv = PoolRepeats(2, random_state=0)
    return GridSearchCV(screener(), grid, scoring=scoring, refit="f3", cv=cv).fit(X, TRUTH)


@pytest.fixture(scope="module")
def aggregator():
    """Three workers are right, one tosses a coin, and one never says "b"."""
    truth = np.array(list("abc") * 60)
    wide = dict.fromkeys(["ann", "bo", "cy"], truth)
    wide["coin"] = np.random.RandomState(0).permutation(truth)
    wide["shy"] = np.where(truth == "b", "c", truth)
    return VoteAggregator().fit(Votes.from_wide(wide))


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_cost_curve_shows_the_rehearsals_of_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), screener(beta=2))
    cv = PoolRepeats(2, random_state=1)
    display = CostQualityDisplay.from_estimator(pipeline, X, TRUTH, budgets=[30, 0.5], cv=cv)

    for point, budget in zip(display.line_.get_xydata(), [0.5, 30], strict=True):
        outcomes = []
        for rows, _ in cv.split(X):
            fitted = clone(pipeline).set_params(activehybridclassifier__budget_per_item=budget)
            model = fitted.fit(X[rows], TRUTH[rows])[-1]
            score = fbeta_score(TRUTH[rows].all(axis=1), model.transduction_, beta=2)
            outcomes.append([model.n_votes_ / len(X), score])
        assert_allclose(point, np.mean(outcomes, axis=0))
    assert display.ax_.get_ylabel() == "F2"
    assert pipeline[-1].budget_per_item == screener().budget_per_item


def test_cost_curve_takes_another_scorer():
    options = {"budgets": [1], "cv": PoolRepeats(1, random_state=0)}
    display = CostQualityDisplay.from_estimator(
        screener(), X, TRUTH, scoring=pool_recall, **options
    )
    rows, _ = next(options["cv"].split(X))
    model = screener(budget_per_item=1).fit(X[rows], TRUTH[rows])
    assert_allclose(display.scores, model.transduction_[TRUTH[rows].all(axis=1)].mean())
    assert display.ax_.get_ylabel() == "Recall"


def test_curves_share_axes_and_have_a_band_of_one_deviation():
    first = CostQualityDisplay([[1, 1], [2, 2]], [[0.2, 0.4], [0.8, 0.8]], name="one").plot()
    second = CostQualityDisplay([[1]], [[0.5]], name="two").plot(first.ax_, color="red")
    corners = np.unique(first.band_.get_paths()[0].vertices.round(6), axis=0)
    assert_allclose(corners, [[1, 0.2], [1, 0.4], [2, 0.8]])
    assert second.figure_ is first.figure_
    assert second.line_.get_color() == "red"
    assert texts(first.ax_.get_legend().get_texts()) == ["one", "two"]


@pytest.mark.parametrize(("metric", "column"), [(None, "f3"), ("recall", "recall")])
def test_switch_points_get_a_sorted_line_per_other_setting(search, metric, column):
    display = SwitchPointDisplay.from_search(search, metric=metric)
    results = pd.DataFrame(search.cv_results_)
    for line, budget in zip(display.lines_, [1, 2], strict=True):
        rows = results[results["param_budget_per_item"] == budget][::-1]
        assert line.get_label() == f"budget_per_item={budget}"
        assert_allclose(line.get_xdata(), [0.1, 0.8])
        assert_allclose(line.get_ydata(), rows[f"mean_test_{column}"])


def test_progress_draws_the_history_and_shades_learning(run):
    display, history = ProgressDisplay.from_estimator(run), run.history_
    for line in display.lines_:
        column = "expected_" + line.get_label().lower().replace("-", "_")
        assert_allclose(line.get_xydata(), history[["total_votes", column]])
    n_learning = history.loc[history["arm"] != "exploit", "n_votes"].sum()
    assert 0 < n_learning < run.n_votes_
    to_data = display.ax_.transData.inverted()
    boxes = [span.get_window_extent().transformed(to_data) for span in display.spans_]
    assert_allclose([boxes[0].x0, sum(box.width for box in boxes)], [0, n_learning], atol=1e-6)


def test_progress_reaches_the_best_estimator_of_a_search(search):
    history = ProgressDisplay.from_estimator(search).history
    pd.testing.assert_frame_equal(history, search.best_estimator_.history_)


def test_worker_quality_draws_the_worst_first(aggregator):
    display = WorkerQualityDisplay.from_estimator(aggregator, confidence=0.5, max_workers=2)
    report = aggregator.worker_report(0.5).loc[["coin", "shy"]]
    assert texts(display.ax_.get_yticklabels()) == ["coin", "shy"]
    assert display.ax_.yaxis_inverted()
    assert "2 least accurate of 5" in display.ax_.get_ylabel()
    assert_allclose(display.points_.get_xdata(), report["accuracy"])
    ends = np.array(display.intervals_.get_segments())[..., 0]
    assert_allclose(ends, report[["accuracy_lower", "accuracy_upper"]])
    assert display.spammers_.get_ydata().tolist() == [0]


def test_confusion_has_true_classes_in_rows(aggregator):
    display = WorkerConfusionDisplay.from_estimator(aggregator, worker="shy")
    drawn = np.asarray(display.im_.get_array())
    assert drawn.argmax(axis=1).tolist() == [0, 2, 2]
    assert display.text_[1, 2].get_position() == (2, 1)
    assert display.text_[1, 2].get_text() == f"{drawn[1, 2]:.2f}"
    assert display.text_[1, 2].get_color() != display.text_[2, 1].get_color()
    assert texts(display.ax_.get_xticklabels()) == ["a", "b", "c"]


def test_worker_displays_pick_a_predicate_of_a_screening(run):
    model = run.hybrid_.worker_models_[1]
    drawn = WorkerConfusionDisplay.from_estimator(run, predicate=1).im_.get_array()
    assert_allclose(drawn, model.crowd_confusion_)
    quality = WorkerQualityDisplay.from_estimator(run, predicate=1)
    assert sorted(texts(quality.ax_.get_yticklabels())) == list("012345")


def test_reliability_agrees_with_scikit_learn():
    rng = np.random.RandomState(0)
    y_prob = np.append(rng.uniform(0.3, 1, 200), [0, 0.5, 1])  # empty bins, and values on edges
    y_true = rng.uniform(size=len(y_prob)) < y_prob
    display = ReliabilityDisplay.from_predictions(y_true, y_prob)
    observed, predicted = calibration_curve(y_true, y_prob, n_bins=10)
    assert_allclose(display.line_.get_xydata(), np.column_stack([predicted, observed]))


def test_reliability_interval_is_exact_and_the_diagonal_is_drawn_once():
    display = ReliabilityDisplay.from_predictions([0] * 10, [0.1] * 10)
    assert_allclose(display.intervals_.get_segments()[0][:, 1], [0, 1 - 0.05**0.1], atol=1e-9)
    assert len(display.plot(display.ax_).ax_.lines) == 3


def test_reliability_passes_the_votes_on():
    y = TRUTH[:, 0]
    votes = SimulatedCrowd(0.8).sample(y, random_state=0)
    model = CrowdLogisticRegression().fit(X, votes)
    display = ReliabilityDisplay.from_estimator(model, X, y, votes=votes)
    observed, predicted = calibration_curve(y, model.predict_proba(X, votes)[:, 1], n_bins=10)
    assert_allclose(display.line_.get_xydata(), np.column_stack([predicted, observed]))


def test_reliability_of_many_classes_is_that_of_the_likeliest(aggregator):
    votes = Votes.from_wide({"ann": list("abcc"), "bo": list("abcc")})
    display = ReliabilityDisplay.from_estimator(aggregator, votes, list("abca"), n_bins=1)
    confidence = aggregator.predict_proba(votes).max(axis=1).mean()
    assert_allclose(display.line_.get_xydata(), [[confidence, 0.75]])


def labeller(**params):
    crowd = SimulatedCrowd(0.8, n_workers=6)
    return ActiveCrowdClassifier(crowd=crowd, max_rounds=2, random_state=0).set_params(**params)


@pytest.mark.parametrize(
    ("make", "y", "score_name"), [(screener, TRUTH, "F3"), (labeller, LABELS, "Accuracy")]
)
def test_cost_curve_counts_money_when_workers_have_prices(make, y, score_name):
    model = make(workers={"expert": Worker(10, accuracy=1.0)}, crowd=None)
    cv = PoolRepeats(1, random_state=0)
    display = CostQualityDisplay.from_estimator(model, X, y, budgets=[2], cv=cv)
    assert_allclose(display.votes_per_item, [[0.2]])
    assert_allclose(display.line_.get_xdata(), [2])
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("Cost per item", score_name)


@pytest.mark.parametrize("y", [TRUTH, SimulatedCrowd().sample(TRUTH[:, 0], random_state=0)])
def test_cost_curve_says_what_to_use_in_place_of_f1(y):
    with pytest.raises(ValueError, match="pool_fbeta is F1"):
        CostQualityDisplay.from_estimator(screener(), X, y, budgets=[1], scoring="f1")


def test_displays_of_a_labelling():
    grid, cv = {"policy__switch_point": [0.1, 0.9]}, PoolRepeats(1, random_state=0)
    search = GridSearchCV(labeller(), grid, scoring=pool_accuracy, cv=cv).fit(X, LABELS)
    (line,) = SwitchPointDisplay.from_search(search).lines_
    assert_allclose(line.get_ydata(), search.cv_results_["mean_test_score"])

    model = search.best_estimator_
    (line,) = ProgressDisplay.from_estimator(search).lines_
    assert line.get_label() == "Accuracy"
    assert_allclose(line.get_xydata(), model.history_[["total_votes", "expected_accuracy"]])
    point = [model.label_distributions_.max(axis=1).mean(), np.mean(model.transduction_ == LABELS)]
    assert_allclose(
        ReliabilityDisplay.from_pool(search, LABELS, n_bins=1).line_.get_xydata(), [point]
    )
    assert ReliabilityDisplay.from_estimator(model, X, LABELS).n_items.sum() == len(X)

    assert len(WorkerQualityDisplay.from_estimator(search).report) == 6
    confusion = WorkerConfusionDisplay.from_estimator(search, worker=0)
    assert texts(confusion.ax_.get_xticklabels()) == ["a", "b", "c"]
    assert confusion.confusion.argmax(axis=1).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="leave out predicate"):
        WorkerQualityDisplay.from_estimator(model, predicate=0)


def test_displays_of_a_rule_with_priced_readers():
    workers = {"crowd": Worker(0.5, many=True), "ann": Worker(0.6, reads=True)}
    model = screener(
        workers=workers, predicates=["a", "b"], rule="a or not b", policy=FixedSwitch()
    )
    model.fit(X, TRUTH)
    progress = ProgressDisplay.from_estimator(model)
    assert progress.lines_[0].get_xdata()[-1] == pytest.approx(model.spent_)
    assert progress.ax_.get_xlabel() == "Cost"
    reliability = ReliabilityDisplay.from_pool(model, TRUTH)
    assert reliability.n_true.sum() == np.sum(TRUTH[:, 0] >= TRUTH[:, 1])
    assert "ann" in WorkerQualityDisplay.from_estimator(model, predicate="*").report.index
    assert WorkerConfusionDisplay.from_estimator(model, worker="crowd", predicate="a").name


def test_a_large_confusion_matrix_stays_legible():
    display = WorkerConfusionDisplay(np.eye(200), range(200)).plot()
    assert not display.ax_.texts
    assert texts(display.ax_.get_yticklabels()) == [str(k) for k in range(0, 200, 8)]


def test_ids_are_never_read_as_formulas():
    labels = [BAD_FORMULA, "b"] * 5
    model = VoteAggregator().fit(Votes.from_wide({BAD_FORMULA: labels, "bo": labels}))
    names = {"name": BAD_FORMULA, "score_name": BAD_FORMULA}
    for display in [
        WorkerQualityDisplay.from_estimator(model),
        WorkerConfusionDisplay.from_estimator(model, worker=BAD_FORMULA),
        CostQualityDisplay([[1]], [[1]], **names).plot(),
        SwitchPointDisplay([1], [[1]], names=[BAD_FORMULA], score_name=BAD_FORMULA).plot(),
        ReliabilityDisplay([0.5], [1], [2], name=BAD_FORMULA).plot(),
    ]:
        display.figure_.canvas.draw()  # raises if the formula is parsed
        assert BAD_FORMULA in texts(display.figure_.findobj(plt.Text))


def test_bad_input_is_explained_and_opens_no_figure(run, search, aggregator):
    anonymous = VoteAggregator().fit(SimulatedCrowd().sample([0, 1] * 5, random_state=0))
    plain = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2).fit(X, TRUTH[:, 0])
    with pytest.raises(ValueError, match="budgets must be a list"):
        CostQualityDisplay.from_estimator(screener(), X, TRUTH, budgets=2)
    with pytest.raises(ValueError, match="n_budgets, n_repeats"):
        CostQualityDisplay([1, 2], [0.5, 0.6]).plot()
    with pytest.raises(ValueError, match="varies no switch point"):
        SwitchPointDisplay.from_search(plain)
    with pytest.raises(ValueError, match="'f3', 'recall'; got 'f1'"):
        SwitchPointDisplay.from_search(search, metric="f1")
    with pytest.raises(ValueError, match="needs a row of scores"):
        SwitchPointDisplay([0.1, 0.2], [[0.5]]).plot()
    with pytest.raises(TypeError, match="got VoteAggregator"):
        ProgressDisplay.from_estimator(aggregator)
    with pytest.raises(ValueError, match="no rounds"):
        ProgressDisplay.from_estimator(ActiveHybridClassifier().fit(X))
    with pytest.raises(NotFittedError):
        WorkerQualityDisplay.from_estimator(VoteAggregator())
    with pytest.raises(TypeError, match="no model of the workers"):
        WorkerQualityDisplay.from_estimator(plain)
    with pytest.raises(ValueError, match="no named workers"):
        WorkerQualityDisplay.from_estimator(anonymous)
    with pytest.raises(ValueError, match="predicate must be one of 0, 1"):
        WorkerConfusionDisplay.from_estimator(run)
    with pytest.raises(ValueError, match="No worker 'dee'"):
        WorkerConfusionDisplay.from_estimator(aggregator, worker="dee")
    with pytest.raises(ValueError, match="each of 3 classes"):
        WorkerConfusionDisplay(np.eye(2), list("abc")).plot()
    with pytest.raises(ValueError, match="one true label"):
        ReliabilityDisplay.from_estimator(run, X, TRUTH)
    with pytest.raises(ValueError, match="y_true must be 0 or 1"):
        ReliabilityDisplay.from_predictions(["no"], [0.5])
    with pytest.raises(ValueError, match="between 0 and 1; got nan"):
        ReliabilityDisplay.from_predictions([1], [np.nan])
    with pytest.raises(ValueError, match="one value per item"):
        ReliabilityDisplay.from_predictions([1], [[0.5, 0.5]])
    assert plt.get_fignums() == []
