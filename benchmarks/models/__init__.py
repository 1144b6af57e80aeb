"""The built-in model beside its peers. docs/reference/speed.md gives the method."""
