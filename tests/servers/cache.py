"""The download cache, which lies outside the checkout and is shared by simultaneous test runs."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "catalift-tests"


def cached(name: str, recipe: str, fill: Callable[[Path], None]) -> Path:
    """Return the folder that `fill` makes, calling it unless it has run to its end for this recipe before."""
    folder = ROOT / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    # Conda packages embed their folder's path, so it cannot be filled under one name and then renamed.
    complete = folder / ".complete"
    if complete.exists():
        return folder
    ROOT.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.write_text(recipe)
    return folder
