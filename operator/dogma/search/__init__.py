"""The first three stages, which choose a parent and a mutation: observe, diagnose and propose."""
