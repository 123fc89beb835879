"""Time a whole screening of sparse items with 3 predicates at 1 vote per item.

python benchmarks/screening_scale.py 100000 1000000
"""

import resource
import sys
import time

from sklearn.metrics import fbeta_score

from skcrowd import ActiveHybridClassifier
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening

for n_items in sorted(map(int, sys.argv[1:])):  # ascending, since peak memory never falls
    X, truth = make_screening(
        n_items, n_predicates=3, n_features=50_000, sparse=True, random_state=0
    )
    model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.9), budget_per_item=1, random_state=0)
    wall, processor = time.perf_counter(), time.process_time()
    included = model.fit(X, truth).transduction_
    print(
        f"{n_items} items, {X.nnz / n_items:.0f} words each: {time.perf_counter() - wall:.1f} s "
        f"({time.process_time() - processor:.1f} s of processor), "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB, "
        f"F3 {fbeta_score(truth.all(axis=1), included, beta=3):.3f}",
        flush=True,
    )
