"""Pictures, drawn with the optional matplotlib."""
