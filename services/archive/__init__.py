"""The archive: every accepted event as a line of JSON, in a folder or any store that fsspec reaches."""
