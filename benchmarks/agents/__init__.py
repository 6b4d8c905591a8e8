"""Built-in plans, a model with our tools, and a model with Python. See docs/benchmarks.md."""
