"""The consensus models that a store keeps, by version."""

from orthospark.core import files
from orthospark.core.errors import InputError
from orthospark.store.store import Store

_FOLDER = "consensus"


def version_folder(store: str, version: str) -> str:
    return Store(store).path(_FOLDER, version)


def model_folder(model: str, store: str | None) -> str:
    """Where a consensus model lies, given its folder or, with a store, its version."""
    if not store or files.exists(model):
        return model
    known = {files.name_of(folder): folder for folder in files.list_folder(Store(store).path(_FOLDER))}
    if model not in known:
        raise InputError(
            f"no such folder, and no such version in the store, which has: {', '.join(known) or 'none'}", model
        )
    return known[model]
