import joblib
import pytest

from skcrowd.metrics import _question


@pytest.fixture(autouse=True, scope="module")
def one_fit_for_the_same_votes():
    """Coverage is measured on many gold samples of one pool, which all get the same guesses."""
    guess, known = _question._guesses, {}

    def remembered(votes, prior):
        key = joblib.hash((votes, prior))
        if key not in known:
            known[key] = guess(votes, prior)
        return known[key].copy()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_question, "_guesses", remembered)
        yield
