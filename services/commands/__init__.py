"""The subcommands of `headrace`: their flags in `flags`, and the work of each in a module of its own."""
