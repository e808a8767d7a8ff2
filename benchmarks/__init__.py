"""Timings beside the peers. Run each as ``python -m benchmarks.NAME``."""

import os

# The test servers give up Java's optimizing compiler to start sooner, which would slow the peers.
os.environ["_JAVA_OPTIONS"] = "-XX:TieredStopAtLevel=4"
