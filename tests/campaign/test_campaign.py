import shutil
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import fbeta_score

from skcrowd import ActiveHybridClassifier, Campaign, Votes
from skcrowd.workers import Worker

PREDICATES = ["older", "trial"]
N = 200
RNG = np.random.RandomState(0)
TRUTH = pd.DataFrame(RNG.rand(N, 2) < 0.45, [f"{i:03}" for i in range(N)], PREDICATES)
ITEMS = pd.DataFrame(
    {
        "item": TRUTH.index,
        "text": [
            f"{'elderly' if older else 'young'} {'randomised' if trial else 'survey'} w{i % 17}"
            for i, (older, trial) in enumerate(TRUTH.to_numpy())
        ],
    }
)
RELEVANT = TRUTH.all(axis=1).to_numpy()


@pytest.fixture
def start(tmp_path):
    def create(items=ITEMS, predicates=PREDICATES, budget=400, **settings):
        return Campaign.create(tmp_path / "review.db", items, predicates, budget=budget, **settings)

    return create


def with_a_batch(path):
    Campaign.create(path, ITEMS, PREDICATES, budget=400).ask(24)


def answer(batch):
    pairs = zip(batch["item"], batch["predicate"], strict=True)
    return batch.assign(label=[int(TRUTH.at[pair]) for pair in pairs])


def table(*rows):
    return pd.DataFrame(rows, columns=["item", "predicate", "worker", "label"])


def run(campaign, n=60):
    while len(batch := campaign.ask(n)):
        campaign.tell(answer(batch))
    return campaign.results()


def dump(campaign):
    with closing(sqlite3.connect(campaign.path)) as db:
        return list(db.iterdump())


def test_a_whole_campaign_finds_the_relevant_items_within_budget(start):
    campaign = start(budget=240)
    results, status = run(campaign), campaign.status()
    assert results["item"].tolist() == ITEMS["item"].tolist()
    assert fbeta_score(RELEVANT, results["included"], beta=3) > 0.95
    assert status.spent == results["n_votes"].sum() <= 240
    assert (status.pending, status.dual_screening, status.reasons["total"].sum()) == (0, 400, N)
    out = results[~results["included"]]
    assert np.mean([TRUTH.at[pair] for pair in zip(out["item"], out["failed"], strict=True)]) < 0.05
    assert set(results.loc[results["n_votes"] == 0, "decided_by"]) <= {"machine", "open"}
    pd.testing.assert_frame_equal(Campaign(campaign.path).results(), results)


def test_a_half_filled_sheet_leaves_the_rest_pending(copy_of):
    campaign = copy_of(with_a_batch)
    batch = campaign.pending()
    half = pd.concat([answer(batch[:10]), batch[10:]])
    assert campaign.tell(half)[:5] == (10, 0, 0, 0, len(batch) - 10)
    assert campaign.pending()["request"].tolist() == batch["request"][10:].tolist()
    assert campaign.tell(answer(batch)[::-1])[:4] == (len(batch) - 10, 0, 0, 10)
    assert (len(campaign.votes()), len(campaign.pending())) == (len(batch), 0)


@pytest.mark.parametrize("columns", [["request"], ["worker"], []])
def test_telling_twice_changes_nothing(copy_of, columns):
    campaign = copy_of(with_a_batch)
    answers = answer(campaign.pending())
    answers = answers.assign(worker=answers["request"])[["item", "predicate", "label", *columns]]
    campaign.tell(answers)
    campaign.ask(24)
    before = dump(campaign)
    assert campaign.tell(answers[::-1]).repeated == len(answers) == len(campaign.votes())
    assert dump(campaign) == before


def test_a_growing_anonymous_export_is_counted_once(copy_of):
    campaign = copy_of(with_a_batch)
    answers = answer(campaign.pending())[["item", "predicate", "label"]]
    for end in (4, 11, len(answers)):
        campaign.tell(answers[:end])
        assert len(campaign.votes()) == end
    assert campaign.pending().empty


def test_equal_anonymous_votes_count_when_they_were_asked_for_or_declared_new(start):
    campaign = start(model=ActiveHybridClassifier(opening_votes=3))
    answers = answer(campaign.ask(24))[["item", "predicate", "label"]]
    assert answers.iloc[0].equals(answers.iloc[1])
    assert campaign.tell(answers[:1]).new == 1
    assert campaign.tell(answers[1:]).new == len(answers) - 1
    assert campaign.tell(answers[:1], again=True).new == 1


