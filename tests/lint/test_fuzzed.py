"""Inputs that have stopped the fuzzer, which also keep its targets working."""

import pytest

from catalift.lint.flow import replay
from tests.fuzz import lint

FOUND = [b"\1SELECT hive_metastore.sales.orders.id FROM sales.orders;"]


@pytest.mark.parametrize("target", [lint.scanner, lint.notebook, lint.shared])
@pytest.mark.parametrize("data", FOUND)
def test_it_passes_the_targets_own_checks(target, data, monkeypatch):
    # One target sets it.
    monkeypatch.setattr(replay, "MAX_RECORDINGS", replay.MAX_RECORDINGS)
    target(data)
