"""Held-out loss of dsagent and its peers on a suite of tables. See docs/benchmarks.md."""
