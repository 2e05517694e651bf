"""The `knnlab` command.

Each subcommand has a module with an `add_parser` function and a `run_...` function. All of these
modules are imported to build the parser, so they import numba, pandas, scikit-learn and DVC only
inside functions. That keeps `knnlab --help` fast.
"""
