"""The array type: its states, the funnel for elementwise work, indexing and writes."""
