import signal
import sys
from pathlib import Path

import matplotlib
from hypothesis import HealthCheck, settings

# For benchmarks/ and paper/. Last, so that an installed twinopt is the one tested.
sys.path.append(str(Path(__file__).parents[1]))
matplotlib.use("agg")
# A shell starts a background job with Ctrl-C ignored, and some tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
