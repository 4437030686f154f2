"""What every floor may use: the settings, the counts, the hooks for watching, and threads."""
