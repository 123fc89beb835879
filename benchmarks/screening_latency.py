"""Time one `tell` and `ask(1)` on 10,000 abstracts, averaged over the first 300 votes.

python benchmarks/screening_latency.py FILE   # a CSV with columns text and C14
"""

import sys
import time

import pandas as pd

from skcrowd import ActiveHybridClassifier
from skcrowd._vectors import tfidf

table = pd.read_csv(sys.argv[1]).sample(10_000, random_state=0)
truth = table["C14"].to_numpy()
model = ActiveHybridClassifier(random_state=0).fit(tfidf(table["text"]))
started = time.process_time()
for _ in range(300):
    asked = model.ask(1)
    model.tell(asked.assign(label=truth[asked["item"]]))
print(f"{(time.process_time() - started) / 300:.3f} processor seconds per vote")
