"""The demo: generated videos, and both detectors trained on them from scratch."""
