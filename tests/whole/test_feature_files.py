from pytest_tfharness.features.mocks.returns import RETURNS
from pytest_tfharness.features.reuse import authors, store
from pytest_tfharness.journal.formats import FEATURE_FILES
from pytest_tfharness.workspace.deferrals import APPLIED


def test_a_sweep_knows_the_format_that_each_feature_writes():
    assert {
        "shelf.json": store.SEED.version,
        "ID/deferred-*.json": APPLIED.version,
        "ID/returns.json": RETURNS.version,
        f"ID/tree*/{authors.LISTING_FILE}": authors.LISTING.version,
        f"ID/tree*/{authors.PLACED_FILE}": authors.PLACED.version,
    } == FEATURE_FILES
