"""Files become a Scan or a LabelMap. Voxels stay in their stored type."""
