"""The grammar, in parts that are read as one, and the builders that turn its rules into syntax."""
