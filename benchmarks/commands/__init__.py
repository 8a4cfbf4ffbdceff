"""Every command, through every interface, on stories of each size. `python -m benchmarks` runs it."""
