"""Installing programs from conda-forge, without root and without conda."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import rattler

from orthospark.core.errors import OrthosparkError


def install_packages(packages: Sequence[str], prefix: Path) -> None:
    async def install() -> None:
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, target_prefix=prefix, show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's exceptions have no common base
        raise OrthosparkError(f"{', '.join(packages)} could not be fetched from conda-forge: {error}") from error
