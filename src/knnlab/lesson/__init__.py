"""The library code of the six stages in src/."""
