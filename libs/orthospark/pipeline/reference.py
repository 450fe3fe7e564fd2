"""One release of a store, as the pipeline reads it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from orthospark.core import arrays
from orthospark.core.schemas import DONORS, GROUPS
from orthospark.core.settings import Settings
from orthospark.learning.term_model import TermModel
from orthospark.pipeline.lookup import fetch
from orthospark.predictors.groups import wanted_groups
from orthospark.predictors.neighbourhood import Neighbourhood
from orthospark.predictors.predict import check_model
from orthospark.store.knowledge import ReleaseKnowledge
from orthospark.store.manifest import Model, Release, Shard
from orthospark.store.store import Store

SEQUENCES = pa.schema([*DONORS, ("family", pa.int64()), ("length", pa.int32()), ("sequence", pa.string())])
GENES = pa.schema([("gene", pa.string()), ("accession", pa.string()), ("hash", pa.int64()), ("taxon", pa.int32())])


@dataclass(frozen=True)
class Reference:
    spark: SparkSession
    store: Store
    release: Release
    read_only: bool = False

    @cached_property
    def knowledge(self) -> ReleaseKnowledge:
        return ReleaseKnowledge(self.store, self.release.attempt)

    def load_model(self, model: Model) -> TermModel:
        loaded = TermModel.load(self.store.path("models", model.attempt))
        check_model(loaded, model.method)
        return loaded

    def donors(self, hashes: np.ndarray, columns: Sequence[str] = DONORS.names) -> pa.Table:
        """Columns of the `sequences` table for these sequences, sorted by hash."""
        hashes = arrays.distinct(hashes)
        paths = [shard.path for shard in holding(self.release.shards, hashes)]
        return fetch(self.spark, self.store, paths, ["hash"], hashes, pa.schema(map(SEQUENCES.field, columns)))

    def genes(self, ids: pa.Array) -> pa.Table:
        """The genes that have any of these as their id or accession."""
        return fetch(self.spark, self.store, self.release.gene_files, ["gene", "accession"], ids, GENES)

    def with_own_labels(self, queries: pa.Table) -> pa.Table:
        """Add the `terms` and `groups` of each query's own sequence, so that its group's shares can leave them out."""
        own = self.donors(queries["hash"].to_numpy(), ["hash", "terms", "groups"])
        rows = arrays.positions_in(own["hash"].to_numpy(), queries["hash"].to_numpy())
        own = own.take(pa.array(rows, mask=rows < 0))
        return arrays.replaced(queries, terms=own["terms"].fill_null([]), groups=own["groups"].fill_null([]))

    def neighbourhoods(
        self, queries: Sequence[pa.Table], hits: Sequence[pa.Table], settings: Settings
    ) -> list[Neighbourhood]:
        """Several proteomes' hits joined with their donors and groups, in one pass over each table."""
        donors = self.donors(np.concatenate([table["donor"].to_numpy() for table in hits]))
        keys = np.concatenate([wanted_groups(table, donors, settings) for table in hits])
        groups = fetch(self.spark, self.store, self.release.group_files, ["key"], keys, GROUPS)
        joined = [Neighbourhood(*pair, donors, groups) for pair in zip(queries, hits, strict=True)]
        return joined if len(joined) == 1 else [each.of_queries(0, len(each.queries)) for each in joined]


def holding(shards: Iterable[Shard], hashes: np.ndarray | pa.ChunkedArray) -> list[Shard]:
    """The shards whose range has any of the hashes."""
    ordered = np.sort(np.asarray(hashes))
    return [s for s in shards if ordered.searchsorted(s.first_hash) < ordered.searchsorted(s.last_hash, "right")]
