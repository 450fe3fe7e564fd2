"""What a release knows beyond any one protein, and the rules that follow from it for a taxon."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from orthospark.go.constraints import TaxonConstraints
from orthospark.go.ontology import ASPECTS, Ontology
from orthospark.go.taxonomy import Taxonomy
from orthospark.predictors.clades import KINGDOM, clades_of
from orthospark.predictors.priors import ALL, Census
from orthospark.predictors.verdicts import TaxonRules

WELL_REPRESENTED = 10_000  # annotated proteins, from which a clade's lack of any term counts
_EXPECTED = 5  # in a smaller clade, the lack counts for a term that so many of its proteins should have had
_STRAY = 0.01  # a term this much rarer than elsewhere is taken for an annotation error


@dataclass(frozen=True)
class Knowledge:
    ontology: Ontology
    taxonomy: Taxonomy  # with the taxa of the reference, the queries and the constraints
    constraints: TaxonConstraints
    term_counts: pa.Table  # from prune_counts

    def __reduce__(self) -> tuple[type, tuple]:
        return Knowledge, (self.ontology, self.taxonomy, self.constraints, self.term_counts)

    @cached_property
    def census(self) -> Census:
        return Census(self.term_counts, self.ontology)

    def rules(self, taxon: int) -> TaxonRules:
        domain, kingdom = clades_of(self.taxonomy, np.array([taxon]))[0, : KINGDOM + 1].tolist()
        forbidden = self.constraints.forbidden(self.ontology, self.taxonomy, taxon)
        return TaxonRules(forbidden, self._outside_clade(domain, kingdom))

    def alike(self, taxa: np.ndarray) -> Iterator[tuple[TaxonRules, np.ndarray]]:
        """Each distinct set of rules, and where it holds among `taxa`. A FASTA file may name thousands of species."""
        distinct, inverse = np.unique(taxa, return_inverse=True)
        named = self.taxonomy.restricted(self.constraints.taxa.tolist())
        kinds: dict[tuple, list[int]] = {}
        for position, clades in enumerate(clades_of(self.taxonomy, distinct)[:, : KINGDOM + 1].tolist()):
            lineage = self.taxonomy.lineage(int(distinct[position])) if len(named) else []
            within = np.isin(lineage, named.table["taxon"].to_numpy())
            kinds.setdefault((*clades, *np.array(lineage)[within], within.all()), []).append(position)
        for kind, positions in kinds.items():
            if kind not in self._rules_by_kind:
                self._rules_by_kind[kind] = self.rules(int(distinct[positions[0]]))
            yield self._rules_by_kind[kind], np.isin(inverse, positions)

    @cached_property
    def _rules_by_kind(self) -> dict[tuple, TaxonRules]:
        return {}

    def _outside_clade(self, domain: int, kingdom: int) -> np.ndarray:
        """The processes and components that the reference shows to be foreign to a domain, or to its kingdom."""
        counted = self.census.taxa(experimental=False)
        foreign = np.zeros(len(self.ontology), bool)
        if domain in counted:
            foreign |= self._lacking([domain], ALL)
        if kingdom in counted:
            foreign |= self._lacking(self._with_stand_in(kingdom, domain), domain)
        foreign &= (self.ontology.aspects != ASPECTS.index("MF")) & ~self.ontology.is_root
        return self.ontology.with_descendants(foreign)

    def _lacking(self, clades: list[int], parent: int) -> np.ndarray:
        """The terms that others below `parent` have, while these clades all but lack them and never showed them."""
        counts, totals = np.sum([self.census.counts(clade, experimental=False) for clade in clades], axis=0)
        proven = np.sum([self.census.counts(clade, experimental=True)[0] for clade in clades], axis=0)
        all_counts, all_totals = self.census.counts(parent, experimental=False)
        expected = totals * (all_counts - counts) / np.maximum(all_totals - totals, 1)
        telling = (totals >= WELL_REPRESENTED) | (expected >= _EXPECTED)
        return telling & (counts < _STRAY * expected) & (proven == 0)

    def _with_stand_in(self, kingdom: int, domain: int) -> list[int]:
        """A thinly known kingdom is joined by the better known one of its domain whose terms are most like its own."""
        counts, totals = self.census.counts(kingdom, experimental=False)
        if totals.max() >= WELL_REPRESENTED:
            return [kingdom]
        taxa = np.array(self.census.taxa(experimental=False))
        likeness = {}
        for other in taxa[(clades_of(self.taxonomy, taxa)[:, 0] == domain) & (taxa != domain)].tolist():
            other_counts, other_totals = self.census.counts(other, experimental=False)
            if other_totals.max() >= WELL_REPRESENTED:
                likeness[other] = np.sqrt(counts * other_counts / other_counts.sum()).sum()  # Bhattacharyya's
        return [kingdom, max(likeness, key=likeness.__getitem__)] if likeness else [kingdom]
