import json
import os
import threading

import pytest

from crowd import read_rows, write_rows
from orthospark.commands.holdout import holdout
from orthospark.core.errors import InputError


def gaf_row(protein, term, aspect, date, evidence="IDA", qualifier=""):
    start = ("UniProtKB", protein, protein, qualifier, f"GO:{term:07d}", "PMID:1", evidence, "", aspect)
    return (*start, "", "", "protein", "taxon:9606", date, "UniProt", "", "")


GAF = [
    ("!gaf-version: 2.2",),
    gaf_row("NEW", 10, "F", 20180101),
    gaf_row("NEW", 10, "F", 20180505),
    gaf_row("NEW", 11, "F", 20100101, "IEA"),
    gaf_row("NEW", 12, "F", 20180101, qualifier="NOT|enables"),
    gaf_row("PARTLY", 10, "F", 20171231),
    gaf_row("PARTLY", 11, "F", 20180601),
    gaf_row("PARTLY", 20, "P", 20180601),
    gaf_row("BINDER", 5515, "F", 20180601, "IPI"),
    gaf_row("UNDATED", 30, "C", ""),
    gaf_row("UNDATED", 31, "C", 20180601),
    gaf_row("ABSENT", 30, "C", 20180601),
]
FASTA = ">sp|NEW|A_HUMAN one OX=9606\nMKWLEF\n>PARTLY\nMPQRSE*\n>BINDER\nMEEFLL\n>UNDATED\nMFFPLL\n"


def split(folder, gaf=GAF, fasta=FASTA, after="2017-12-31"):
    (folder / "in.fasta").write_text(fasta)
    annotations = write_rows(folder / "in.gaf", gaf)
    return holdout(fasta=str(folder / "in.fasta"), annotations=annotations, after=after, out=str(folder / "out"))


@pytest.mark.parametrize("after", ["2017-12-31", "20171231"])
def test_only_aspects_first_annotated_after_the_date_are_held_out(tmp_path, after):
    assert split(tmp_path, after=after).counts == {"proteins": 2, "MF": 1, "BP": 1, "CC": 0}
    out = tmp_path / "out"
    truth, before = (
        [(row["protein"], row["go_id"]) for row in read_rows(out / name)] for name in ("truth.tsv", "before.tsv")
    )
    assert truth == [("PARTLY", "GO:0000020"), ("sp|NEW|A_HUMAN", "GO:0000010")]
    assert before == [("PARTLY", "GO:0000010"), ("UNDATED", "GO:0000030")]
    assert (out / "proteins.fasta").read_text() == ">sp|NEW|A_HUMAN one OX=9606\nMKWLEF\n>PARTLY\nMPQRSE\n"
    missing, undated = json.loads((out / "run.json").read_text())["notes"]
    assert "no sequence" in missing
    assert "no date" in undated


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"after": "03/04/2017"}, "a date such as"),
        ({"after": "2030-01-01"}, "from 20171231 to 20180601"),
        ({"fasta": ">other\nMKWLEF\n"}, "no sequence for any"),
        ({"gaf": [("NEW", "GO:0000010", "IDA")]}, "no dates"),
        ({"gaf": [gaf_row("NEW", 10, "F", 20180101, "IEA")]}, "experimental code"),
        ({"gaf": [*GAF, gaf_row("NEW", 13, "F", "2.02E+07")]}, "line 13: the date .* exponent notation"),
        ({"gaf": [gaf_row("NEW", 13, "F", "2,02E+07")]}, "line 1: the date .* exponent notation"),
        ({"gaf": [*GAF, gaf_row("NEW", 13, "X", 20180101)]}, "line 13: expected a GAF's aspect"),
    ],
)
def test_what_gives_no_split_is_refused(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        split(tmp_path, **change)


@pytest.mark.parametrize("folder", ["out", "link"])
def test_an_input_is_never_replaced(tmp_path, folder):
    split(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path / "out")
    fasta = tmp_path / folder / "proteins.fasta"
    fasta.write_text(FASTA)
    given = {"annotations": str(tmp_path / "in.gaf"), "after": "2017-12-31", "out": str(tmp_path / "out")}
    with pytest.raises(InputError, match=r"proteins\.fasta: this is one of the inputs"):
        holdout(fasta=str(fasta), overwrite=True, **given)
    assert fasta.read_text() == FASTA


def test_a_date_with_an_exponent_and_all_its_digits_is_read(tmp_path):
    assert split(tmp_path, gaf=[gaf_row("NEW", 10, "F", "2.0180101E7")]).counts["MF"] == 1


def test_the_gaf_may_be_a_pipe(tmp_path):
    expected, pipe = split(tmp_path).counts, tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[(tmp_path / "in.gaf").read_bytes()], daemon=True).start()
    given = {"fasta": str(tmp_path / "in.fasta"), "after": "2017-12-31", "out": str(tmp_path / "piped")}
    assert holdout(annotations=str(pipe), **given).counts == expected
