"""The resources, as users write them and as status shows them."""
