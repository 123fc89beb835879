"""All that is reported of a campaign, from one fit of its models."""

from functools import cached_property

import pandas as pd

from skcrowd.audit import AuditSize, audit_size
from skcrowd.campaign.answers._tables import worksheet
from skcrowd.campaign.reports._course import Course
from skcrowd.campaign.reports._prisma import Flow
from skcrowd.campaign.reports._rendering import TEMPLATES, line_chart
from skcrowd.campaign.reports._results import for_every_record, with_citations
from skcrowd.campaign.reports._status import AGREEMENT, CAVEAT, CONFIDENCE, Status, cost_lines
from skcrowd.campaign.storage._database import read_texts, transaction
from skcrowd.campaign.storage._state import Pool
from skcrowd.metrics import cohen_kappa

N_CLOSE_CALLS, N_PAIRS = 15, 15


class Assessment(Course):
    """A campaign's results, status, flow and report, which `Campaign` describes."""

    @cached_property
    def pool(self) -> Pool:
        """The pool that was assessed, with its texts. Those never change."""
        texts = Pool.load(self.path, whole=True).records[["text", "fields"]]
        return Pool(self.state.pool.records.join(texts))

    @property
    def results(self) -> pd.DataFrame:
        """The decisions in words, with a row for each duplicate too."""
        return for_every_record(self.by_item, self.pool)

    def included_records(self) -> pd.DataFrame:
        """Return the decisions on the included items, with the columns that they came with."""
        results = self.by_item[self.included].drop(columns=["included", "failed"])
        return with_citations(results, self.pool)

    @cached_property
    def status(self) -> Status:
        return Status(self)

    @cached_property
    def flow(self) -> Flow:
        return Flow(self, self.status)

    @property
    def expected_precision(self) -> float:
        """The share of the included items that the model expects to be relevant."""
        return self.decisions.loc[self.included, "probability"].sum() / max(self.included.sum(), 1)

    def audit_size(self, target_recall: float, n_misses: int, confidence: float) -> AuditSize:
        included, precision = self.included, self.expected_precision
        return audit_size(
            included, target_recall, precision=precision, n_misses=n_misses, confidence=confidence
        )

    def conflict_sheet(self) -> pd.DataFrame:
        """Lay the conflicts out to be answered."""
        with transaction(self.path) as db:
            return worksheet(db, self.state, self.conflicts)

    def html(self, template: str = "report.html") -> str:
        """Return the report, or with "summary.html" only its sections."""
        return TEMPLATES.get_template(template).render(
            name=self.path.name,
            state=self.state,
            settings=self.state.settings,
            status=self.status,
            flow=None if self.state.settings.classes else self.flow,
            costs=cost_lines(self.status),
            calls=self._close_calls().to_dict("records"),
            pairs=self._pairs(),
            progress=self._progress(),
            notes={"agreement": AGREEMENT, "caveat": CAVEAT, "confidence": CONFIDENCE},
        )

    def _close_calls(self) -> pd.DataFrame:
        """Select the exclusions that are likeliest to be relevant, or the least likely labels."""
        if self.state.settings.classes:
            calls = self.by_item.nsmallest(N_CLOSE_CALLS, "probability")
        else:
            calls = self.by_item[~self.included].nlargest(N_CLOSE_CALLS, "probability")
        with transaction(self.path) as db:
            return calls.assign(text=read_texts(db, self.state.pool.standing[calls.index]))

    def _pairs(self) -> pd.DataFrame:
        """Return the agreement of the workers that share the most items, by `predicate`."""
        votes = self.snapshot.votes
        tables = [
            cohen_kappa(votes.select(name)).assign(predicate=name) for name in votes.predicates
        ]
        return pd.concat(tables).sort_values("n_items", ascending=False, kind="stable")[:N_PAIRS]

    def _progress(self) -> str:
        """Draw the model's estimates at each batch, against the votes so far."""
        state, batches = self.state, self.snapshot.batches.query("total_votes > 0")
        votes = [*batches["total_votes"], len(state.charges)]
        now = self.status.expected_quality["estimate"]
        measures = ["accuracy"] if state.settings.classes else ["recall", "precision"]
        shares = {name: [*batches[f"expected_{name}"], now[name]] for name in measures}
        is_new = ~state.entries.loc[state.charges.index, "item"].duplicated().to_numpy()
        shares["share voted on"] = [min(is_new[:n].sum() / len(state.ids), 1) for n in votes]
        lines = {name: zip(votes, values, strict=True) for name, values in shares.items()}
        return line_chart(lines, "Votes", right=max(votes), top=1)
