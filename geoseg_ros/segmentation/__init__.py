"""Semantic segmentation with geodesic pixel neighborhoods (section 3 of the paper)."""
