"""The soak: many pod lifetimes on the real node, under random faults."""


class Violation(Exception):
    """A broken invariant. Unlike an AssertionError, `eventually` does not wait for it to pass."""


def require(condition, complaint):
    if not condition:
        raise Violation(complaint)
