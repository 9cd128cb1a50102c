"""Faster inference: fused layers and CPU kernels. They give the same results as the plain ones."""

import mmdet  # noqa: F401  # first, since it sets off registration, which imports these modules