def test_signing_an_anonymous_sheet_afterwards_costs_nothing(copy_of):
    campaign = copy_of(with_a_batch)
    answers = answer(campaign.pending())
    campaign.tell(answers)
    campaign.tell(answers.assign(worker=answers["request"]))
    assert campaign.status().spent == len(campaign.votes()) == len(answers)


def test_a_change_of_mind_replaces_the_vote_and_an_old_file_does_not_undo_it(start):
    campaign = start()
    first = table(("007", "older", "ann", "Yes"), ("008", "older", "ann", "no"))
    campaign.tell(first)
    later = table(("007", "older", "ann", "no"), ("008", "older", "ann", "Maybe"))
    assert campaign.tell(later).changed == 2
    campaign.tell(first)
    assert campaign.votes()["label"].tolist() == [0, pd.NA]
    assert campaign.results()["n_votes"][7:9].tolist() == [1, 0]
    assert campaign.status().spent == 2


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"item": "7"}, "Row 3 has the item '7'; if that is '007'"),
        ({"item": None}, "Row 3 has the item ''"),
        ({"predicate": "age"}, "Row 3 has the predicate 'age'"),
        ({"label": "yse"}, "Row 3 has the label 'yse'"),
        ({"label": 0.5}, "Row 3 has the label '0.5'"),
        ({"request": 999}, "Row 3 quotes request '999'"),
        ({"request": 12}, "Row 3 quotes request '12'"),
    ],
)
def test_one_bad_row_refuses_the_whole_table(copy_of, cells, message):
    campaign = copy_of(with_a_batch)
    answers = answer(campaign.pending()).astype(object)
    answers.loc[3, list(cells)] = list(cells.values())
    before = dump(campaign)
    with pytest.raises(ValueError, match=message):
        campaign.tell(answers)
    assert dump(campaign) == before


def test_the_request_restores_zeros_that_a_spreadsheet_dropped(start):
    campaign = start(ITEMS[:10])
    answers = answer(campaign.ask(60))
    campaign.tell(answers.assign(item=answers["item"].astype(int)))
    assert campaign.votes()["item"].tolist() == answers["item"].tolist()


def test_a_vote_after_cancelling_is_kept_and_the_overspend_reported(start):
    campaign = start(budget=1.2, price=0.1)
    late = campaign.ask(100)
    campaign.ask(100)
    assert campaign.cancel(late) == len(late)
    assert campaign.cancel(late) == 0
    campaign.tell(answer(campaign.pending()))
    run(campaign)
    assert campaign.status().spent == 12
    assert campaign.tell(answer(late)).overspent == len(late)
    assert "Overspent" in str(campaign.status())
    assert campaign.ask().empty
    campaign.configure(budget=(12 + len(late) + 6) * 0.1)
    assert 0 < len(campaign.ask(100)) <= 6


def test_retracting_reopens_items_and_can_be_undone(start):
    campaign = start()
    campaign.tell(answer(campaign.ask(60)))
    before = campaign.results()
    campaign.tell(table(*((item, "older", "mal", 0) for item in TRUTH.index[:50])))
    tainted, spent = campaign.results(), campaign.status().spent
    assert campaign.retract("mal") == 50
    pd.testing.assert_frame_equal(campaign.results(), before)
    assert campaign.status().spent == spent
    campaign.retract("mal", refund=True)
    assert campaign.status().spent == spent - 50
    campaign.retract("mal", undo=True)
    pd.testing.assert_frame_equal(campaign.results(), tainted)
    with pytest.raises(ValueError, match="No worker 'mel'"):
        campaign.retract("mel")


def test_new_items_join_the_pool(start):
    campaign = start(ITEMS[:150])
    batch = campaign.ask(24)
    with pytest.raises(ValueError, match="already has '149'"):
        campaign.add(ITEMS[149:])
    campaign.add(ITEMS[150:].assign(year=2020))
    campaign.tell(answer(batch))
    assert run(campaign, 100)["included"][150:][RELEVANT[150:]].all()
    assert campaign.items()["year"].notna().sum() == 50


def test_no_screener_gets_a_pair_twice(start):
    campaign = start(screeners=["ann", "bo", "cy"])
    batches = []
    for turn in range(6):
        batches.append(batch := campaign.ask(45))
        if turn == 2:
            campaign.cancel()
        else:
            labels = answer(batch)["label"].astype(object).mask(batch["worker"] == "cy", "maybe")
            campaign.tell(batch.assign(label=labels))
    given = pd.concat(batches)
    assert not given.duplicated(["item", "predicate", "worker"]).any()
    assert given["worker"].value_counts().min() > len(given) / 4
    assert campaign.votes().query("worker == 'cy'")["label"].isna().all()


