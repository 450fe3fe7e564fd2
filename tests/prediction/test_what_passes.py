"""Which of a donor's annotations reach a query: by taxon, by body plan, and by the part that aligns."""

import msgspec
import numpy as np
import pyarrow as pa
import pytest

from orthospark.consensus.merger import Merger
from orthospark.consensus.own_run import OWN_PREDICTOR, merge_with_own
from orthospark.core import arrays
from orthospark.core.run import Cutoff
from orthospark.core.schemas import SUPPORT, Verdict
from orthospark.core.settings import load_settings
from orthospark.evidence.carriers import AS_ANNOTATED, BY_EXPERIMENT, Carriers
from orthospark.evidence.groups import admitted_shares
from orthospark.evidence.homology import Homology
from orthospark.go.constraints import Constraint
from orthospark.go.information import information_content
from orthospark.go.ontology import ASPECTS, Ontology, Term
from orthospark.model import validation
from orthospark.model.term_model import TermModel
from orthospark.model.verdicts import Scored, decide
from orthospark.prediction.methods import specification_of
from orthospark.prediction.predict import predict
from prediction import world
from prediction.world import ALGA, COLI, CRESS, HUMAN, PROTIST, YEAST

SETTINGS = load_settings()
BODY, DEVELOPMENT, HEART, TRANSPORT, DEFENCE, TOLL, STIMULUS = 32501, 900001, 900002, 6886, 900003, 900004, 50896
KINASE, SUGAR_BINDING, NUCLEUS, MEMBRANE, CILIUM = 4672, 30246, 5634, 16020, 5929
ATP_BINDING, HEART_REGULATION, MUSCLE = 5524, 900005, 900006
_NAMES = {
    HEART: "heart growth",
    HEART_REGULATION: "negative regulation of heart growth",
    MUSCLE: "muscle cell migration",
}
_PARENTS = {
    "BP": {8150: [], BODY: [8150], DEVELOPMENT: [8150], HEART: [BODY, DEVELOPMENT], TRANSPORT: [8150]}
    | {STIMULUS: [8150], DEFENCE: [STIMULUS], TOLL: [DEFENCE], HEART_REGULATION: [8150], MUSCLE: [8150]},
    "MF": {3674: [], 3824: [3674], KINASE: [3824], SUGAR_BINDING: [3674], 166: [3674], ATP_BINDING: [166]},
    "CC": {5575: [], NUCLEUS: [5575], MEMBRANE: [5575], CILIUM: [5575]},
}
GO = Ontology.from_terms(
    Term(number, _NAMES.get(number, ""), aspect, tuple(parents))
    for aspect, own in _PARENTS.items()
    for number, parents in own.items()
)
ONLY_ANIMALS = [Constraint(TOLL, True, (world.ANIMALS,))]


def voting_model(method, feature="vote"):
    """A model with the method's candidates and rules, whose score is the vote."""
    specification = msgspec.structs.replace(specification_of(method), features=[feature])
    aspects = {aspect: validation.untrained([feature], feature) for aspect in ASPECTS}
    return TermModel(specification=specification, kind="xgboost", truth="", aspects=aspects)


def annotated(taxon, donors, method="default", *, constraints=(), hits=None, sequence=None, others=()):
    """The reported terms, the removed ones with their verdicts, and all that have a score."""
    table = world.donors_of(
        [*({"taxon": own, "terms": sorted(terms), "groups": [1]} for own, terms in donors), *others]
    )
    queries = world.queries_of(1, taxon)
    queries = arrays.replaced(queries, sequence=pa.array([sequence or "MKDE" * 25]))
    hits = world.hits_of([(0, n + 1) for n in range(len(donors))] if hits is None else hits)
    model = voting_model(method) if specification_of(method).labels else None
    metadata = world.metadata_of(table, constraints=constraints, go=GO)
    result = predict(world.neighbourhood_of(queries, hits, table, GO), metadata, method, model, SETTINGS)
    verdicts = dict(zip(result.scores["term"].to_pylist(), result.scores["verdict"].to_pylist(), strict=True))
    removed = {term: verdict for term, verdict in verdicts.items() if verdict >= Verdict.OUTSIDE_CLADE}
    return set(result.calls["term"].to_pylist()), removed, verdicts.keys() - removed.keys(), result


