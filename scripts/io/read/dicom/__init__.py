"""Reading DICOM images and structures."""
