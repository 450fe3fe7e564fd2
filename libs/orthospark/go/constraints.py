"""GO's taxon constraints: which terms cannot hold for an organism."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from orthospark.core import arrays
from orthospark.go.ontology import Ontology
from orthospark.go.taxonomy import Taxonomy

_SCHEMA = pa.schema([("term", pa.int32()), ("only", pa.bool_()), ("taxa", pa.list_(pa.int32()))])


class Constraint(NamedTuple):
    """A term occurs only in, or else never in, the union of some taxa."""

    term: int
    only: bool
    taxa: tuple[int, ...]


class TaxonConstraints:
    """One row of `table` per constraint, which is also how a release keeps them."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __len__(self) -> int:
        return len(self.table)

    @classmethod
    def of(cls, constraints: Iterable[Constraint]) -> TaxonConstraints:
        return cls(pa.Table.from_pylist([rule._asdict() for rule in sorted(set(constraints))], _SCHEMA))

    @cached_property
    def taxa(self) -> np.ndarray:
        """The taxa that constraints name. A restricted taxonomy must keep them, or they forbid nothing."""
        return np.unique(arrays.unnest(self.table["taxa"])[1])

    def forbidden(self, ontology: Ontology, taxonomy: Taxonomy, taxon: int) -> np.ndarray:
        """True for the terms that no organism of this taxon can have. What is not known is allowed."""
        lineage = taxonomy.lineage(taxon)
        if not lineage or not len(self):
            return np.zeros(len(ontology), bool)
        offsets, members = arrays.unnest(self.table["taxa"])
        lineages = {member: taxonomy.lineage(member) for member in self.taxa.tolist()}
        above = [member for member, own in lineages.items() if own and own[-1] in lineage]
        below_or_unknown = [member for member, own in lineages.items() if not own or lineage[-1] in own]
        within = np.logical_or.reduceat(np.isin(members, above), offsets[:-1])
        may_overlap = within | np.logical_or.reduceat(np.isin(members, below_or_unknown), offsets[:-1])
        broken = np.where(self.table["only"].to_numpy(), ~may_overlap, within)
        return ontology.at_or_below(self.table["term"].to_numpy()[broken].tolist())
