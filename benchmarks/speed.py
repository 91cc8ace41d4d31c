"""Every figure of docs/performance.md, each beside its peer in the same run. Run it on an idle machine.

python benchmarks/speed.py [library] [service] [scaling]
"""

import sys
import warnings

from speed_library import library, scaling
from speed_service import service
from threadpoolctl import threadpool_limits

PARTS = {"library": library, "service": service, "scaling": scaling}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' best settings are nearly singular, and they say so
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
