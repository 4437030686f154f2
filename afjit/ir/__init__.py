"""The data that every stage shares: dtypes, layouts, ops, nodes and kernels."""
