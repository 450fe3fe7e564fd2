"""The tables that pass between packages. A term is always its GO number: 5515 is GO:0005515."""

from enum import IntEnum, StrEnum

import pyarrow as pa

TERMS = pa.list_(pa.int32())
EC_NUMBERS = pa.list_(pa.string())  # as go.ec_numbers writes them
SCORE_SCALE = 1000  # final scores are whole thousandths, so that they compare and print exactly


class Tier(IntEnum):
    """The kinds of reference sequence. Each has its own list of hits, so that none crowds out another."""

    EXPERIMENTAL = 0
    LABELLED = 1
    UNLABELLED = 2


class Role(IntEnum):
    """How much of an annotation's search a reference sequence gets."""

    REPRESENTATIVE = 0  # it stands for its orthogroup in the deep pass too
    MEMBER = 1
    REDUNDANT = 2  # several near-identical sequences have its labels, so only its own copy finds it


class Verdict(IntEnum):
    """What became of a scored term."""

    CONFIDENT = 0
    BELOW_CUTOFF = 1
    PRIOR_ONLY = 2  # it owes its score to its frequency alone
    # From here on a rule kept the term out. Such rows are in removed.tsv, and not in scores.tsv.gz.
    OUTSIDE_CLADE = 3  # no reference protein of the query's clade has it
    FORBIDDEN = 4  # by a taxon constraint
    OTHER_BODY_PLAN = 5  # it is about a multicellular body, and the query's lineage has none or another
    PARTIAL_ALIGNMENT = 6  # the query lacks a domain of every donor that has it
    SUBUNIT = 7  # the donor has an activity without the nucleotide binding that it needs


class Basis(StrEnum):
    """What a product, a symbol or an EC number rests on."""

    ORTHOLOGUE = "orthologue"
    HOMOLOGUE = "homologue"
    FAMILY = "family"
    PARTIAL = "partial alignment"
    ORTHOGROUP = "orthogroup"
    NONE = "none"
    STATED = "hits' numbers"
    IMPLIED = "hits' terms"


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns.items())


# What a source of reference proteins yields. `gene` joins the tables within one source; taxon 0 is unknown.
SOURCE_SEQUENCES = _schema(gene=pa.string(), sequence=pa.string())
SOURCE_GENES = _schema(
    gene=pa.string(),
    accession=pa.string(),  # a public id that outlasts the release, or null
    description=pa.string(),
    taxon=pa.int32(),
    organism=pa.string(),
    symbol=pa.string(),
    ec=EC_NUMBERS,  # null where the source does not tell, and empty where it lists none
)
SOURCE_NAMES = _schema(gene=pa.string(), description=pa.string(), symbol=pa.string(), ec=EC_NUMBERS)
SOURCE_LABELS = _schema(gene=pa.string(), term=pa.int32(), evidence=pa.string(), negated=pa.bool_())
SOURCE_MEMBERS = _schema(gene=pa.string(), group=pa.string(), depth=pa.int32())  # depth 0 is the most ancient level
SOURCE_GROUP_NAMES = _schema(group=pa.string(), name=pa.string())

# One row per distinct reference sequence, named after one of the genes that have it.
DONORS = _schema(
    hash=pa.int64(),
    tier=pa.int8(),
    gene=pa.string(),
    accession=pa.string(),
    description=pa.string(),
    taxon=pa.int32(),
    organism=pa.string(),
    terms=TERMS,  # as annotated, without ancestors; sorted, and current in the release's ontology
    evidence=pa.list_(pa.string()),  # each term's best code, or ""
    experimental_terms=TERMS,  # those of `terms` that have experimental evidence
    groups=pa.list_(pa.int64()),  # keys of its orthogroups, the most ancient first
    symbol=pa.string(),  # this and `ec` are null in releases of format 1
    ec=EC_NUMBERS,
)

GROUPS = _schema(
    key=pa.int64(),
    group=pa.string(),
    name=pa.string(),
    members=pa.int32(),  # distinct sequences
    terms=TERMS,  # with ancestors, so a root's count is the number of members labelled in that aspect
    counts=pa.list_(pa.int32()),  # members that have each term
)

# One row per record of a user's FASTA file.
PROTEINS = _schema(
    record=pa.int32(),  # position in the file, from 0
    protein=pa.string(),  # the user's id; a repeated one gets a suffix and a note
    description=pa.string(),  # the rest of the header
    line=pa.int64(),
    sequence=pa.string(),  # upper-case letters only; empty if the record is invalid
    hash=pa.int64(),
    taxon=pa.int32(),  # from OX=, or 0
    problem=pa.string(),  # why the record is invalid, or null
    notes=pa.string(),
)

# Sorted by record, then best first over all tiers. Identity and coverages are percentages.
HITS = _schema(
    record=pa.int32(),
    donor=pa.int64(),  # its hash
    bit_score=pa.float32(),
    e_value=pa.float64(),
    identity=pa.float32(),
    identities=pa.int32(),
    query_coverage=pa.float32(),
    donor_coverage=pa.float32(),
    donor_length=pa.int32(),
    query_start=pa.int32(),  # positions count from 1, and ends are inclusive
    query_end=pa.int32(),
    donor_start=pa.int32(),
    donor_end=pa.int32(),
)

# Every scored term with its ancestors, roots left out; sorted by record, then term.
SCORES = _schema(record=pa.int32(), term=pa.int32(), score=pa.int16(), verdict=pa.int8())

REASON = pa.struct([("feature", pa.string()), ("value", pa.float32()), ("effect", pa.float32())])

# The most specific confident terms; sorted by record, then term.
CALLS = _schema(
    record=pa.int32(),
    term=pa.int32(),
    score=pa.int16(),
    donors=pa.list_(pa.int64()),  # the best few hits that have the term or a descendant
    group_share=pa.float32(),  # of the orthogroup's members labelled in this aspect; null without a group
    reasons=pa.list_(REASON),  # the features that moved the score most, in log-odds
    source=pa.string(),  # what speaks for the term, such as "homologues"
)

# What moved the scores of terms that stayed below the cut-off; sorted by record, then term, then the strongest effect.
NEAR_MISSES = _schema(
    record=pa.int32(),
    term=pa.int32(),
    feature=pa.int16(),  # a position in the run's `features`: these rows are too many to repeat a label in each
    value=pa.float32(),
    effect=pa.float32(),
)
LEAST_EXPLAINED = 0.05  # the score from which a term has such rows

PRODUCT, SYMBOL, EC = NAME_KINDS = ("product", "symbol", "ec")
HYPOTHETICAL = "hypothetical protein"  # the product of which nothing is known

# What each valid record is called: its product, then its symbol if it has one, then its EC numbers. Sorted by record.
NAMES = _schema(
    record=pa.int32(),
    kind=pa.string(),  # one of NAME_KINDS
    name=pa.string(),
    score=pa.int16(),  # null, as the last two are, where no hit gave the name
    basis=pa.string(),  # a Basis
    donor=pa.int64(),  # the hit that it was taken from
    vote=pa.float32(),  # the share of the closest hits that agree
)

# The orthogroup that most of a record's nearest hits belong to.
ORTHOGROUPS = _schema(record=pa.int32(), key=pa.int64())

# What each predictor said of a record, where several are merged.
SUPPORT = _schema(record=pa.int32(), predictor=pa.string(), term=pa.int32(), score=pa.float32())

# A predictor's file, or a truth table, as it is read. A predictor without scores has nulls.
PREDICTIONS = _schema(protein=pa.string(), term=pa.int32(), score=pa.float32())
