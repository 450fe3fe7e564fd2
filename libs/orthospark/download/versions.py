"""Which release a downloaded file belongs to."""

import posixpath

from orthospark.core import files


def downloaded_version(path: str) -> str | None:
    """Of a folder that `download` filled, or of a file in one."""
    receipt = files.join(path if files.is_folder(path) else posixpath.dirname(path), "download.json")
    return files.read_json(receipt)["version"] if files.exists(receipt) else None
