"""Read tables as people save them: CSV, TSV or Parquet, plain or compressed, and data frames."""
