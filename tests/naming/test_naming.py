import random

import numpy as np
import pyarrow as pa

from orthospark.core import arrays, schemas
from orthospark.go.ontology import Ontology, Term
from orthospark.naming.names import name_proteins
from prediction import world
from prediction.world import ALGA, COLI, CRESS, HUMAN, YEAST

LDH, MDH = 4459, 30060
GO = Ontology.from_terms(
    [
        Term(3674, "molecular_function", "MF"),
        Term(LDH, "L-lactate dehydrogenase activity", "MF", (3674,), xrefs=("EC:1.1.1.27",)),
        Term(MDH, "L-malate dehydrogenase activity", "MF", (3674,), xrefs=("EC:1.1.1.37",)),
    ]
)
NO_SCORES, NO_GROUPS = schemas.SCORES.empty_table(), schemas.ORTHOGROUPS.empty_table()


def donor(description, symbol=None, ec=None, taxon=CRESS, **more):
    return {"description": description, "symbol": symbol, "ec": ec and [ec], "taxon": taxon, **more}


def called(donors, hits, taxon=ALGA, scores=NO_SCORES):
    """One query's names by kind. A hit is identity, and optionally coverage, E-value and the donor's length."""
    table = world.donors_of(donors)
    rows = world.hits_of([(0, number, *hit) for number, hit in enumerate(hits, 1)])
    near = world.neighbourhood_of(world.queries_of(1, taxon), rows, table, GO)
    return {
        row["kind"]: row["name"]
        for row in name_proteins(near, world.metadata_of(table, go=GO), scores, NO_GROUPS).to_pylist()
    }


def test_a_clear_orthologue_gives_all_three_in_the_nearest_relatives_spelling():
    donors = [donor("Shikimate kinase", "aroK", "2.7.1.71", taxon) for taxon in (HUMAN, YEAST, COLI, HUMAN)]
    donors.append(donor("Shikimate kinase", "AROK", "2.7.1.71"))
    assert called(donors, [(90,)] * 5) == {"product": "shikimate kinase", "symbol": "AROK", "ec": "2.7.1.71"}


def test_paralogues_give_the_family_no_symbol_and_a_partial_number():
    donors = [donor(f"Glycosyltransferase UGT{n}", f"UGT{n}", f"2.4.1.{n + 10}") for n in range(6)]
    assert called(donors, [(50,)] * 6) == {"product": "glycosyltransferase family protein", "ec": "2.4.1.-"}


def test_a_partial_alignment_never_gives_the_whole_name():
    donors = [donor("Shikimate kinase AroK", "aroK", taxon=taxon) for taxon in (CRESS, HUMAN, YEAST)]
    assert called(donors, [(95, 100, 1e-30, 400)] * 3) == {"product": "shikimate kinase-like protein"}
    assert called(donors, [(38, 40, 1e-30, 40)] * 3) == {"product": "shikimate kinase domain-containing protein"}


def test_without_a_name_the_orthogroup_speaks_and_then_nothing():
    donors = world.donors_of([donor("Uncharacterized protein", terms=[LDH], groups=[7])])
    near = world.neighbourhood_of(world.queries_of(2), world.hits_of([(0, 1)]), donors, GO)
    near = type(near)(near.queries, near.hits, donors, arrays.replaced(near.groups, name=pa.array(["Lectin 2"])))
    assigned = pa.Table.from_pylist([{"record": 0, "key": 7}], schemas.ORTHOGROUPS)
    names = name_proteins(near, world.metadata_of(donors, go=GO), NO_SCORES, assigned).to_pylist()
    assert [row["name"] for row in names if row["kind"] == "product"] == [
        "lectin family protein",
        "hypothetical protein",
    ]


def test_a_bacterium_gets_no_organelle():
    donors = [donor("Quinolinate synthase, chloroplastic")] * 4
    assert called(donors, [(90,)] * 4, CRESS)["product"] == "quinolinate synthase, chloroplastic"
    assert called(donors, [(90,)] * 4, COLI)["product"].removeprefix("putative ") == "quinolinate synthase"


def test_terms_stand_in_for_numbers_and_the_querys_own_terms_overrule_them():
    donors = [donor(None, terms=[LDH], taxon=taxon) for taxon in (CRESS, HUMAN, YEAST, CRESS)]
    assert called(donors, [(90,)] * 4)["ec"] == "1.1.1.27"
    scores = pa.Table.from_pylist([{"record": 0, "term": MDH, "score": 900, "verdict": 0}], schemas.SCORES)
    assert called(donors, [(90,)] * 4, scores=scores)["ec"] == "1.1.1.-"


def test_a_number_stays_beside_another_activity_that_its_donor_has_too():
    scores = pa.Table.from_pylist([{"record": 0, "term": MDH, "score": 900, "verdict": 0}], schemas.SCORES)
    donors = [donor(None, ec="1.1.1.27", terms=[MDH], taxon=taxon) for taxon in (CRESS, HUMAN, YEAST, CRESS)]
    assert called(donors, [(90,)] * 4, scores=scores)["ec"] == "1.1.1.27"


def test_a_proteins_names_do_not_depend_on_the_other_queries():
    draw, taxa = random.Random(0), [ALGA, COLI, CRESS, HUMAN, YEAST, 0]
    stems = ["Lactate dehydrogenase", "lactate Dehydrogenase", "Malate dehydrogenase", "Protein", "Probable lyase"]
    donors = world.donors_of(
        donor(
            f"{draw.choice(stems)} {draw.choice(['', '1', 'B, mitochondrial'])}",
            draw.choice(["ldh", "LDH", "LDH", "mdh", None]),
            draw.choice(["1.1.1.27", "1.1.1.27", "1.1.1.37", None]),
            draw.choice(taxa),
        )
        for _ in range(30)
    )
    rows = [(q, d, 95 - q // 2, draw.choice([50, 100])) for q in range(60) for d in draw.sample(range(1, 31), q % 6)]
    queries = arrays.replaced(world.queries_of(60), taxon=np.array(draw.choices(taxa, k=60), np.int32))
    near, metadata = world.neighbourhood_of(queries, world.hits_of(rows), donors, GO), world.metadata_of(donors, go=GO)
    together = name_proteins(near, metadata, NO_SCORES, NO_GROUPS)
    alone = [name_proteins(near.of_queries(row, row + 1), metadata, NO_SCORES, NO_GROUPS) for row in range(60)]
    assert together.to_pylist() == pa.concat_tables(alone).to_pylist()
    assert set(together["kind"].to_pylist()) == set(schemas.NAME_KINDS)