@pytest.mark.parametrize("method", ["default", "experimental", "orthoml2go", "knn", "og", "knn+og"])
def test_an_annotation_that_cannot_hold_gives_nothing_not_even_its_ancestors(method):
    called, removed, scored, _ = annotated(CRESS, [(HUMAN, [TOLL, HEART, TRANSPORT])], method, constraints=ONLY_ANIMALS)
    assert called == scored == {TRANSPORT}
    assert (removed[TOLL], removed[HEART]) == (Verdict.FORBIDDEN, Verdict.OTHER_BODY_PLAN)


@pytest.mark.parametrize(
    ("query", "donor", "identity", "passes"),
    [
        (HUMAN, HUMAN, 30, True),
        (world.VERTEBRATES, HUMAN, 30, True),
        (world.PLANTS, CRESS, 30, True),
        (HUMAN, 0, 30, True),
        (0, HUMAN, 80, True),
        (0, HUMAN, 30, False),
        (world.EUKARYOTES, HUMAN, 30, False),
        (world.PLANTS, HUMAN, 90, False),
        (YEAST, HUMAN, 90, False),
        (ALGA, CRESS, 90, False),
        (ALGA, ALGA, 90, False),
        (ALGA, 0, 90, False),
        (COLI, HUMAN, 90, False),
    ],
)
def test_terms_about_a_body_pass_only_within_one_lineage(query, donor, identity, passes):
    called, *_ = annotated(query, [(donor, [HEART, HEART_REGULATION])], hits=[(0, 1, identity)])
    assert called == ({HEART, HEART_REGULATION} if passes else set())


def test_an_orthogroup_gives_no_body_of_a_member_from_another_lineage():
    animal = {"taxon": HUMAN, "terms": [HEART], "groups": [1]}
    assert annotated(CRESS, [(CRESS, [TRANSPORT])], "og", others=[animal])[0] == {TRANSPORT}
    assert annotated(CRESS, [(CRESS, [HEART])], "og")[0] == {HEART}


def test_a_bacterium_has_no_nucleus_even_without_gos_constraints():
    called, removed, *_ = annotated(COLI, [(HUMAN, [NUCLEUS, KINASE])])
    assert (called, removed) == ({KINASE}, {NUCLEUS: Verdict.FORBIDDEN})


def test_a_protist_keeps_the_cilium_that_its_clade_has_no_record_of():
    others = [{"taxon": PROTIST, "terms": [NUCLEUS]}] * 500 + [{"taxon": HUMAN, "terms": [CILIUM]}] * 500
    assert annotated(PROTIST, [(HUMAN, [CILIUM])], hits=[(0, 1, 35)], others=others)[0] == {CILIUM}


def test_only_a_close_hit_gives_a_term_that_the_whole_domain_lacks():
    others = [{"taxon": COLI, "terms": [MEMBRANE]}] * 500 + [{"taxon": HUMAN, "terms": [CILIUM]}] * 500
    for identity, expected in [(60, {CILIUM}), (30, set())]:
        assert annotated(COLI, [(HUMAN, [CILIUM])], hits=[(0, 1, identity)], others=others)[0] == expected


def test_an_activity_does_not_pass_from_donors_that_have_a_domain_more():
    receptors, partial = [(CRESS, [KINASE, SUGAR_BINDING])] * 9, [(0, n + 1, 33, 100, 1e-30, 450) for n in range(9)]
    called, removed, *_ = annotated(CRESS, receptors, hits=partial)
    assert (called, removed) == ({SUGAR_BINDING}, {KINASE: Verdict.PARTIAL_ALIGNMENT})
    one_whole = [(0, 1, 33), *partial[1:]]
    conserved = [(0, n + 1, 55, 100, 1e-30, 450) for n in range(9)]
    assert all(KINASE in annotated(CRESS, receptors, hits=hits)[0] for hits in (one_whole, conserved))


def test_a_subunit_gives_no_kinase_activity_where_the_reference_records_atp_binding():
    subunit, kinase, others = (CRESS, [KINASE]), (CRESS, [KINASE, ATP_BINDING]), [{"terms": [ATP_BINDING]}] * 5
    assert annotated(CRESS, [subunit], others=others)[:2] == (set(), {KINASE: Verdict.SUBUNIT})
    assert annotated(CRESS, [subunit, kinase], others=others)[0] == {KINASE, ATP_BINDING}
    assert annotated(CRESS, [subunit])[0] == annotated(CRESS, [subunit], "knn", others=others)[0] == {KINASE}


def test_a_vague_term_is_scored_but_never_reported():
    called, _, scored, _ = annotated(CRESS, [(CRESS, [STIMULUS, 3824])])
    assert (called, scored) == (set(), {STIMULUS, 3824})


