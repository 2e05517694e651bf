"""Exact neighbor search and voting on NumPy arrays.

A search has three steps:

1. `brute_force` or `kd_tree` generates each query's candidates, and a radius within which no point
   is missing.
2. `reranking` computes the candidates' distances in float64 and sorts them.
3. A collector from `prediction` or `kneighbors` consumes the sorted lists. `batch_search` repeats
   the search with more neighbors for each list that the collector reports as truncated.

A *row* is a sample of the caller's data. A *point* is a distinct training row, preprocessed for
the metric. The *reduced distance* (`rdist`) of two points is the sum of
``abs(difference) ** power`` over their coordinates.
"""
