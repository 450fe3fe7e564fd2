"""The data of the report's protein table: columns as JSON, compressed, which proteins.js unpacks.

In base64, no text of a user's can be taken for markup.
"""

import base64
import io

import msgspec
import numpy as np
import pyarrow.compute as pc
from xopen import xopen

from orthospark.core import arrays
from orthospark.core.arrays import follow, pick
from orthospark.go.ontology import go_ids
from orthospark.results import tsv
from orthospark.results.changes import RESCORED, Changes
from orthospark.results.links import Links

MOST_PROTEINS = 100_000  # no further part is listed; a browser would labour
_DONORS_PER_TERM = 3
_LONGEST_TEXT = 200

Columns = dict[str, str | list[int]]


class Listing:
    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.proteins = 0

    def add(self, links: Links, changes: Changes | None) -> None:
        if self.proteins >= MOST_PROTEINS:
            return
        self.proteins += len(links.ids)
        tables = _tables(links) | ({"changes": _change_columns(links, changes)} if changes else {})
        packed = io.BytesIO()
        with xopen(packed, "wb", compresslevel=2, threads=0, format="gz") as stream:
            stream.write(msgspec.json.encode(tables))
        self.blocks.append(base64.b64encode(packed.getbuffer()).decode())


def _texts(column: tsv.Column) -> str:
    """A column of text as one text, a line for each cell."""
    return str(tsv.lines([tsv.one_line(arrays.whole(column))]), "utf-8")


def _clipped(column: tsv.Column) -> str:
    return _texts(pc.utf8_slice_codeunits(column, 0, _LONGEST_TEXT))


def _whole_numbers(column: tsv.Column) -> list[int]:
    return np.rint(np.asarray(column.fill_null(-1))).astype(np.int64).tolist()


def _used(count: int, *references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a table that are referred to, and each row's position among them."""
    used = np.zeros(count + 1, bool)
    for rows in references:
        used[rows] = True
    return np.flatnonzero(used[:-1]), np.cumsum(used[:-1]) - 1


def _tables(links: Links) -> dict[str, Columns]:
    evidence, ontology, cited = links.evidence, links.ontology, links.citations
    calls = arrays.owners_of(cited.offsets)
    shown = np.flatnonzero((arrays.places_in_runs(calls) < _DONORS_PER_TERM) & (cited.hits >= 0))
    hits, hit_places = _used(len(evidence.hits), cited.hits[shown], links.best_hits)
    donors, donor_places = _used(len(evidence.donors), links.hit_donors[hits])
    indexes = arrays.distinct(links.call_terms)
    groups = (pick(evidence.groups[name], links.protein_groups) for name in ("group", "name"))
    alignments = ("identity", "query_coverage", "donor_coverage")
    return {
        "proteins": {
            "id": _texts(links.ids),
            "description": _clipped(evidence.proteins["description"]),
            "outcome": links.outcomes.tolist(),
            "notes": _texts(links.notes),
            "hit": follow(hit_places, links.best_hits).tolist(),
            "group": _clipped(pc.binary_join_element_wise(*groups, " ", null_handling="replace")),
            "calls": np.diff(links.call_offsets).tolist(),
        },
        "calls": {
            "term": np.searchsorted(indexes, links.call_terms).tolist(),
            "score": links.call_scores.tolist(),
            "share": _whole_numbers(pc.multiply(evidence.calls["group_share"], 100)),
            "predictors": _texts(links.backers),
            "citations": np.bincount(calls[shown], minlength=len(links.call_terms)).tolist(),
        },
        "citations": {"hit": hit_places[cited.hits[shown]].tolist(), "code": _texts(cited.codes.take(shown))},
        "hits": {
            "donor": donor_places[links.hit_donors[hits]].tolist(),
            **{name: _whole_numbers(evidence.hits[name].take(hits)) for name in alignments},
        },
        "donors": {
            "name": _texts(links.donor_names.take(donors)),
            **{name: _clipped(evidence.donors[name].take(donors)) for name in ("description", "organism")},
        },
        "terms": {
            "id": _texts(go_ids(ontology.numbers[indexes])),
            "name": _texts(ontology.names.take(indexes)),
            "aspect": ontology.aspects[indexes].tolist(),
        },
    }


def _change_columns(links: Links, changes: Changes) -> Columns:
    rows = np.flatnonzero(changes.kinds != RESCORED)
    labels = pc.binary_join_element_wise(go_ids(changes.numbers[rows]), changes.names.take(rows), " ")
    return {
        "protein": np.searchsorted(links.records, changes.records[rows]).tolist(),
        "term": _texts(labels),
        "kind": changes.kinds[rows].tolist(),
        "cause": changes.causes[rows].tolist(),
    }
