"""The columns of a folder of Parquet files, from their footers."""

from catalift.model import types
from catalift.model.errors import CataliftError
from catalift.model.types import DataType, Scalar
from catalift.sources.folders.merging import VOID, merge
from catalift.sources.folders.samples import Sample
from catalift.storage.footers import Footer, natural_type

_WIDENINGS = (("tinyint", "smallint", "int", "bigint"), ("float", "double"))


def parquet_row(sample: Sample) -> tuple[DataType, dict[str, str]]:
    row: DataType = VOID
    for file in sample.files:
        row = merge(row, natural_type(Footer(file.location).layout().fields), _wider)
    return row, {}


def _wider(name: str, one: DataType, other: DataType) -> DataType:
    if isinstance(one, Scalar) and isinstance(other, Scalar):
        for chain in _WIDENINGS:
            if one.name in chain and other.name in chain:
                return Scalar(max(one.name, other.name, key=chain.index))
        if one.name == other.name == "decimal" and one.size[1] == other.size[1]:
            return Scalar("decimal", max(one.size, other.size))
    raise CataliftError(
        f"its files hold {name} both as {types.render(one)} and as {types.render(other)}",
        "Rewrite them with one schema, or give each table its own folder",
    )
