"""`orthospark explain`: the evidence behind a protein's terms."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core.errors import InputError
from orthospark.formats.ids import match_ids
from orthospark.results.explanation import Explanation
from orthospark.results.reading import ResultFolder, open_results


def explain(folder: str, protein: str, term: str | None = None) -> str:
    """Why the protein has each of its terms; or, given a term's id or name, why it has that one or has not.

    In a folder of several proteomes, every protein with this id is explained.
    """
    results = open_results(folder)
    protein = protein.strip().encode(errors="replace").decode()
    # The id may have been copied from a FASTA header, or from a table that put an apostrophe before it.
    spellings = pa.array([protein, protein.removeprefix(">").removeprefix("'")])
    lines = []
    for result in results:
        for row in [row for row in match_ids(spellings, result.proteins["protein"]) if row >= 0][:1]:
            explanation = Explanation(result, result.proteins["record"][row].as_py())
            lines += [*(explanation.of_term(term) if term else explanation.of_protein()), ""]
    if not lines:
        raise InputError(f"no protein is called {protein!r}; {_suggestion(results[0], protein)}", folder)
    return "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line) for line in lines[:-1])


def _suggestion(result: ResultFolder, protein: str) -> str:
    ids = result.proteins["protein"]
    similar = ids.filter(pc.match_substring(ids, protein, ignore_case=True))[:3].to_pylist()
    return f"did you mean {' or '.join(similar)}?" if similar else f"the ids look like {ids[0].as_py()!r}"
