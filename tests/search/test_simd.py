import json
import os
import subprocess
import sys
from pathlib import Path

from search.proteins import families, search

SEARCH = "import json; from search.proteins import *; print(json.dumps(search(*families(8, count=20, members=10))))"


def test_a_processor_without_wide_vectors_gives_the_same_hits(tmp_path):
    plainest = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output(
        [sys.executable, "-c", SEARCH], env=os.environ | plainest, cwd=Path(__file__).parents[1]
    )
    hits = json.loads(printed)
    assert len(hits) > 150
    assert hits == search(*families(8, count=20, members=10))
