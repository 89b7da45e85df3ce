"""Changes that may cure a model: parts of it to run eagerly, and model files that apply a change."""
