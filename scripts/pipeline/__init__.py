"""The way of a scan, from its voxels to its report."""
