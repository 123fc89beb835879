"""A real screening problem that needs no download."""

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.utils import Bunch


def load_digits_screening() -> Bunch:
    """Load scikit-learn's handwritten digits as a search for those that are even and above six.

    Returns
    -------
    Bunch
        `data`, 1,797 images of 64 pixels between 0 and 1, and `target`, a 0/1 DataFrame with the
        predicates ``even`` and ``above_six``.

    Examples
    --------
    >>> from skcrowd.datasets import load_digits_screening
    >>> pool = load_digits_screening()
    >>> pool.data.shape, int(pool.target.all(axis=1).sum())
    ((1797, 64), 174)
    """
    pixels, digit = load_digits(return_X_y=True)
    target = pd.DataFrame({"even": digit % 2 == 0, "above_six": digit > 6}, dtype=int)
    return Bunch(data=pixels / pixels.max(), target=target)
