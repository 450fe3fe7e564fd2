"""Candidate lists and alignments, kept with each proteome so that no sequence is searched against a donor twice."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from orthospark.core import arrays, files
from orthospark.pipeline.search import Found
from orthospark.store.manifest import Proteome
from orthospark.store.store import Store


def save_findings(store: Store, folder: str, found: Found, hashes: np.ndarray, queries: np.ndarray) -> None:
    """Keep what a wave found for some of its queries. `hashes` are the wave's, in its order."""
    own = np.unique(queries)
    positions = np.full(len(hashes), -1, np.int32)
    positions[own] = np.arange(len(own))
    tables = {
        "queries": pa.table({"hash": hashes[own]}),
        "lists": _renumbered(found.lists, positions),
        "alignments": _renumbered(found.alignments, positions),
    }
    for name, table in tables.items():
        files.write_arrow(store.path(folder, f"{name}.arrow"), table)


def load_findings(store: Store, proteomes: Sequence[Proteome], hashes: np.ndarray) -> list[Found]:
    """What is stored for a wave's sorted hashes, by release. The first proteome that has a sequence serves."""

    def read(folder: str, name: str) -> pa.Table:
        return files.read_arrow(store.path(folder, f"{name}.arrow"))

    def positions_of(folder: str) -> np.ndarray:
        try:
            return arrays.positions_in(hashes, read(folder, "queries")["hash"].to_numpy()).astype(np.int32)
        except FileNotFoundError:  # another run has just replaced that proteome
            return np.zeros(0, np.int32)

    releases = {release.attempt: release for release in store.manifest().releases.values()}
    folders = [(p.release_attempt, folder) for p in proteomes if p.release_attempt in releases for folder in p.findings]
    missing = np.append(np.ones(len(hashes), bool), False)  # the last is for position -1
    parts = defaultdict(list)
    with ThreadPoolExecutor(8) as pool:
        for (release, folder), positions in zip(folders, pool.map(positions_of, [f for _, f in folders]), strict=True):
            positions[~missing[positions]] = -1
            if len(taken := positions[positions >= 0]):
                missing[taken] = False
                tables = [_renumbered(read(folder, name), positions) for name in ("lists", "alignments")]
                parts[release].append((taken, *tables))
    by_release = {release: tuple(zip(*found, strict=True)) for release, found in parts.items()}
    return [
        Found(
            releases[release], np.sort(np.concatenate(queries)), pa.concat_tables(lists), pa.concat_tables(alignments)
        )
        for release, (queries, lists, alignments) in by_release.items()
    ]


def _renumbered(table: pa.Table, positions: np.ndarray) -> pa.Table:
    """With each query at its new position, and without those that have none."""
    queries = positions[table["query"].to_numpy()]
    table = arrays.replaced(table, query=queries)
    return table if positions.min(initial=0) >= 0 else table.filter(queries >= 0)
