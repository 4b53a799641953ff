"""Reading DICOM: CT series, contours, segmentations and doses."""
