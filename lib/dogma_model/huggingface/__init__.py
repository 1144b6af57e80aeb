"""A model as a Hugging Face folder. `modeling` and `tokenization` run only there, as copies."""
