"""Count how often the audit's 95% bound on recall holds, with voters who err together.

python benchmarks/audit.py
"""

import pandas as pd

from skcrowd import ActiveHybridClassifier
from skcrowd.audit import audit_size, draw_audit, recall_bound
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening


def audits(seed, n_audits=10):
    """Screen one pool, and yield a row for each audit of it."""
    X, truth = make_screening(2000, random_state=seed)
    relevant = truth.all(axis=1)
    crowd = SimulatedCrowd(0.95, hard_share=0.1, hard_accuracy=0.15)
    model = ActiveHybridClassifier(crowd=crowd, max_rounds=8, random_state=seed).fit(X, truth)
    included = model.transduction_ == 1
    recall, expected = included[relevant].mean(), model.expected_quality().loc["recall", "estimate"]
    size = audit_size(included, 0.9)
    for draw in range(n_audits):
        rows = draw_audit(included, size, random_state=seed * n_audits + draw)
        bound = recall_bound(included, rows, relevant[rows]).lower
        yield {"recall": recall, "expected": expected, "bound": bound, "items read": len(rows)}


if __name__ == "__main__":
    table = pd.DataFrame(row for seed in range(100) for row in audits(seed))
    print(f"The bound held in {(table['bound'] <= table['recall']).sum()} of {len(table)} audits.")
    print(table.mean().round(3).to_string())
