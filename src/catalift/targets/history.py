"""What a Delta table's history on Databricks says of who wrote it last."""

import msgspec

from catalift.engines.sessions import Session
from catalift.model.errors import CataliftError
from catalift.model.names import FullName
from catalift.sql.quoting import spark_name

_COPIES = ("CLONE", "CREATE TABLE AS SELECT", "CREATE OR REPLACE TABLE AS SELECT", "REPLACE TABLE AS SELECT")
# Predictive optimization runs these by itself, and they change no row.
_UPKEEP = ("OPTIMIZE", "VACUUM START", "VACUUM END", "COMPUTE STATS", "ANALYZE", "REORG")
_LOOKED_AT = 1000


def cloned_version(session: Session, name: FullName) -> int | None:
    """The source's version that a copy was last cloned from, if it says. Any write since the copy is an error."""
    history = session.run(f"DESCRIBE HISTORY {spark_name(*name)} LIMIT {_LOOKED_AT}").as_dicts()
    for commit in sorted(history, key=lambda commit: -int(commit["version"])):
        operation, parameters = commit["operation"], msgspec.json.decode(commit.get("operationParameters") or "{}")
        if operation in _COPIES:
            return int(parameters["sourceVersion"]) if "sourceVersion" in parameters else None
        sets_comment = operation == "SET TBLPROPERTIES" and parameters.get("properties", "").startswith('{"comment":')
        if operation not in _UPKEEP and not sets_comment:
            raise CataliftError(
                f"someone else has written to {name} ({operation}, version {commit['version']})",
                "To keep their work, exclude the table; otherwise drop it",
            )
    raise CataliftError(f"the history of {name} no longer shows its copy", "Drop it, or exclude the table")
