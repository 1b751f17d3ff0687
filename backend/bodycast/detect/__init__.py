"""Finding people in pictures: keypoints and masks."""
