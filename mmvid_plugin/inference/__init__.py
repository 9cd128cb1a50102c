"""Running a trained detector on video, and writing what it finds."""
