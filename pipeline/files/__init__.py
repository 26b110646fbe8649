"""Users' files and paths, and temporary folders."""
