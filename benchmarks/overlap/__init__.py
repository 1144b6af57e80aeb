"""The overlap detector against its peers."""
