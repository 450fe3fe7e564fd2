"""Protein ids as different programs write them."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import arrays
from orthospark.formats import text

_UNIPROT = r"^(?:(?:sp|tr)\||UniProtKB:)(?P<accession>[^|\s]+)"


def short_ids(ids: pa.Array) -> pa.Array:
    """The accession of sp|P12345|NAME_HUMAN. Any other id stays as it is."""
    return pc.coalesce(text.captured(ids, _UNIPROT), ids)


class KnownIds:
    """A list of ids that many batches are matched against."""

    def __init__(self, ids: pa.Array | pa.ChunkedArray) -> None:
        self.ids = arrays.whole(ids).cast(pa.string())

    @cached_property
    def _short(self) -> pa.Array:
        return short_ids(self.ids)

    def positions(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        encoded = arrays.whole(ids).cast(pa.string()).dictionary_encode(null_encoding="encode")
        found = _first_positions(encoded.dictionary, self.ids)
        missing = found < 0
        if missing.any():
            # Some programs keep the whole FASTA header as the id.
            words = pc.list_element(pc.split_pattern(encoded.dictionary.filter(missing), " ", max_splits=1), 0)
            exact = _first_positions(words, self.ids)
            found[missing] = np.where(exact >= 0, exact, _first_positions(short_ids(words), self._short))
        return found[encoded.indices.to_numpy()]


def match_ids(ids: pa.Array | pa.ChunkedArray, known: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Each id's position in `known`, or -1: as it is written, or else by its UniProt accession."""
    return KnownIds(known).positions(ids)


def _first_positions(wanted: pa.Array, known: pa.Array) -> np.ndarray:
    # The hash table is built of the wanted ids, which are usually far fewer.
    slots = pc.index_in(known, wanted).fill_null(-1).to_numpy()
    hits = np.flatnonzero(slots >= 0)
    filled, first = np.unique(slots[hits], return_index=True)
    positions = np.full(len(wanted), -1)
    positions[filled] = hits[first]
    return positions[pc.index_in(wanted, wanted).to_numpy()]
