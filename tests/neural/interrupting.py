"""Stop a fit at a chosen step. As a program, fit what arrives on standard input and be killed."""

import os
import pickle
import signal
import sys
from contextlib import contextmanager

from skorch.callbacks import Callback


class Crash(Exception):
    pass


class Steps(Callback):
    """Its orders are kept on the class, since a callback's own settings identify a run."""

    seen = None
    last = None

    def on_batch_end(self, net, training, **kwargs):
        if training and Steps.seen is not None:
            Steps.seen.append(net.step_)
            if net.step_ == Steps.last:
                self.stop()

    def stop(self):
        raise Crash


@contextmanager
def crash_at(step):
    """Yield the list of the steps that are taken."""
    Steps.seen, Steps.last = [], step
    try:
        yield Steps.seen
    finally:
        Steps.seen = Steps.last = None


if __name__ == "__main__":
    from tests.neural import interrupting

    model, X, y, step = pickle.load(sys.stdin.buffer)
    interrupting.Steps.stop = lambda self: os.kill(os.getpid(), signal.SIGKILL)
    with interrupting.crash_at(step):
        model.fit(X, y)
