"""Memory, caches, settings and the evaluation of pending nodes."""
