from contextlib import ExitStack, closing

import pytest

from tests.entities.stores import StoreCluster


@pytest.fixture(params=["memory", "rocksdb"])
def new_cluster(request, tmp_path_factory):
    with ExitStack() as stack:

        def make(*arguments, **options):
            folder = tmp_path_factory.mktemp("disks") if request.param == "rocksdb" else None
            return stack.enter_context(closing(StoreCluster(*arguments, **options, folder=folder)))

        yield make
