"""Ctrl-C comes out as `KeyboardInterrupt`, whatever code it lands in.

Python raises it in whichever function runs next. numba calls Python while it compiles a loop or
hands back its result, and there the exception is dropped or becomes a `SystemError`. So while
twinopt works, it notes what the signal's handler raised, and raises that again.
"""

import signal
import threading
import traceback
from collections.abc import Collection
from types import CodeType, FrameType
from typing import Any


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Watch:
    """Stands in for the program's handler of SIGINT, and calls it.

    While any of the `unbroken` functions runs, the exception is only noted.
    """

    def __init__(self, unbroken: Collection[CodeType]) -> None:
        self.unbroken = unbroken
        self.handler: Any = signal.getsignal(signal.SIGINT)
        self.raised: BaseException | None = None
        if callable(self.handler):
            signal.signal(signal.SIGINT, self)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.handler(number, frame)
        except BaseException as error:
            self.raised = error
            if not any(caller.f_code in self.unbroken for caller, _ in traceback.walk_stack(frame)):
                raise

    def end(self) -> None:
        current: Any = signal.getsignal(signal.SIGINT)
        if current is self:  # unless the program has set another meanwhile
            signal.signal(signal.SIGINT, self.handler)
