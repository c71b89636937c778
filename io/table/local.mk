# CSV files.
