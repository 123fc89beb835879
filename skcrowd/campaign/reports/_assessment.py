"""All that is reported of a campaign, from one fit of its models."""

from functools import cached_property

import pandas as pd

from skcrowd.audit import AuditSize, audit_size
from skcrowd.campaign.answers._tables import worksheet
from skcrowd.campaign.reports._course import Course
from skcrowd.campaign.reports._prisma import Flow
from skcrowd.campaign.reports._rendering import TEMPLATES, line_chart
from skcrowd.campaign.reports._status import AGREEMENT, CAVEAT, CONFIDENCE, Status, cost_lines
from skcrowd.campaign.storage._database import read_texts, transaction
from skcrowd.campaign.storage._state import Pool, as_given
from skcrowd.io import citation_fields
from skcrowd.metrics import cohen_kappa

N_CLOSE_CALLS, N_PAIRS = 15, 15
# What a reference manager's user knows a record by.
CITED_BY = ["title", "year", "doi", "pmid"]
BLOCK = 1000


class Assessment(Course):
    """A campaign's results, status, flow and report, which `Campaign` describes."""

    @cached_property
    def pool(self) -> Pool:
        """The pool that was assessed, with its texts. Those never change."""
        texts = Pool.load(self.path, whole=True).records[["text", "fields"]]
        return Pool(self.state.pool.records.join(texts))

    @property
    def results(self) -> pd.DataFrame:
        """List all records. A duplicate has the decision on its item, and no votes of its own."""
        records = self.pool.listed.reset_index(drop=True)
        results = self.by_item.iloc[records["item"]].reset_index(drop=True)
        if records["is_duplicate"].any():
            results = results.assign(
                duplicate_of=results["item"].astype(object).where(records["is_duplicate"], None),
                item=records["id"].infer_objects(),
                n_votes=results["n_votes"].mask(records["is_duplicate"], 0),
            )
        # Parsing copies every abstract, so only a block of records is parsed at a time.
        blocks = (records[start : start + BLOCK] for start in range(0, len(records), BLOCK))
        cited = pd.concat(citation_fields(as_given(block))[CITED_BY] for block in blocks)
        return results.join(_filled(_with_twins_ids(records, cited.reset_index(drop=True))))

    def included_records(self) -> pd.DataFrame:
        """List the included items, with the columns that they came with and their twins' ids."""
        results = self.by_item[self.included].drop(columns=["included", "failed"])
        records = self.pool.listed[self.pool.listed["item"].isin(results.index)]
        records = records.sort_values(["item", "is_duplicate"], kind="stable").reset_index(
            drop=True
        )
        if records.empty:
            return results.assign(text="")
        given, is_first = as_given(records), ~records["is_duplicate"]
        cited = _with_twins_ids(records, citation_fields(given))
        for name in ("doi", "pmid"):
            own = given[name].fillna("") if name in given else pd.Series("", given.index)
            given[name] = own.where(own != "", cited[name])
        given["other_ids"] = _other_ids(records, given).reindex(records["item"]).to_numpy()
        given = _filled(given[is_first].drop(columns="item"))
        given = given.rename(columns={name: f"{name}.1" for name in results})
        return results.reset_index(drop=True).join(given.reset_index(drop=True))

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


def _with_twins_ids(records: pd.DataFrame, cited: pd.DataFrame) -> pd.DataFrame:
    """Give each citation that lacks a DOI or a PubMed id that of its duplicate."""
    ids = cited[["doi", "pmid"]].astype(object).mask(lambda cells: cells == "")
    shared = ids.where(ids.notna(), ids.groupby(records["item"]).transform("first"))
    return cited.assign(**shared.where(shared.notna(), ""))


def _other_ids(records: pd.DataFrame, given: pd.DataFrame) -> pd.Series:
    """List, by item, what each of its duplicates is known by."""
    names = {"item": "record", "accession": "accession", "doi": "DOI", "pmid": "PMID"}
    twins = given.filter(names)[records["is_duplicate"]].fillna("").to_dict("index")
    lines = {
        row: f"{records['source'][row] or 'duplicate'}: "
        + ", ".join(f"{names[name]} {value}" for name, value in ids.items() if value != "")
        for row, ids in twins.items()
    }
    return pd.Series(lines, dtype=object).groupby(records["item"]).agg("; ".join)


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, table.fillna("").ne("").any()]
