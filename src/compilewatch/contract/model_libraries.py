"""The libraries that models can be named from. Installing compilewatch does not install them."""

LIBRARY_OF_SOURCE = {"hf": "transformers", "timm": "timm", "torchvision": "torchvision"}
MODEL_LIBRARIES = tuple(LIBRARY_OF_SOURCE.values())
