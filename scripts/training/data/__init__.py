"""Cases are read, checked, prepared and cached."""
