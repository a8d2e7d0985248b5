"""The YAML pipeline of one dataset: its typed models, and the loader."""
