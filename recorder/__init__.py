"""Record what real frameworks do with padding. `make recordings` runs this.

Every size, offset and value is read from a framework's output. No padding formula produces one.
"""

import os

# These must be set before the frameworks are imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # the default varies by CPU
os.environ["KERAS_BACKEND"] = "tensorflow"
