"""From keypoints in several cameras to one moving body."""