def test_maybe_passes_the_pair_on_and_then_to_the_adjudicator(start):
    campaign = start(ITEMS[:1], ["include"], screeners=["ann", "bo"])
    campaign.tell(table(("000", None, "ANN", "maybe")))
    batch = campaign.ask(5)
    assert batch["worker"].tolist() == ["bo"]
    assert campaign.conflicts().empty
    campaign.tell(batch.assign(label="maybe"))
    assert campaign.ask(5).empty
    assert campaign.conflicts()[["item", "no", "maybe"]].to_numpy().tolist() == [["000", 0, 2]]
    assert campaign.results()["reason"].tolist() == ["included, in conflict"]


def test_maybe_is_passed_on_before_anything_new_is_asked(start):
    campaign = start(screeners=["ann", "bo"])
    campaign.tell(table(("007", "trial", "ann", "maybe"), ("008", "older", "bo", "maybe")))
    first, second = campaign.ask(1), campaign.ask(9)
    assert (len(first), len(second)) == (1, 9)
    passed = pd.concat([first, second[:1]])[["item", "predicate", "worker"]]
    assert passed.to_numpy().tolist() == [["007", "trial", "bo"], ["008", "older", "ann"]]


def test_the_adjudicator_settles_a_conflict(start):
    campaign = start(screeners=["ann", "bo"])
    campaign.tell(table(("007", "older", "ann", 1), ("007", "older", "bo", 0)))
    conflicts = campaign.conflicts()
    assert conflicts[["item", "predicate", "yes", "no"]].to_numpy().tolist() == [
        ["007", "older", 1, 1]
    ]
    campaign.tell(conflicts.assign(label="no"), gold=True)
    assert campaign.results()["reason"][7] == "fails older, by the adjudicator"
    status = campaign.status()
    assert (status.spent, status.n_adjudicated, status.n_conflicts) == (2, 1, 0)
    votes = Votes.from_long(campaign.votes(), gold="gold")
    assert (votes.n_votes, votes.gold_codes.tolist()) == (2, [[0]])


def test_a_gold_column_holds_trusted_labels(start):
    campaign = start()
    campaign.tell(
        table(("007", "older", "ann", 1), ("008", "older", "ann", 1)).assign(gold=[0, None])
    )
    results = campaign.results()
    assert results["n_votes"][7:9].tolist() == [1, 1]
    assert results["reason"][7] == "fails older, by the adjudicator"


def test_a_crowd_that_only_says_maybe_is_not_asked_for_ever(start):
    campaign = start(ITEMS[:2], ["include"])
    n_rounds = 0
    while len(batch := campaign.ask(10)):
        campaign.tell(batch.assign(label="maybe"))
        n_rounds += 1
        assert n_rounds <= 6
    assert (campaign.status().spent, len(campaign.conflicts())) == (0, 2)


def test_require_human_excludes_nothing_on_a_models_word(start):
    campaign = start(budget=330, require_human=True, model_voters={"m1": "llm", "m2": "llm"})
    pairs = TRUTH.rename_axis("item").melt(var_name="predicate", ignore_index=False).reset_index()
    for name in ("m1", "m2"):
        campaign.tell(answer(pairs).assign(worker=name))
    assert campaign.results()["included"].all()
    assert campaign.status().spent == 0

    results = run(campaign, 110)
    by_people = campaign.votes().query("worker.isna() and label == 0")["item"]
    assert results.loc[~results["included"], "item"].isin(by_people).all()
    assert (results["included"] == RELEVANT).mean() > 0.95
    assert campaign.status().spent <= 330


def test_a_batch_that_cannot_be_delivered_is_withdrawn(start):
    campaign, seen = start(screeners=["ann"]), []

    def fail(batch):
        seen.append(batch)
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        campaign.ask(10, deliver=fail)
    assert campaign.pending().empty
    batch = campaign.ask(10)
    assert batch["item"].tolist() == seen[0]["item"].tolist()
    campaign.ask(10)
    pd.testing.assert_frame_equal(campaign.pending(batch=1, worker="ann"), batch)


