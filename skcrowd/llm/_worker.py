"""`LanguageModel`: a worker that answers for itself."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import MODELS, preview
from skcrowd.llm._job import Estimate, Job
from skcrowd.llm._replies import Replies
from skcrowd.llm._settings import ModelSettings
from skcrowd.votes import READING, UNNAMED, Votes, answer_codes, distinct


class LanguageModel(ModelSettings):
    """A worker behind an endpoint that speaks OpenAI's chat protocol.

    Let it :meth:`vote` on texts, or list it among the ``workers`` of an active classifier or a
    campaign. Each reply is stored as it comes, and is never bought again.

    Parameters
    ----------
    model : str
        The name that the server knows it by.
    endpoint : str
        Such as ``"https://api.openai.com/v1"`` or ``"http://localhost:11434/v1"``. Texts go there
        and nowhere else.
    question : str, or dict of str by predicate, optional
        Its answer is yes or no, unless there are `classes`.
    criteria : str, optional
        Further instructions. On their own, they are what a text must meet to get a yes.
    classes : list, or dict of str by label, optional
        The labels to choose from, and what each means.
    token_prices : (float, float), optional
        The prices of a million tokens of input and of output, in the unit of your budgets. They
        may be left out, and are then 0, only for a server on this machine.
    key_variable : str, optional
        The environment variable that holds the key. By default ``OPENAI_API_KEY`` for OpenAI's
        own endpoint, and for any other ``SKCROWD_API_KEY``, if it is set.
    name : str, optional
        The worker's name on its votes. By default `model`, or its key in ``workers``.
    max_tokens : int, default=1000
        The longest reply. A model that thinks before it answers may need several thousand.
    concurrency : int, default=20
        The most requests in flight. There are fewer while the server says that it is busy.
    requests_per_minute : float, optional
        The most requests to send in a minute. By default as many as the server takes.
    replies : path-like, default="~/.skcrowd/replies.db"
        The file that keeps the replies. A campaign keeps them in its own.
    accuracy : float, optional
        How often it is right, in a run. By default that is learned.
    capacity : int, optional
        The most requests that a run or a campaign gives it.
    reads : bool, default=False
        In a screening with several predicates, its one `question` is the whole rule.

    Attributes
    ----------
    price : float
        The cost of a usual request, by which a run compares workers. It is charged for the tokens.

    See Also
    --------
    skcrowd.workers.Worker : A person, a crowd or a model whose answers you supply.
    skcrowd.metrics.class_shares : Correct the counts of its labels with a few gold labels.

    Examples
    --------
    >>> from skcrowd.llm import LanguageModel
    >>> llm = LanguageModel(
    ...     "gpt-4o-mini",
    ...     "https://api.openai.com/v1",
    ...     "Is this a randomised trial?",
    ...     token_prices=(0.15, 0.60),
    ... )
    >>> estimate = llm.estimate([f"Abstract {number}" for number in range(1000)])  # sends nothing
    >>> estimate.n_requests, round(estimate.cost, 2)
    (1000, 0.07)
    """

    def estimate(self, texts: Any) -> Estimate:
        """Say what the answers on some texts would cost. Nothing is sent.

        Parameters
        ----------
        texts : list, Series or dict of str
            Equal texts count once, and blank ones not at all.

        Returns
        -------
        namedtuple
            The `n_requests` to send, beside `n_stored` that have a reply. Then a guess at their
            `input_tokens`, `output_tokens` and `cost`, which is better once some of these texts
            have replies, and what they cost `at_most`.
        """
        return job_for(self, check_texts(texts)).estimate()

    def answer(
        self, texts: Any, *, budget: float | None = None, verbose: bool = True
    ) -> pd.DataFrame:
        """Ask about every text that has no stored reply, and list all the replies.

        Parameters
        ----------
        texts : list, Series or dict of str
            The items are the index of a Series, the keys of a dict, or else row numbers.
        budget : float, optional
            The most that the replies on these texts may cost, with those that are stored.
        verbose : bool, default=True
            Show a progress bar.

        Returns
        -------
        DataFrame
            A long table. The `label` is one of `classes`, or else 1 for yes and 0 for no, with a
            `score` that is the probability of yes. `confidence` is that of the label, and
            `confidence_from` is "logprobs" or "stated". The `explanation` is the model's reason.
            Any `outcome` but "answered" has no label, and is counted in a warning. Last come
            `input_tokens`, `output_tokens` and their `cost`.
        """
        return job_for(self, check_texts(texts)).complete(budget, verbose)

    def vote(
        self, texts: Any, *, gold: Any = None, budget: float | None = None, verbose: bool = True
    ) -> Votes:
        """Return the same answers as votes, with a row per text, that are known to be a model's.

        Parameters
        ----------
        texts : list, Series or dict of str
            The items are the index of a Series, the keys of a dict, or else row numbers.
        gold : mapping, Series, DataFrame or array-like, optional
            The labels that you trust, by item. With several questions, a column for each.
        budget : float, optional
            The most that the replies on these texts may cost, with those that are stored.
        verbose : bool, default=True
            Show a progress bar.

        Returns
        -------
        Votes
        """
        texts, classes = check_texts(texts), list(self.labels.values())
        terms = {
            "items": texts.index,
            "predicates": list(self.question) if isinstance(self.question, Mapping) else None,
            "classes": sorted(classes) if self.classes is None else classes,
            "gold": gold,
        }
        Votes.from_long(pd.DataFrame(columns=["item", "label"]), **terms)  # fail before paying
        table = self.answer(texts, budget=budget, verbose=verbose)
        return Votes.from_long(
            table,
            groups={self.name or self.model: MODELS},
            score="score" if "score" in table else None,
            **terms,
        )


def check_texts(texts: Any) -> pd.Series:
    """Return the texts by item, with a blank for one that is missing."""
    if isinstance(texts, str) or getattr(texts, "ndim", 1) != 1:
        raise TypeError(
            f"Expected a list or a column with a text per item; got {type(texts).__name__}."
        )
    texts = pd.Series(texts, dtype=object)
    distinct(texts.index, "item")
    texts = texts.where(texts.notna(), "")
    if wrong := [text for text in texts if not isinstance(text, str)]:
        raise TypeError(f"A language model reads texts; got {preview(wrong, 3)}.")
    return texts


def job_for(
    llm: LanguageModel,
    texts: pd.Series,
    pairs: pd.DataFrame | None = None,
    name: str | None = None,
) -> Job:
    """Return the job of answering on some pairs, or else every question on every text."""
    if pairs is None:
        predicates = [READING if llm.reads else UNNAMED] if None in llm.prompts else [*llm.prompts]
        pairs = pd.merge(
            pd.DataFrame({"item": texts.index}), pd.DataFrame({"predicate": predicates}), "cross"
        )
    table = pairs.assign(text=texts.loc[pairs["item"]].to_numpy())
    replies = Replies(Path(llm.replies).expanduser().absolute())
    return Job(llm, name or llm.name or llm.model, table, replies)


def posed(llm: LanguageModel, predicates: list[Any], classes: list[Any]) -> LanguageModel:
    """Insist that a model answers a run's questions, and give it the run's classes if it has none.

    A screening has predicates and no classes. Classes that say no and yes need none either.
    """
    if classes and llm.classes is None and sorted(_answer_codes(classes)) != [0, 1]:
        return replace(llm, classes=classes)
    if llm.classes is not None and set(llm.labels.values()) != set(classes):
        raise ValueError(
            f"The language model has the classes {preview(llm.classes, 20)}; "
            f"expected {preview(classes, 20) or 'none, since a screening asks yes or no'}."
        )
    if isinstance(llm.question, Mapping):
        if set(llm.question) != set(predicates):
            raise ValueError(
                f"The language model has questions on {preview(llm.question, 20)}; "
                f"expected {preview(predicates, 20)}."
            )
    elif len(predicates) > 1 and not llm.reads:
        raise ValueError(
            f"Give the language model a question for each of {preview(predicates, 20)}, "
            "or reads=True if its one question is the whole rule."
        )
    return llm


def in_classes(answers: pd.DataFrame, classes: list[Any]) -> pd.DataFrame:
    """Spell a model's noes and yeses as a run's classes, if it has any, do."""
    if not classes or "score" not in answers:
        return answers
    spelling = dict(zip(_answer_codes(classes), classes, strict=True))
    labels = pd.Series([spelling.get(code) for code in answers["label"]], answers.index, object)
    answers = answers.assign(label=labels)
    # A run takes a score for the probability of its second class.
    return answers if list(spelling) == [0, 1] else answers.drop(columns="score")


def _answer_codes(classes: list[Any]) -> list[int]:
    return answer_codes(np.array(classes, dtype=object)).tolist()
