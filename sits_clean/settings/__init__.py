"""The settings. Flags, recipe keys and keyword arguments all come from these models."""
