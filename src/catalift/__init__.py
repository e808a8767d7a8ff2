"""Moves a Hive metastore to Unity Catalog, and proves that nothing was lost."""

from catalift.migration import Migration
from catalift.model.errors import CataliftError
from catalift.model.inventory import Assessment
from catalift.model.plans import Plan
from catalift.model.results import Result, Rows
from catalift.model.status import ObjectStatus, Status

__all__ = ["Assessment", "CataliftError", "Migration", "ObjectStatus", "Plan", "Result", "Rows", "Status"]
