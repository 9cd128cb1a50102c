from ..video.conftest import infer, videos  # noqa: F401  # fixtures
