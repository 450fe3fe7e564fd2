"""The protein search: seeds, ranking and alignment, from Arrow to Arrow."""
