"""The child process of `without_torch`: one pickled call in, and its result or error out."""

import pickle
import sys

from engines.errors import StreamerError
from engines.tracing.stand_in import install


def main() -> None:
    """Any other error ends the process, and the parent reports its last line."""
    install()
    call = pickle.load(sys.stdin.buffer)
    try:
        result = call()
    except (StreamerError, MemoryError) as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
