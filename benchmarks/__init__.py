"""The measurements behind the manual's figures. See docs/benchmarks.md."""
