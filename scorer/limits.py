"""The stated limits on files. Importing them loads no numeric library."""

GIB = 2**30

MAX_UPLOAD_BYTES = 4 * GIB
MAX_UNPACKED_BYTES = 8 * GIB
MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 4096
MAX_TITLE_LINES = 100
MAX_EMPTY_ROWS = 2**20  # a whole spreadsheet, beyond one empty row for each filled one
MAX_PARQUET_TEXT_BYTES = 1024
MAX_INDEX_BYTES = 2**24  # a zip file's directory, or a Parquet file's footer
