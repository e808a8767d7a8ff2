"""Catalogs and schemas: making one, and taking it back."""

from catalift.apply.workshop import Workshop
from catalift.model.status import Proof
from catalift.model.steps import (
    CreateCatalog,
    CreateSchema,
    DropCatalog,
    DropSchema,
)
from catalift.targets import Target


class CatalogCreation:
    def __init__(self, step: CreateCatalog, shop: Workshop) -> None:
        self._name, self._target = step.id, shop.target

    def look(self) -> Proof | None:
        return Proof("exists") if self._name in self._target.catalogs() else None

    def do(self) -> None:
        self._target.create_catalog(self._name)


class SchemaCreation:
    def __init__(self, step: CreateSchema, shop: Workshop) -> None:
        self._step, self._target, self._new = step, shop.target, shop.new_schemas

    def look(self) -> Proof | None:
        return Proof("exists") if self._target.has_schema(self._step.catalog, self._step.schema) else None

    def do(self) -> None:
        self._target.create_schema(self._step.catalog, self._step.schema, self._step.comment, self._step.properties)
        self._new.add((self._step.catalog, self._step.schema))


class ContainerRemoval:
    """A schema or catalog that has come to hold something else stays."""

    def __init__(self, step: DropSchema | DropCatalog, target: Target) -> None:
        self._step, self._target = step, target
        self._kept = False

    def look(self) -> Proof | None:
        step = self._step
        if self._kept:
            return Proof("is kept, since it is not empty")
        if isinstance(step, DropSchema):
            exists = self._target.has_schema(step.catalog, step.schema)
        else:
            exists = step.id in self._target.catalogs()
        return None if exists else Proof("is removed")

    def do(self) -> None:
        self._kept = not self._target.delete_if_empty(*self._step.id.split("."))
