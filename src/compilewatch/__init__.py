"""Nightly checks that torch.compile still captures your models, gets them right and makes them faster."""
