"""How a stored value becomes a table's value, as DuckDB SQL that follows Spark's rules."""

from catalift.model import types
from catalift.model.errors import CataliftError
from catalift.model.types import Array, DataType, Map, Scalar, Struct
from catalift.sql.quoting import quote
from catalift.storage import calendars
from catalift.storage.formats.settings import Layout, LoneField

_DUCK_NAMES = {
    "string": "VARCHAR",
    "char": "VARCHAR",
    "varchar": "VARCHAR",
    "binary": "BLOB",
    "timestamp": "TIMESTAMPTZ",
    "timestamp_ntz": "TIMESTAMP",
    "void": "INTEGER",
}
_TEXT = {"string", "char", "varchar"}
_SMALL_INTEGERS = {"tinyint", "smallint", "int", "uint8", "uint16", "uint32"}
_INTEGERS = {*_SMALL_INTEGERS, "bigint", "uint64"}
_MAX_DIGITS = 38
_TIMESTAMPS = {"timestamp", "timestamp_ntz", "int96", "timestamp_nanos", "timestamp_ntz_nanos"}


def duck_type(kind: DataType) -> str:
    match kind:
        case Scalar(name):
            return _DUCK_NAMES.get(name) or types.render(kind).upper()
        case Array(element):
            return f"{duck_type(element)}[]"
        case Map(key, value):
            return f"MAP({duck_type(key)}, {duck_type(value)})"
        case Struct(fields):
            return f"STRUCT({', '.join(f'{quote(field.name)} {duck_type(field.type)}' for field in fields)})"


def padded(text: str, kind: DataType) -> str:
    """Spark pads ``char(n)`` as it reads."""
    if isinstance(kind, Scalar) and kind.name == "char":
        return f"({text} || repeat(' ', {kind.size[0]} - length({text})))"
    return text


def _written_as(kind: DataType) -> str:
    """The same for types whose values are written alike. DuckDB's name does not tell how far a ``char`` is padded."""
    return types.render(kind, comments=False) if "char" in types.scalars(kind) else duck_type(kind)


