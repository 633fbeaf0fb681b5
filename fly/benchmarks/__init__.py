"""The parts of `eval.benchmark`. Each takes a `Bench` and yields `Measure`s."""
