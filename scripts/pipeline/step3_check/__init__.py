"""Every mask is checked against the scan and what is known of the anatomy."""
