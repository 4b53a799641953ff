"""The network labels the box, and its outlines go back to the scan's own grid."""
