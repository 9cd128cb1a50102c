"""Which methods help: `python -m benchmarks.ablation --help`."""