class Projection:
    """A table's data columns, read from files of one layout whose columns are named ``c0``, ``c1`` and so on."""

    def __init__(self, layout: Layout, wanted: Struct, mapping: Struct | None = None) -> None:
        self._layout = layout
        self._depth = 0
        self._column = ""
        self.exact = True
        """Whether any Delta reader gets these values from such a file as it is, and the file holds no others."""
        positions = [f"c{index}" for index in range(len(layout.fields.fields))]
        self.columns = self._fields(positions, layout.fields, wanted, mapping or wanted, top=True)
        names = {field.name.lower() for field in layout.fields.fields}
        self.stored = [(f.name, _written_as(f.type)) for f in wanted.fields if f.name.lower() in names]
        """The table's columns that such a file has values for."""

    def _fields(self, values: list[str], stored: Struct, wanted: Struct, known: Struct, top: bool = False) -> list[str]:
        places: dict[str, list[int]] = {}
        for index, field in enumerate(stored.fields):
            places.setdefault(field.name.lower(), []).append(index)
        read = []
        for field, alias in zip(wanted.fields, known.fields, strict=True):
            self._column = field.name if top else self._column
            match places.pop(alias.name.lower(), []):
                case []:
                    self.exact &= top
                    read.append(f"CAST(NULL AS {duck_type(field.type)})")
                case [index]:
                    self.exact &= stored.fields[index].name == alias.name
                    read.append(self._value(values[index], stored.fields[index].type, field.type, alias.type))
                case _:
                    raise CataliftError(f"holds {field.name} twice, in different letter case")
        self.exact &= not places
        return read

    def _value(self, value: str, stored: DataType, wanted: DataType, known: DataType) -> str:
        match stored, wanted, known:
            case Scalar("void"), _, _:
                self.exact = False
                return f"CAST(NULL AS {duck_type(wanted)})"
            case Scalar() as stored, Scalar() as wanted, _:
                return padded(self._scalar(value, stored, wanted), wanted)
            case Struct(fields), Scalar("variant"), _ if "metadata" in {field.name for field in fields}:
                return f"CAST({value} AS VARIANT)"
            case Array() as stored, Array() as wanted, Array() as known:
                item = self._variable()
                read = self._value(item, stored.element, wanted.element, known.element)
                return value if read == item else f"list_transform({value}, lambda {item}: {read})"
            case Map() as stored, Map() as wanted, Map() as known:
                item = self._variable()
                key = self._value(f"{item}.key", stored.key, wanted.key, known.key)
                read = self._value(f"{item}.value", stored.value, wanted.value, known.value)
                if (key, read) == (f"{item}.key", f"{item}.value"):
                    return value
                entries = f"list_transform(map_entries({value}), lambda {item}: {{'key': {key}, 'value': {read}}})"
                return f"map_from_entries({entries})"
            case LoneField(fields), Struct(), Struct():
                self.exact = False
                return self._value(f"struct_pack({quote(fields[0].name)} := {value})", Struct(fields), wanted, known)
            case Struct() as stored, Struct() as wanted, Struct() as known:
                parts = [f"struct_extract_at({value}, {index + 1})" for index in range(len(stored.fields))]
                values = self._fields(parts, stored, wanted, known)
                if values == parts and [f.name for f in stored.fields] == [f.name for f in wanted.fields]:
                    return value
                packed = ", ".join(f"{quote(f.name)} := {v}" for f, v in zip(wanted.fields, values, strict=True))
                return f"CASE WHEN {value} IS NOT NULL THEN struct_pack({packed}) END"
        raise self._mismatch(stored, wanted)

    def _scalar(self, value: str, stored: Scalar, wanted: Scalar) -> str:
        have, want = stored.name, "string" if wanted.name in _TEXT else wanted.name
        same = (have, want) in (("string", "string"), ("int96", "timestamp")) or stored == wanted
        self.exact &= same
        # DuckDB would round it to a double.
        if have == "decimal" and stored.size[0] > _MAX_DIGITS:
            raise CataliftError(f"holds {self._column} as {types.render(stored)}, and Spark has {_MAX_DIGITS} digits")
        if have in _TIMESTAMPS and want in _TIMESTAMPS:
            return self._timestamp(value, have, want)
        if have == "date" and self._layout.julian_dates:
            value = calendars.julian_date(value)
        if same:
            return value
        if (have, want) in (("binary", "string"), ("string", "binary")):
            return f"{'decode' if have == 'binary' else 'encode'}({value})"
        # Each of these casts keeps the value or fails loudly.
        if (
            (have in _INTEGERS and (want in _INTEGERS or want == "decimal"))
            or (have in {*_SMALL_INTEGERS, "float", "float16"} and want == "double")
            or (have == want == "decimal" and wanted.size[1] >= stored.size[1])
            or (have, want) in (("date", "timestamp_ntz"), ("float16", "float"))
            or (have.startswith(("time32", "time64", "extension")) and want == "string")
        ):
            return f"CAST({value} AS {duck_type(wanted)})"
        raise self._mismatch(stored, wanted)

    def _timestamp(self, value: str, have: str, want: str) -> str:
        microseconds = f"epoch_us({value})"
        if have.endswith("_nanos"):
            refusal = "error('a timestamp has nanoseconds, which Spark cannot hold')"
            nanoseconds = f"epoch_ns({value})"
            microseconds = f"CASE WHEN {nanoseconds} % 1000 <> 0 THEN {refusal} ELSE {nanoseconds} // 1000 END"
        if have != want:
            value = f"make_timestamp{'tz' if want == 'timestamp' else ''}({microseconds})"
        julian = self._layout.julian_int96 if have == "int96" else self._layout.julian_dates
        return calendars.julian_timestamp(value, self._layout.zone) if julian and want == "timestamp" else value

    def _variable(self) -> str:
        self._depth += 1
        return f"e{self._depth}"

    def _mismatch(self, stored: DataType, wanted: DataType) -> CataliftError:
        return CataliftError(
            f"holds {self._column} as {types.render(stored)}, which cannot be read as {types.render(wanted)}"
        )
