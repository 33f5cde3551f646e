"""The trace file and its frames. Importing this package loads nothing: the collector has no use for pandas."""
