"""The stated limits on files. Importing them loads no numeric library."""

GIB = 2**30

MAX_UPLOAD_BYTES = 4 * GIB
MAX_UNPACKED_BYTES = 8 * GIB
MAX_EXPANSION = 300  # unpacked over packed size, once past ANY_EXPANSION_BYTES; real tables stay near 3
ANY_EXPANSION_BYTES = 2**28
MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 4096
MAX_TITLE_LINES = 100
MAX_EMPTY_ROWS = 2**20  # a whole spreadsheet, beyond one empty row for each filled one
MAX_PARQUET_TEXT_BYTES = 1024
MAX_INDEX_BYTES = 2**24  # a zip file's directory, or a Parquet file's footer

# HDF5 and NPZ
MAX_ARRAY_BYTES = 4_000_000_000
MAX_ARRAY_EXPANSION = 2000  # unpacked over stored size; gzip cannot pass 1032, so more means unwritten data
MAX_ARRAYS = 1000
MAX_CHUNK_BYTES = 256_000_000
MAX_CHUNKS = 2_000_000
