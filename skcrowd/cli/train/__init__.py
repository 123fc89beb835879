"""Learn from a stream of text lines in constant memory: the workings of ``skcrowd train``.

The command, its line format and its model file are the interface. From Python, use
:meth:`skcrowd.CrowdLogisticRegression.partial_fit`.
"""

from skcrowd.cli.train._reader import read_blocks