def test_helices_alone_speak_for_a_membrane_and_are_named_as_its_source():
    table, model = world.donors_of([{"terms": [KINASE]}]), voting_model("default", "helices_for_term")
    queries = arrays.replaced(world.queries_of(2), sequence=pa.array(["MKDE" * 9 + "LIVF" * 6 + "KDE", "MKDE" * 25]))
    near = world.neighbourhood_of(queries, world.hits_of([]), table, GO)
    calls = predict(near, world.metadata_of(table, go=GO), "default", model, SETTINGS).calls
    assert calls.select(["record", "term", "source"]).to_pylist() == [
        {"record": 0, "term": MEMBRANE, "source": "membrane helices"}
    ]


def test_a_merge_keeps_what_both_agree_on_and_judges_the_other_tools_terms():
    table = world.donors_of([{"taxon": HUMAN, "terms": [HEART]}])
    near = world.neighbourhood_of(world.queries_of(1, ALGA), world.hits_of([]), table, GO)
    evidence = Homology(near, world.metadata_of(table, go=GO), specification_of("knn"), SETTINGS.paper)
    strict = SETTINGS.changed({"cutoff.score": 0.9})
    merger = Merger(GO, information_content(GO), ["other", OWN_PREDICTOR], None, strict)
    own = Scored(
        np.zeros(3, np.int32), GO.index([KINASE, NUCLEUS, CILIUM]), np.float32([0.3, 0.3, 0.1]), np.ones(3, bool)
    )
    outside = pa.table([[0] * 3, ["other"] * 3, [KINASE, CILIUM, HEART], [None] * 3], SUPPORT)
    merged, _, removed = merge_with_own(merger, own, dict.fromkeys(ASPECTS, Cutoff(0.25)), outside, evidence)
    scores, called = decide(merged, GO, merger.cutoffs, [removed])
    assert called["term"].to_pylist() == [KINASE]
    assert DEVELOPMENT not in scores["term"].to_pylist()
    assert GO.numbers[removed.terms].tolist() == [HEART]


def test_a_groups_shares_never_keep_what_only_barred_annotations_gave():
    random = np.random.default_rng(0)
    for _ in range(50):
        go = Ontology.from_terms(
            Term(n, "", "BP", tuple(random.integers(0, n, 2).tolist()) if n else ()) for n in range(60)
        )
        barred = go.with_descendants((random.random(len(go)) < 0.15) & ~go.is_root)
        owners, terms = random.integers(0, 6, 20), random.integers(3, 60, 20)
        whole, exact = (
            go.annotated(owners, each, 6).sum(axis=0) / 6 for each in (terms, np.where(barred[terms], -1, terms))
        )
        present = np.flatnonzero(whole).astype(np.int32)
        shares = admitted_shares(present * 0, present, whole[present].astype(np.float32), barred[present], go)
        assert (shares <= exact[present] + 1e-6).all()
        untouched = ~np.isin(present, go.lineages(terms[barred[terms]])[1])
        assert shares[untouched] == pytest.approx(exact[present][untouched])


def test_carriers_agree_with_their_definition():
    near, metadata = world.families(40)
    near = world.neighbourhood_of(
        near.queries,
        near.hits,
        arrays.replaced(
            near.donors, experimental_terms=pa.array([own[::2] for own in near.donors["terms"].to_pylist()])
        ),
    )
    evidence, go = Homology(near, metadata, specification_of("default"), SETTINGS.paper), world.GO
    carriers = Carriers.of(evidence.annotations, np.arange(40), go)
    weights = evidence.weights[:, None]
    queries, terms = np.arange(40).repeat(len(go)), np.tile(np.arange(len(go)), 40)
    rows = carriers.rows(queries, terms)
    offsets, numbers = arrays.unnest(near.donors["terms"])
    direct = np.zeros((40, len(go)), bool)
    direct[arrays.owners_of(offsets), numbers] = True
    for way, has in [
        (BY_EXPERIMENT, go.annotated_lists(near.donors["experimental_terms"]).toarray()),
        (AS_ANNOTATED, direct),
    ]:
        expected = np.zeros((40, len(go)))
        np.add.at(expected, near.query_rows, has[near.donor_rows] * weights)
        assert carriers.sums(rows, weights, way)[0] == pytest.approx(expected.ravel(), rel=1e-5)


def test_what_a_bodys_cell_type_does_stays_with_that_lineage():
    donors = [(HUMAN, [MUSCLE, TRANSPORT])]
    assert MUSCLE in annotated(HUMAN, donors)[0]
    assert annotated(ALGA, donors)[1] == {MUSCLE: Verdict.OTHER_BODY_PLAN}
