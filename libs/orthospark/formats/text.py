"""Text files as large blocks, so that readers work on whole arrays with bounded memory."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from orthospark.core import files
from orthospark.core.errors import InputError

BLOCK_SIZE = 16 << 20
MAX_RECORD_SIZE = 64 << 20
NEWLINE = ord("\n")


def read_blocks(path: str, record_start: str = "") -> Iterator[bytes]:
    """Valid UTF-8 that ends in a newline. A block is cut only before a line that begins with `record_start`."""
    rest = ""
    with files.open_text(path) as stream:
        while text := stream.read(BLOCK_SIZE):
            if "\0" in text:
                raise InputError("not UTF-8 text; save a workbook or a UTF-16 file as plain text in UTF-8", path)
            # Joining files with cat leaves byte-order marks in the middle.
            text = rest + text.replace("\ufeff", "")
            cut = text.rfind("\n" + record_start) + 1 if len(text) >= BLOCK_SIZE // 2 else 0
            block, rest = text[:cut], text[cut:]
            if block:
                yield block.encode()
            if len(rest) > MAX_RECORD_SIZE:
                raise InputError(f"a line or record is above the limit of {MAX_RECORD_SIZE >> 20} MB", path)
    if rest:
        yield (rest.removesuffix("\n") + "\n").encode()


def line_offsets(data: np.ndarray) -> np.ndarray:
    """Where each line of a block starts, then where the block ends."""
    return np.concatenate([[0], np.flatnonzero(data == NEWLINE) + 1])


def slices(data: np.ndarray, offsets: np.ndarray) -> pa.StringArray:
    """The texts between neighbouring offsets, without a copy."""
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data))


def captured(texts: pa.Array, pattern: str) -> pa.Array:
    """What the pattern's one named group matches in each text; null where the pattern does not match."""
    return pc.struct_field(pc.extract_regex(texts, pattern), 0)
