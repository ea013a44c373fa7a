from tests.faults.conftest import cluster, installation

__all__ = ["cluster", "installation"]
