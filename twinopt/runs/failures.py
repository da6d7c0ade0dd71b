"""Tell a failure, which a run records and goes on from, from an interrupt, which ends it."""


def described(error: BaseException) -> str:
    """The error as text. Raises `KeyboardInterrupt` if it is an interrupt in disguise.

    Compiled code reports Ctrl-C as the cause of a `SystemError`, and other code may wrap that.
    """
    chain = [error]
    for link in chain:  # which grows
        if isinstance(link, KeyboardInterrupt):
            raise KeyboardInterrupt from error
        causes = [link.__cause__, link.__context__]
        causes += link.exceptions if isinstance(link, BaseExceptionGroup) else []
        chain += [cause for cause in causes if cause is not None and cause not in chain]
    return f"{type(error).__name__}: {error}"
