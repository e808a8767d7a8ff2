"""The files of a volume in a target."""

from catalift.model.objects import Volume
from catalift.model.volume_files import Tree
from catalift.sources.unity import files_of
from catalift.targets import Target
from catalift.targets.databricks import Databricks


def files_in(target: Target, volume: Volume) -> Tree:
    return files_of(volume, target.workspace if isinstance(target, Databricks) else None)