@pytest.mark.parametrize("features", [TRUTH.to_numpy() + RNG.randn(N, 2) / 5, CountVectorizer()])
def test_own_features_are_stored_and_integer_ids_come_back(start, features):
    items, is_matrix = ITEMS.assign(item=np.arange(N) - 5), isinstance(features, np.ndarray)
    campaign = start(items[:150], features=features[:150] if is_matrix else features)
    with pytest.raises(ValueError, match="features="):
        campaign.add(items[150:])
    campaign.add(items[150:], features=features[150:] if is_matrix else features)
    labels = (
        TRUTH[:100]
        .set_axis(items["item"][:100])
        .melt(None, None, "predicate", "label", ignore_index=False)
    )
    campaign.tell(labels.reset_index(), gold=True)
    results = Campaign(campaign.path).results()
    assert results["item"].tolist() == list(range(-5, N - 5))
    assert ((results["probability"] > 0.5) == RELEVANT)[100:].mean() > 0.9


def test_an_own_policy_sees_the_earlier_rounds_and_must_be_given_again(start):
    contexts = []
    model = ActiveHybridClassifier(policy=lambda context: contexts.append(context) or 1.0)
    campaign = start(model=model)
    for _ in range(4):
        campaign.tell(answer(campaign.ask(48)))
    assert [(r.arm, r.n_votes) for r in contexts[-1].history] == [("learn", 48)] * 3
    assert contexts[-1].n_learned > contexts[-1].history[-2].n_learned > 0
    with pytest.raises(ValueError, match=r"Campaign\(path, model=...\)"):
        Campaign(campaign.path).ask()


def test_the_audit_sees_what_all_voters_missed(start):
    campaign = start()
    hidden = TRUTH.index[RELEVANT][:10]
    pairs = TRUTH.rename_axis("item").melt(var_name="predicate", ignore_index=False).reset_index()
    votes = answer(pairs)
    votes.loc[votes["item"].isin(hidden), "label"] = 0
    campaign.tell(pd.concat([votes.assign(worker=name) for name in "abcde"]))
    included = campaign.results()["included"]
    recall = included[RELEVANT].mean()
    assert recall < 0.85

    sheet = campaign.ask_audit(((~included).sum() - 1, included.sum()))
    sheet["label"] = TRUTH.all(axis=1)[sheet["item"]].to_numpy()
    with pytest.raises(ValueError, match="predicate 'audit: older AND trial'"):
        campaign.tell(sheet)
    with pytest.raises(ValueError, match="outside the audit's sample"):
        campaign.tell_audit(ITEMS.assign(label=0))
    assert campaign.tell_audit(sheet[:50]).n_unanswered == len(campaign.ask_audit()) == N - 51
    bound, status = campaign.tell_audit(sheet), campaign.status()
    assert recall - 0.05 < bound.lower <= recall < status.expected_quality.at["recall", "estimate"]
    assert (status.audit, status.n_changed_since_audit) == (bound, 0)
    assert (campaign.results()["included"] == RELEVANT).sum() >= N - 1
    campaign.add(pd.DataFrame({"item": ["new"], "text": ["young survey"]}))
    assert "have changed since" in str(campaign.status())


