"""The computations of the six stages. Nothing here reads or writes a file."""
