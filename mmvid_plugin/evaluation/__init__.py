"""Scoring and post-processing of detections. Only ``metric`` imports torch or mmdet."""