def test_users_text_stays_text_in_the_report(start):
    evil = "<script>alert(1)</script>"
    campaign = start(ITEMS.assign(item=evil + ITEMS["item"], text=evil), [evil], screeners=[evil])
    campaign.tell(campaign.ask(20).assign(label=0))
    campaign.tell(pd.DataFrame({"item": [evil + "007"], "label": 0}), gold=True)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(campaign.report())
    assert {"svg", "table"} <= set(tags)
    assert not {"script", "link", "src", "href"} & set(tags)
    assert evil in texts
    assert set(evil + ITEMS["item"]) & set(texts)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"items": ITEMS.assign(item="x")}, "ids repeat 'x'"),
        ({"items": ITEMS[["item"]]}, "column 'text'"),
        ({"items": ITEMS.assign(text=None)}, "Every text is blank"),
        ({"predicates": "older"}, "must be a list"),
        ({"predicates": ["a", "A"]}, "distinct"),
        ({"budget": float("nan")}, "budget of nan"),
        ({"budget": 1, "price": 2}, "buys 0.5 votes"),
        ({"screeners": ["a"], "model_voters": ["a"]}, "both"),
        ({"features": np.ones((3, 2))}, "3 rows; expected 200"),
    ],
)
def test_a_bad_start_leaves_no_file(start, tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        start(**settings)
    assert not list(tmp_path.iterdir())


def test_files_that_are_not_this_campaigns_to_touch(start, tmp_path):
    campaign = start()
    before = campaign.path.read_bytes()
    with pytest.raises(FileExistsError):
        start()
    assert campaign.path.read_bytes() == before

    with closing(sqlite3.connect(campaign.path)) as db:
        db.execute("PRAGMA user_version = 6")
    with pytest.raises(ValueError, match=r"review\.db has format version 6, from skcrowd"):
        Campaign(campaign.path)
    ITEMS.to_csv(tmp_path / "items.csv")
    with pytest.raises(ValueError, match="not a campaign"):
        Campaign(tmp_path / "items.csv")
    with pytest.raises(FileNotFoundError):
        Campaign(tmp_path / "typo.db")
    assert not (tmp_path / "typo.db").exists()


def test_a_version_1_file_opens_and_carries_on(tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures" / "campaign_v1.db"
    campaign = Campaign(shutil.copy(fixture, tmp_path))
    assert campaign.items()["year"].tolist() == list(range(2020, 2026))
    assert campaign.votes().astype(object).fillna("").to_numpy().tolist() == [
        ["b", "older", "ann", 1, ""],
        ["b", "older", "bo", 0, ""],
        ["b", "trial", "ann", "", ""],
        ["-5", "trial", "", 0, ""],
        ["007", "older", "llm", 1, ""],
        ["007", "trial", "cy", 1, ""],
        ["d", "trial", "", "", 0],
    ]
    status = campaign.status()
    assert (status.budget, status.price, status.spent, status.pending) == (30, 0.1, 5, 3)
    assert (status.audit.lower, status.audit.n_sampled) == (1, 6)
    assert campaign.tell(table(("007", "trial", "cy", 1))).repeated == 1
    assert campaign.tell(campaign.pending().assign(label="no")).new == 3
    assert campaign.ask(4)["request"].min() == 9


def test_workers_are_asked_within_their_terms_and_votes_keep_their_cost(start):
    workers = {"crowd": Worker(0.1, many=True, capacity=25), "ann": Worker(0.3, reads=True)}
    campaign, asked = start(ITEMS[:40], budget=7, workers=workers), []
    while len(batch := campaign.ask(25)):
        truth = TRUTH.assign(**{"*": RELEVANT})
        pairs = zip(batch["item"], batch["predicate"], strict=True)
        campaign.tell(batch.assign(label=[truth.at[pair] for pair in pairs]))
        asked.append(batch)
    asked, status = pd.concat(asked), campaign.status()
    n_crowd, read = (asked["worker"] == "crowd").sum(), asked[asked["worker"] == "ann"]
    assert n_crowd <= 25
    assert read["item"].is_unique
    assert set(read["predicate"]) == {"*"}
    assert status.spent == round(0.1 * n_crowd + 0.3 * len(read), 6) <= 7
    with pytest.warns(UserWarning, match="No longer in the team: 'crowd'"):
        campaign.configure(workers={"ANN": Worker(5, reads=True)})
    assert campaign.status().spent == status.spent


def test_a_reader_checks_what_a_model_has_excluded(start):
    workers = {"ann": Worker(reads=True)}
    campaign = start(ITEMS[:6], workers=workers, model_voters=["llm"], require_human=True)
    campaign.tell(pd.DataFrame({"item": ITEMS["item"][:6], "worker": "llm", "label": 0}))
    while len(batch := campaign.ask(6)):
        assert set(batch["question"]) == {"older AND trial"}
        with pytest.raises(ValueError, match="has the reason 'dull'"):
            campaign.tell(batch.assign(label=0, reason="dull"))
        campaign.tell(batch.assign(label=0, reason="Trial"))
    assert campaign.status().spent == 6
    assert (campaign.results().query("not included")["failed"] == "trial").all()


def test_no_batch_is_smaller_than_asked_for(tmp_path):
    items = pd.DataFrame({"item": range(90), "text": ["a trial", "a letter", "a note"] * 30})
    campaign, sizes = Campaign.create(tmp_path / "r.db", items, budget=43, screeners=["a", "b"]), []
    while len(batch := campaign.ask(20, at_least=10)):
        campaign.tell(batch.assign(label=batch["text"] == "a trial"))
        sizes.append(len(batch))
    assert sizes == [20, 13, 10]
    campaign.configure(budget=46)
    assert (len(campaign.ask(20, at_least=10)), len(campaign.ask(20))) == (0, 3)
