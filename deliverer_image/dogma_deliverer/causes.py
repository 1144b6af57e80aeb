"""Status shows one short line of a failure."""


def root_cause(error: BaseException) -> str:
    """The system's own error, if one is behind it. Those around it add addresses, and an upload's is a credential."""
    found, deeper = error, error.__cause__ or error.__context__
    while deeper:
        found = deeper if isinstance(deeper, OSError) else found
        deeper = deeper.__cause__ or deeper.__context__
    return str(found).rstrip(".") or type(found).__name__
