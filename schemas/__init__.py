"""What crosses a boundary between Headrace's processes, and the protocols that join its parts."""
