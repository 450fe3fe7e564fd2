"""Scoring a part. Features and their verification are one step, so that features cross the JVM only on request."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.consensus.merger import Merger
from orthospark.consensus.own_run import merge_with_own
from orthospark.core import arrays
from orthospark.core.run import Cutoff
from orthospark.core.schemas import SUPPORT
from orthospark.core.settings import Settings
from orthospark.evidence.homology import Homology
from orthospark.evidence.neighbourhood import Neighbourhood, rows_of_records
from orthospark.go.ontology import go_ids
from orthospark.model.specification import Specification
from orthospark.model.term_model import TermModel
from orthospark.model.verdicts import Removed, Scored
from orthospark.pipeline.annotate.proteome import stretches
from orthospark.pipeline.blocks import Tables
from orthospark.pipeline.embeddings import as_vectors
from orthospark.pipeline.search.tiers import valid_rows
from orthospark.pipeline.task_progress import reported
from orthospark.prediction.features import VETOED, candidates
from orthospark.prediction.methods import specification_of
from orthospark.prediction.predict import predict
from orthospark.results.files.evidence import ResultPart
from orthospark.store.metadata import ReleaseMetadata
from orthospark.taxa.metadata import Metadata

# Of ResultPart's tables, but for `proteins`.
RESULT_SCHEMAS = {
    each.name: each.default_factory().schema for each in fields(ResultPart) if callable(each.default_factory)
}
_SLICE_QUERIES = 2_500  # bounds the memory of a slice's features


@dataclass(frozen=True)
class Scorer:
    """What is broadcast: a release's ontology and taxa, and the model. Its results' records are rows of the part."""

    metadata: ReleaseMetadata
    method: str
    model: TermModel | None
    settings: Settings
    exclude_identical: bool

    @property
    def specification(self) -> Specification:
        return self.model.specification if self.model else specification_of(self.method)

    def score(self, part: Tables, mergers: Mapping[str, Merger]) -> ResultPart:
        """`mergers` are those of the proteomes that have `outside` predictions."""
        proteins, (near, metadata) = part["proteins"], self._inputs(part)
        found = []
        for name, start, stop in stretches(proteins) if mergers else [("", 0, len(proteins))]:
            outside = _outside_by_row(part, name, start, near) if name in mergers else SUPPORT.empty_table()
            slices = reported(list(_slices(near, start, stop)))
            found += [self._predict(each, metadata, mergers.get(name), outside) for each in slices]
        tables = {name: pa.concat_tables(each[name] for each in found).combine_chunks() for name in (found or [{}])[0]}
        numbered = arrays.replaced(proteins, record=np.arange(len(proteins), dtype=np.int32))
        return of_rows(
            ResultPart(numbered, hits=near.hits, donors=near.donors, groups=near.groups, **tables), 0, len(proteins)
        )

    def features(self, part: Tables) -> Iterator[pa.Table]:
        """A row for each protein and candidate term that the model would score."""
        (near, metadata), attachments = self._inputs(part), self.model.attachments if self.model else None
        for each in _slices(near, 0, len(part["proteins"])):
            homology = Homology(each, metadata, self.specification, self.settings.paper, attachments)
            for batch in candidates(homology):
                kept = batch.take(np.flatnonzero(batch.support != VETOED))
                owners = part["proteins"].select(["proteome", "protein"]).take(homology.records[kept.queries])
                terms = {
                    "go_id": go_ids(metadata.ontology.numbers[kept.terms]),
                    "aspect": pa.repeat(kept.aspect, len(owners)),
                }
                yield arrays.replaced(
                    owners, **terms, **dict(zip(self.specification.features, kept.features, strict=True))
                )

    def _inputs(self, part: Tables) -> tuple[Neighbourhood, Metadata]:
        rows, donors = valid_rows(part["proteins"]), part["donors"]
        queries = part["proteins"].select(["hash", "sequence"]).take(rows)
        queries = arrays.replaced(queries, record=rows, taxon=part["taxa"]["taxon"].take(rows))
        if "embeddings" in part and len(rows):
            queries = queries.append_column("embedding", as_vectors(part["embeddings"], queries["hash"].to_numpy()))
        if self.exclude_identical:  # so that a query's group's shares can leave its own labels out
            own = arrays.positions_in(donors["hash"].to_numpy(), queries["hash"].to_numpy())
            labels = {name: arrays.pick(donors[name], own).fill_null([]) for name in ("terms", "groups")}
            queries = arrays.replaced(queries, **labels)
        metadata = self.metadata.covering(np.unique(queries["taxon"].to_numpy()).tolist())
        return Neighbourhood(queries, part["hits"], donors, part["groups"]), metadata

    def _predict(self, near: Neighbourhood, metadata: Metadata, merger: Merger | None, outside: pa.Table) -> Tables:
        support = rows_of_records(outside, near.queries["record"].to_numpy())

        def merged(
            own: Scored, cutoffs: Mapping[str, Cutoff], homology: Homology
        ) -> tuple[Scored, Mapping[str, Cutoff], Removed]:
            nonlocal support
            assert merger is not None
            scored, support, removed = merge_with_own(merger, own, cutoffs, support, homology)
            return scored, merger.cutoffs, removed

        prediction = predict(near, metadata, self.method, self.model, self.settings, merged if merger else None)
        return {**vars(prediction), "support": support}


def of_rows(scored: ResultPart, start: int, stop: int, first_record: int = 0) -> ResultPart:
    """Those rows of a scored part with only the donors and groups that they name, numbered from `first_record`."""
    tables = {}
    for name, table in vars(scored).items():
        if "record" in table.column_names:
            table = rows_of_records(table, np.array([start, stop - 1]))
            table = arrays.replaced(table, record=table["record"].to_numpy() + np.int32(first_record - start))
        tables[name] = table
    donors, groups = (
        _named(scored.donors, "hash", tables["hits"]["donor"]),
        _named(scored.groups, "key", tables["orthogroups"]["key"]),
    )
    return ResultPart(**tables | {"donors": donors, "groups": groups})


def _named(table: pa.Table, key: str, wanted: pa.ChunkedArray) -> pa.Table:
    rows = arrays.positions_in(table[key].to_numpy(), arrays.distinct(wanted.to_numpy()))
    return table if np.sum(rows >= 0) == len(table) else table.take(rows[rows >= 0])


def _slices(near: Neighbourhood, start: int, stop: int) -> Iterator[Neighbourhood]:
    """The queries among those rows of the part."""
    first, last = np.searchsorted(near.queries["record"].to_numpy(), [start, stop]).tolist()
    return (near.of_queries(row, min(row + _SLICE_QUERIES, last)) for row in range(first, last, _SLICE_QUERIES))


def _outside_by_row(part: Tables, name: str, start: int, near: Neighbourhood) -> pa.Table:
    """The outside predictions for one proteome's valid proteins, which begin at the row `start`."""
    outside = part["outside"].filter(pc.equal(part["outside"]["proteome"], name)).select(SUPPORT.names)
    rows = outside["record"].to_numpy() + np.int32(start - part["proteins"]["record"][start].as_py())
    return arrays.replaced(outside, record=rows).filter(np.isin(rows, near.queries["record"]))
