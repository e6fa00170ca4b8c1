"""Every feature through every interface, on small and large inputs, beside the peer where it has the feature."""
