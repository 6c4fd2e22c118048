"""A MinHash sketch, to tell whether two versions share test cases without identifying any."""

from collections.abc import Iterable, Mapping

TEST_SKETCH = "test_sketch"
KEPT = 300  # so a set that has grown fiftyfold still shares some
DIGITS = 10


def lowest_hashes(digests: Iterable[str]) -> str:
    """The lowest few hashes of a set's pictures. Sets that overlap have some in common."""
    return " ".join(sorted({digest[:DIGITS] for digest in digests})[:KEPT])


def share_test_cases(tags: Mapping[str, str], other_tags: Mapping[str, str]) -> bool:
    """A version with no sketch is taken to share them, since a study's test set only grows."""
    if not (tags.get("test_hash") and other_tags.get("test_hash")):
        return False
    if TEST_SKETCH not in tags or TEST_SKETCH not in other_tags:
        return True
    return not set(tags[TEST_SKETCH].split()).isdisjoint(other_tags[TEST_SKETCH].split())
