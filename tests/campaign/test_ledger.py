"""Ways of handing in answers, none of which may lose, double or destroy a vote."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from skcrowd import ActiveHybridClassifier, Campaign, HybridValueOfInformation
from skcrowd._decision.team import money
from skcrowd.campaign.storage._state import CampaignState
from skcrowd.workers import Worker

# No machine is trained, and each question of the first round is asked twice.
MODEL = ActiveHybridClassifier(HybridValueOfInformation(None, accuracy=0.7), opening_votes=2)


def create(folder, n_items=40, budget=400, **options):
    items = pd.DataFrame({"item": range(n_items), "text": [f"town {i}" for i in range(n_items)]})
    features = np.zeros((n_items, 1))
    path = Path(folder, "c.db")
    return Campaign.create(path, items, budget=budget, features=features, model=MODEL, **options)


@pytest.fixture
def campaign(tmp_path):
    return create(tmp_path)


def sheet(file, rows=None, **columns):
    """Return rows as a reader does that has found them in a file."""
    return pd.DataFrame(columns if rows is None else rows).assign(file=file, line=2)


def spent(campaign):
    """Return what `status` reports as spent, without its fit of the models."""
    return money(CampaignState.load(campaign.path).accounts().spent)


def labels(campaign):
    return campaign.votes()["label"].tolist()


def test_a_growing_export_is_counted_once_or_refused(campaign):
    rows = campaign.ask(30).assign(label=1)[["item", "label"]].sample(frac=1, random_state=0)
    for n in (3, 7, 15, len(rows)):
        try:
            campaign.tell(sheet("export.csv", rows[:n]))
        except ValueError:
            campaign.tell(sheet("export.csv", rows[:n]), update=True)
        assert (len(campaign.votes()), len(campaign.pending())) == (n, len(rows) - n)


@pytest.mark.parametrize("columns", [["request"], []])
@pytest.mark.parametrize("second", [1, 0])
def test_a_second_copy_is_refused_until_a_flag_settles_it(campaign, columns, second):
    rows = campaign.ask(10).assign(label=1)[["item", "label", *columns]].drop_duplicates("item")
    campaign.cancel()
    campaign.tell(sheet("first.csv", rows))
    copy = sheet("second.csv", rows.assign(label=second))
    with pytest.raises(ValueError, match=r"first\.csv.*--again.*--update"):
        campaign.tell(copy)
    assert campaign.tell(copy, again=True).new == len(rows)
    assert campaign.tell(copy).repeated == len(rows)
    copy.loc[0, "label"] = 1 - second
    assert campaign.tell(copy, update=True)[:2] == (0, 1)
    assert spent(campaign) == 2 * len(rows)


def test_a_sheet_with_requests_is_corrected_in_place_and_finished_under_any_name(campaign):
    rows = campaign.ask(10).assign(label=1)
    campaign.tell(sheet("batch.csv", rows[:4]))
    rows.loc[0, "label"] = 0
    assert campaign.tell(sheet("batch.csv", rows[:5]))[:2] == (1, 1)
    assert campaign.tell(sheet("finished.csv", rows)).new == len(rows) - 5
    with pytest.raises(ValueError, match="--again"):  # too many to be corrections
        campaign.tell(sheet("batch.csv", rows.assign(label=0)))


@pytest.mark.parametrize("alone_first", [True, False])
def test_a_file_is_the_same_person_alone_and_in_company(campaign, recwarn, alone_first):
    alone = sheet("Ann.csv", item=range(4), label=1)
    other = sheet("bo.csv", item=range(3), label=1, worker="bo")
    together = pd.concat([other, alone.assign(worker="Ann")])
    for rows in (alone, together) if alone_first else (together, alone):
        campaign.tell(rows)
    assert campaign.votes()["worker"].value_counts().to_dict() == {"Ann": 4, "bo": 3}
    assert spent(campaign) == 7


def test_names_match_whatever_their_case(campaign):
    model = ActiveHybridClassifier(HybridValueOfInformation(None)).fit(np.zeros((5, 1)))
    for name, label in (("Ann", 1), ("ANN", 0)):
        for run in (campaign, model):
            run.tell(pd.DataFrame({"item": [0], "worker": name, "label": label}))
    assert (labels(campaign), model.votes_.label_codes.tolist(), model.n_votes_) == ([0], [0], 1)
    assert campaign.retract("ann") == 1


@pytest.mark.parametrize("identity", [{"worker": "ann"}, {"answer": "a17"}])
def test_the_latest_answer_stands_in_whatever_order_exports_come(campaign, identity):
    for day, label in ((1, 1), (3, 1), (2, 0)):
        time = pd.Timestamp(2025, 1, day, tz="UTC")
        campaign.tell(sheet(f"{day}.json", item=[0], label=label, time=time, **identity))
    assert (labels(campaign), spent(campaign)) == ([1], 1)


def test_platform_ids_tell_anonymous_answers_apart(campaign):
    campaign.tell(sheet("a.json", item=[0, 0], label=1, answer=["1", "2"]))
    assert campaign.tell(sheet("b.json", item=[0, 0], label=1, answer=["2", "3"])).new == 1


def test_a_growing_file_does_not_undo_a_correction_made_elsewhere(campaign):
    campaign.tell(sheet("all.csv", item=[0], worker="ann", label=1))
    campaign.tell(sheet("mended.csv", item=[0], worker="ann", label=0))
    campaign.tell(sheet("all.csv", item=[0, 1], worker="ann", label=1))
    assert labels(campaign) == [0, 1]


def test_ids_are_checked_against_texts(campaign):
    assert campaign.tell(sheet("a.csv", item=["3.0"], text="<b>Town</b> 3", label=1)).new == 1
    for text, message in (("town 5", "that of the item 5"), ("some other study", "not its own")):
        with pytest.raises(ValueError, match=message):
            campaign.tell(sheet("b.csv", item=[4], text=text, label=1))


def test_an_unsigned_answer_takes_the_name_on_its_request(tmp_path):
    campaign = create(tmp_path, workers={"ann": Worker(2)})
    rows = campaign.ask(6).assign(label=1)[["item", "label"]]
    for n in (2, len(rows)):
        campaign.tell(sheet("a.csv", rows[:n]))
    assert campaign.votes()["worker"].tolist() == ["ann"] * len(rows)
    assert (spent(campaign), len(campaign.pending())) == (2 * len(rows), 0)


def test_an_unsigned_answer_is_refused_where_two_workers_were_asked(tmp_path):
    campaign = create(tmp_path, workers={"ann": Worker(), "bo": Worker()}, min_readers=2)
    rows = campaign.ask(2).assign(label=1)[["item", "label"]]
    with pytest.raises(ValueError, match="Row 0 answers a question that was put to 'ann', 'bo'"):
        campaign.tell(rows[:1])


def test_several_anonymous_answers_that_repeat_nothing_are_new(campaign):
    campaign.tell(sheet("a.csv", item=[0], label=1))
    assert campaign.tell(sheet("b.csv", item=[0, 0], label=0)).new == 2


def test_two_anonymous_answers_to_one_request_must_agree(campaign):
    row = campaign.ask(2)[:1]
    with pytest.raises(ValueError, match="contradicts another anonymous answer to request 1;"):
        campaign.tell(pd.concat([row.assign(label=1), row.assign(label=0)]))


def test_braces_in_a_refused_cell_or_a_predicate_are_quoted_as_they_are(tmp_path):
    campaign = create(tmp_path, predicates=["{a}"])
    with pytest.raises(ValueError, match=r"predicate '\{0\}'; expected one of '\{a\}'"):
        campaign.tell(pd.DataFrame({"item": [0], "predicate": "{0}", "label": 1}))


class Paperwork(RuleBasedStateMachine):
    """Each row of each file is one real answer, so the files say what the campaign must hold."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.campaign = create(self.folder.name, n_items=5, budget=20, price=0.5)
        self.files = {name: [] for name in ("sheet", "export", "ann", "bo")}
        self.versions = {name: [] for name in self.files}
        self.asked, self.open, self.refunded = {}, {}, {}

    def teardown(self):
        self.folder.cleanup()

    @property
    def spent(self):
        return sum(len(rows) for name, rows in self.files.items() if not self.refunded.get(name))

    def tell(self, name, is_correction=False):
        rows = self.files[name]
        table, version = sheet(f"{name}.csv", rows[::-1]), Counter(map(str, rows))
        is_known = version in self.versions[name][:-1]
        try:
            # A bare correction, or a return to an earlier version, has to be declared.
            update = is_correction and (name == "export" or is_known)
            receipt = self.campaign.tell(table, update=update)
        except ValueError as error:
            if name != "export" or "--update" not in str(error):
                raise
            is_first = not self.versions[name]
            receipt = self.campaign.tell(table, again=is_first, update=not is_first)
        self.versions[name].append(version)
        assert receipt.overspent == max(self.spent - 40, 0)

    @rule(n=st.integers(1, 8))
    def ask(self, n):
        batch = self.campaign.ask(n)
        assert len(batch) <= min(n, max(40 - self.spent - len(self.open), 0))
        for requests in (self.asked, self.open):
            requests.update(zip(batch["request"], batch["item"], strict=True))

    @precondition(lambda self: self.asked)
    @rule(data=st.data(), label=st.integers(0, 1))
    def answer_requests(self, data, label):
        numbers = data.draw(st.sets(st.sampled_from(sorted(self.asked)), min_size=1))
        for number in numbers - {row["request"] for row in self.files["sheet"]}:
            row = {"item": self.asked[number], "request": number, "label": label}
            self.files["sheet"].append(row)
            self.open.pop(number, None)
        self.tell("sheet")

    @rule(
        name=st.sampled_from(["export", "ann", "bo"]),
        answers=st.dictionaries(st.integers(0, 4), st.integers(0, 1), min_size=1),
    )
    def answer_items(self, name, answers):
        for item, label in answers.items():
            row = {"item": item, "worker": None if name == "export" else name, "label": label}
            if name == "export" or item not in [each["item"] for each in self.files[name]]:
                self.files[name].append(row)
                self.open.pop(min((k for k, v in self.open.items() if v == item), default=0), None)
        self.tell(name)

    @precondition(lambda self: any(self.files.values()))
    @rule(data=st.data(), corrects=st.booleans())
    def tell_again(self, data, corrects):
        name = data.draw(st.sampled_from([name for name, rows in self.files.items() if rows]))
        if corrects:
            row = self.files[name][data.draw(st.integers(0, len(self.files[name]) - 1))]
            row["label"] = 1 - row["label"]
        self.tell(name, corrects)

    @precondition(lambda self: self.open)
    @rule(step=st.integers(1, 3))
    def cancel(self, step):
        rows = self.campaign.pending()[::step]
        assert self.campaign.cancel(rows) == len([self.open.pop(k) for k in rows["request"]])

    @precondition(lambda self: self.files["ann"])
    @rule(refund=st.booleans(), undo=st.booleans())
    def retract(self, refund, undo):
        self.campaign.retract("ANN", refund=refund, undo=undo)
        self.refunded = {} if undo else {"ann": refund}

    @invariant()
    def counts_agree(self):
        votes = self.campaign.votes()[["item", "worker", "label"]].fillna({"worker": ""})
        assert Counter(map(tuple, votes.to_numpy())) == Counter(
            (row["item"], row.get("worker") or "", row["label"])
            for name, rows in self.files.items()
            for row in rows * (name not in self.refunded)
        )
        assert self.campaign.pending()["request"].tolist() == sorted(self.open)
        assert spent(self.campaign) == self.spent


TestPaperwork = Paperwork.TestCase
TestPaperwork.settings = settings(
    max_examples=8,
    stateful_step_count=14,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
)
