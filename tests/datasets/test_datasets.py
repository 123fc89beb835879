from dataclasses import replace
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from skcrowd.datasets import (
    REVIEWS,
    SOURCES,
    fetch_review,
    fetch_screening,
    load_digits_screening,
    make_screening,
)

FILES = {
    "amazon": "text,is_negative,is_book\nDull plot,1,1\nWarm socks,0,0\n",
    "amazon_votes": (
        "is_book_in,is_book_out,is_negative_in,is_negative_out,is_book,is_negative,text\n"
        "4,1,3,2,1,1,Dull plot\n0,5,0,0,0,0,Warm socks\n"
    ),
    "slr": "tokens,oa_predicate,study_predicate\nDull plot,1,1\nWarm socks,0,0\n",
}
REVIEW = (
    "record_id,title,abstract,label_included,label_abstract_screening\n"
    '7,Naïve mice,"They swam, then slept.",1,1\n8,A title alone,,0,1\n9,,An abstract alone,0,0\n'
)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("signal", "auc"), [(0, 0.5), (1, 0.76), (2, 0.92)])
def test_signal_sets_the_attainable_auc(sparse, signal, auc):
    X, truth = make_screening(4000, signal=[signal, 3], sparse=sparse, random_state=0)
    assert sp.issparse(X) == sparse
    scores = cross_val_score(LogisticRegression(), X, truth[:, 0], scoring="roc_auc", cv=3)
    assert scores.mean() == pytest.approx(auc, abs=0.04)


def test_selectivity():
    _, truth = make_screening(5000, n_predicates=3, selectivity=[0, 0.2, 1], random_state=0)
    assert_allclose(truth.mean(axis=0), [0, 0.2, 1], atol=0.02)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_seed_fixes_the_pool(sparse):
    first, again, other = (make_screening(50, sparse=sparse, random_state=s)[0] for s in (0, 0, 1))
    assert abs(first - again).sum() == 0 < abs(first - other).sum()


def test_sparse_memory_does_not_grow_with_features():
    X, _ = make_screening(10_000, n_features=10**7, sparse=True, random_state=0)
    assert X.data.nbytes + X.indices.nbytes < 250 * 10_000


@pytest.mark.parametrize(
    "params", [{"n_items": 0}, {"n_features": 2}, {"selectivity": 1.5}, {"signal": np.nan}]
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        make_screening(**params)


def test_digits():
    target = load_digits_screening().target[:10]  # the digits 0 to 9, in order
    assert_array_equal(np.flatnonzero(target["even"]), [0, 2, 4, 6, 8])
    assert_array_equal(np.flatnonzero(target["above_six"]), [7, 8, 9])


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Point every source at a made-up file on a loopback server, and return their folder."""
    folder = tmp_path / "served"
    folder.mkdir()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        for name, source in (SOURCES | REVIEWS).items():
            content = FILES.get(name, REVIEW).encode()
            (folder / name).write_bytes(content)
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            local = replace(source, url=url, sha256=sha256(content).hexdigest())
            monkeypatch.setitem(SOURCES if name in SOURCES else REVIEWS, name, local)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder
        server.shutdown()


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_downloaded_once(served, tmp_path, name):
    for _ in range(2):
        pool = fetch_screening(name, data_home=tmp_path / "new" / "home")
        assert pool.data == ["Dull plot", "Warm socks"]
        assert pool.target.to_numpy().tolist() == [[1, 1], [0, 0]]
        (served / name).unlink(missing_ok=True)


@pytest.mark.parametrize("name", REVIEWS)
def test_a_review_has_titles_abstracts_and_final_decisions(served, tmp_path, name):
    texts = ["Naïve mice\nThey swam, then slept.", "A title alone", "An abstract alone"]
    for _ in range(2):
        review = fetch_review(name, data_home=tmp_path)
        assert review.data == texts
        assert review.target.to_dict("list") == {"label_included": [1, 0, 0]}
        (served / name).unlink(missing_ok=True)


def test_recorded_votes_come_with_gold(served, tmp_path):
    votes = fetch_screening("amazon_votes", data_home=tmp_path).votes
    assert votes.predicates.tolist() == ["is_negative", "is_book"]
    assert votes.counts().tolist() == [[[2, 3], [1, 4]], [[0, 0], [5, 0]]]
    assert votes.gold_codes.tolist() == [[1, 1], [0, 0]]


def test_a_wrong_download_is_refused_and_leaves_no_file(served, tmp_path):
    (served / "amazon").write_text(FILES["amazon"][:-5])
    with pytest.raises(OSError, match="checksum"):
        fetch_screening("amazon", data_home=tmp_path)
    assert list((tmp_path / "skcrowd").iterdir()) == []


def test_a_damaged_cache_is_replaced(served, tmp_path):
    fetch_screening("slr", data_home=tmp_path)
    (tmp_path / "skcrowd" / "slr.csv").write_text("damaged")
    with pytest.warns(UserWarning, match="SHA256"):
        assert len(fetch_screening("slr", data_home=tmp_path).data) == 2


def test_unknown_pool(served, tmp_path):
    with pytest.raises(ValueError, match="expected one of 'amazon', 'amazon_votes', 'slr'"):
        fetch_screening("imdb", data_home=tmp_path)
    with pytest.raises(ValueError, match="expected one of 'bannach_brown', 'nagtegaal'"):
        fetch_review("amazon", data_home=tmp_path)
