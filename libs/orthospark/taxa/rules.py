"""Which annotations can hold in a query's taxon. Each donor's annotation is judged before any vote."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pyarrow.compute as pc

from orthospark.core.schemas import Verdict
from orthospark.go.constraints import Constraint, TaxonConstraints
from orthospark.go.ontology import ASPECTS, Ontology
from orthospark.go.taxonomy import ARCHAEA, BACTERIA, EUKARYOTES, Taxonomy
from orthospark.taxa.clades import KINGDOM, clades_of
from orthospark.taxa.priors import ALL, TermStatistics

ADMITTED = 0  # in place of a Verdict

_ANIMALS, _FUNGI = 33208, 4751
# Complex bodies arose apart in animals, land plants, fungi, red algae, brown algae and social amoebae.
_MULTICELLULAR_LINEAGES = (_ANIMALS, 3193, _FUNGI, 2763, 2870, 142796)
_NO_BODY, _ANY_BODY = -1, 0  # in place of such a lineage
_SAME_LINEAGE_IDENTITY = 50  # percent; where the query's lineage is open, only a hit this close is taken to share it
# The terms about a multicellular body. GO files only some of them under the first.
_BODY_TERMS = {
    32501: "multicellular organismal process",
    51239: "regulation of multicellular organismal process",
    48513: "animal organ development",
    99402: "plant organ development",
    48731: "system development",
    9888: "tissue development",
    7610: "behavior",
    2376: "immune system process",
    6954: "inflammatory response",
    42060: "wound healing",
    9725: "response to hormone",
    10817: "regulation of hormone levels",
    5179: "hormone activity",
    34097: "response to cytokine",
    70848: "response to growth factor",
    198738: "cell-cell signaling by wnt",
    30111: "regulation of Wnt signaling pathway",
    99536: "synaptic signaling",
    50804: "modulation of chemical synaptic transmission",
    50808: "synapse organization",
    1505: "regulation of neurotransmitter levels",
    6836: "neurotransmitter transport",
    70997: "neuron death",
    61061: "muscle structure development",
    30054: "cell junction",
    45202: "synapse",
    43005: "neuron projection",
    36477: "somatodendritic compartment",
    43209: "myelin sheath",
    43292: "contractile fiber",
    42383: "sarcolemma",
    16528: "sarcoplasm",
    48046: "apoplast",
    72562: "blood microparticle",
    42470: "melanosome",
    1669: "acrosomal vesicle",
    97223: "sperm part",
    36126: "sperm flagellum",
    90406: "pollen tube",
    35618: "root hair",
    10497: "plasmodesmata-mediated intercellular transport",
    48507: "meristem development",
    7548: "sex differentiation",
    7219: "Notch signaling pathway",
    7224: "smoothened signaling pathway",
}
# What one of a body's cell types does is filed under what any cell does, and only its name tells it apart.
_BODY_WORDS = (
    r"\b((muscle|epithelial|endothelial|fat|stem|glial|mesenchymal|precursor|germ) cell|fibroblast|leukocyte|lymphocyte"
    r"|osteoblast|keratinocyte|neuron|neuronal|neuropeptide|insulin|sperm)\b"
)
# These hold in a release without GO's constraints too.
_NUCLEUS, _MITOCHONDRION, _PLASTID, _RETICULUM, _GOLGI, _ENDOSOME, _LYSOSOME = 5634, 5739, 9536, 5783, 5794, 5768, 5764
_TEXTBOOK_CONSTRAINTS = TaxonConstraints.of(
    Constraint(term, False, (BACTERIA, ARCHAEA, *(_ANIMALS, _FUNGI) * (term == _PLASTID)))
    for term in (_NUCLEUS, _MITOCHONDRION, _PLASTID, _RETICULUM, _GOLGI, _ENDOSOME, _LYSOSOME)
)

_WELL_REPRESENTED = 10_000  # annotated proteins, from which a clade's lack of any term counts
_EXPECTED = 5  # in a smaller domain, the lack counts for a term that so many of its proteins should have had
_CLOSE_IDENTITY = 40  # percent; such a hit outweighs that a thinly studied clade has no record of a term
_STRAY = 0.01  # a term this much rarer than elsewhere is taken for an annotation error
_WELL_STUDIED = 0.05  # of a kingdom's experiments: a phylum with fewer is not judged by what the kingdom lacks


@dataclass(frozen=True)
class _Rules:
    """What holds for every query of one kind of taxon. Each array has a value per term."""

    verdicts: np.ndarray  # whoever the donor is
    unrecorded: np.ndarray  # True for those that the domain lacks, where only a close hit can show otherwise
    body_plan: int
    attested: np.ndarray  # False for the terms about a body that no reference protein of the kingdom has


class TaxonJudge:
    """Gives ADMITTED, or the Verdict that keeps a term out. Queries are named by their row in `taxa`."""

    def __init__(self, book: RuleBook, taxa: np.ndarray) -> None:
        self._book = book
        rules, self._kinds = book.rules_of(taxa)
        size = (len(rules), len(book.ontology))
        self._verdicts = np.array([each.verdicts for each in rules], np.int8).reshape(size)
        self._attested = np.array([each.attested for each in rules], bool).reshape(size)
        self._unrecorded = np.array([each.unrecorded for each in rules], bool).reshape(size)
        self._body_plans = np.array([each.body_plan for each in rules], np.int32)[self._kinds]

    def of_annotations(
        self, queries: np.ndarray, donor_taxa: np.ndarray, identities: np.ndarray, hits: np.ndarray, terms: np.ndarray
    ) -> np.ndarray:
        """For each (hit, term) of the donors' annotations. The first three arrays have a value per hit."""
        own, theirs = self._body_plans[queries], self._book.body_plans(donor_taxa)
        likely = (theirs != _NO_BODY) & (identities >= _SAME_LINEAGE_IDENTITY)
        shared = (theirs == _ANY_BODY) | np.where(own == _ANY_BODY, likely, own == theirs)
        foreign = self._book.is_body_term[terms] & ~shared[hits]
        return self._judged(queries[hits], terms, foreign, doubted=(identities < _CLOSE_IDENTITY)[hits])

    def of_hearsay(self, queries: np.ndarray, terms: np.ndarray, vouched: np.ndarray) -> np.ndarray:
        """For terms whose donors are not known. Unless `vouched` for, one about a body must occur in the kingdom."""
        return self._judged(queries, terms, ~self._attested[self._kinds[queries], terms] & ~vouched, doubted=~vouched)

    def of_predictions(self, queries: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """For another tool's terms. It has its own reference, so a term that this one lacks everywhere may pass."""
        foreign = ~self._attested[self._kinds[queries], terms] & self._book.is_in_reference[terms]
        return self._judged(queries, terms, foreign, doubted=np.zeros(len(terms), bool))

    def _judged(self, queries: np.ndarray, terms: np.ndarray, foreign: np.ndarray, doubted: np.ndarray) -> np.ndarray:
        cells = self._kinds[queries] * np.int64(self._verdicts.shape[1]) + terms
        verdicts = self._verdicts.take(cells)
        verdicts[(verdicts == ADMITTED) & foreign] = Verdict.OTHER_BODY_PLAN
        verdicts[(verdicts == ADMITTED) & doubted & self._unrecorded.take(cells)] = Verdict.OUTSIDE_CLADE
        return verdicts


class RuleBook:
    """A release's rules. They are worked out once per kind of taxon, since a file may name thousands of species."""

    def __init__(
        self, ontology: Ontology, taxonomy: Taxonomy, constraints: TaxonConstraints, term_statistics: TermStatistics
    ) -> None:
        self.ontology, self._taxonomy, self._statistics = ontology, taxonomy, term_statistics
        self._constraints = (constraints, _TEXTBOOK_CONSTRAINTS)
        self._by_kind: dict[tuple, _Rules] = {}
        self._lacking = cache(self._lacking_in)

    @cached_property
    def is_body_term(self) -> np.ndarray:
        """GO ties a regulation to its process by another relation, which its name repeats."""
        ontology = self.ontology
        named = ontology.numbers[np.asarray(pc.match_substring_regex(ontology.names, _BODY_WORDS))]
        processes = ontology.names.filter(ontology.at_or_below(terms := [*_BODY_TERMS, *named]))
        regulated = pc.replace_substring_regex(ontology.names, "^(positive |negative )?regulation of ", "")
        is_regulation = pc.and_(pc.is_in(regulated, processes), pc.not_equal(regulated, ontology.names))
        return ontology.at_or_below([*terms, *ontology.numbers[np.asarray(is_regulation)]])

    @cached_property
    def is_in_reference(self) -> np.ndarray:
        return self._statistics.counts(ALL, experimental=False)[0] > 0

    def rules_of(self, taxa: np.ndarray) -> tuple[list[_Rules], np.ndarray]:
        """The distinct rules, and each taxon's position among them."""
        distinct, inverse = np.unique(taxa, return_inverse=True)
        clades = np.pad(clades_of(self._taxonomy, distinct), ((0, 0), (0, 1)))[:, : KINGDOM + 2].tolist()
        # The nearest ancestor that leads to a constraint's taxon decides, and whether the taxon is that ancestor.
        nearest = self._taxonomy.enclosing(distinct, self._constrained_taxa)
        kinds = [
            (domain, kingdom, self._is_well_studied(kingdom, phylum), plan, ancestor, ancestor == taxon)
            for (domain, kingdom, phylum), plan, ancestor, taxon in zip(
                clades, self.body_plans(distinct).tolist(), nearest.tolist(), distinct.tolist(), strict=True
            )
        ]
        for kind, taxon in zip(kinds, distinct.tolist(), strict=True):
            if kind not in self._by_kind:
                self._by_kind[kind] = self._rules(taxon, *kind[:4])
        positions = {kind: position for position, kind in enumerate(dict.fromkeys(kinds))}
        return [self._by_kind[kind] for kind in positions], np.array([positions[k] for k in kinds], np.int32)[inverse]

    def body_plans(self, taxa: np.ndarray) -> np.ndarray:
        """Each taxon's multicellular lineage; _NO_BODY outside them all; _ANY_BODY where the taxon leaves it open."""
        distinct, inverse = np.unique(taxa, return_inverse=True)
        domains, kingdoms = clades_of(self._taxonomy, distinct)[:, : KINGDOM + 1].T
        plans = self._taxonomy.enclosing(distinct, _MULTICELLULAR_LINEAGES)
        is_open = (domains == 0) | (distinct == EUKARYOTES)
        if not self._taxonomy.complete:  # OrthoDB's levels may skip the lineage, so a eukaryote's clade stands in
            plans = np.where((plans == 0) & (domains == EUKARYOTES), kingdoms, plans)
        plans = np.where(plans > 0, plans, np.where(is_open, _ANY_BODY, _NO_BODY))
        for row in np.flatnonzero(np.isin(distinct, list(self._lineages_within)) & ~is_open):
            within = self._lineages_within[int(distinct[row])]
            plans[row] = within[0] if len(within) == 1 else _ANY_BODY
        return plans[inverse]

    @cached_property
    def _lineages_within(self) -> dict[int, list[int]]:
        """The multicellular lineages below each broader taxon: the green plants hold the land plants."""
        within: dict[int, list[int]] = {}
        for lineage in _MULTICELLULAR_LINEAGES:
            for ancestor in self._taxonomy.lineage(lineage):
                within.setdefault(ancestor, []).append(lineage)
        return within

    @cached_property
    def _constrained_taxa(self) -> list[int]:
        named = np.concatenate([constraints.taxa for constraints in self._constraints])
        return self._taxonomy.restricted(named.tolist()).table["taxon"].to_pylist()

    def _is_well_studied(self, kingdom: int, phylum: int) -> bool:
        """Whether the reference knows such organisms so well that its lack of a term counts against any hit."""
        size = self._statistics.size
        if not kingdom or size(kingdom, experimental=False) < _WELL_REPRESENTED:
            return False
        return not phylum or size(phylum, experimental=True) >= _WELL_STUDIED * size(kingdom, experimental=True)

    def _rules(self, taxon: int, domain: int, kingdom: int, is_well_studied: bool, body_plan: int) -> _Rules:
        verdicts = np.full(len(self.ontology), ADMITTED, np.int8)
        unrecorded = self._lacking(domain, ALL)
        if is_well_studied:
            verdicts[unrecorded | self._lacking(kingdom, domain)] = Verdict.OUTSIDE_CLADE
        if body_plan == _NO_BODY:
            verdicts[self.is_body_term] = Verdict.OTHER_BODY_PLAN
        for constraints in self._constraints:
            verdicts[constraints.forbidden(self.ontology, self._taxonomy, taxon)] = Verdict.FORBIDDEN
        attested = ~self.is_body_term | (not domain)
        if kingdom:
            attested |= self._statistics.counts(kingdom, experimental=False)[0] > 0
        return _Rules(verdicts, unrecorded, body_plan, attested)

    def _lacking_in(self, clade: int, parent: int) -> np.ndarray:
        """The processes and components of others below `parent` that this clade all but lacks, and never showed."""
        if not clade:
            return np.zeros(len(self.ontology), bool)
        counts, totals = self._statistics.counts(clade, experimental=False)
        all_counts, all_totals = self._statistics.counts(parent, experimental=False)
        expected = totals * (all_counts - counts) / np.maximum(all_totals - totals, 1)
        lacking = ((totals >= _WELL_REPRESENTED) | (expected >= _EXPECTED)) & (counts < _STRAY * expected)
        lacking &= self._statistics.counts(clade, experimental=True)[0] == 0
        lacking &= (self.ontology.aspects != ASPECTS.index("MF")) & ~self.ontology.is_root
        return self.ontology.with_descendants(lacking)
