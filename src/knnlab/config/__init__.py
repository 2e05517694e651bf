"""The parameter schema, and the reading, validation and writing of params.yaml."""
