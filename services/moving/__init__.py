"""Makes an installation anew from a catalog export and the archive, with any partition count."""
