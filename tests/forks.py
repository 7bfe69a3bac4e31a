"""Real child processes, made cheap by `fork`."""

import faulthandler
import os
import resource
import signal
import traceback
import warnings


def start(function, *args):
    """The process id of a child that runs `function`. One that hangs is ended by an alarm."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about forking while there are threads
        pid = os.fork()
    if pid:
        return pid
    try:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(120)
        function(*args)
        os._exit(0)
    except BaseException:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(1)


def wait(pid):
    """0 if all went well, 1 after an exception, or minus the signal that ended the child."""
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def run(function, *args):
    return wait(start(function, *args))
