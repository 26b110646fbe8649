"""True segments, detections, and the files that hold them."""
