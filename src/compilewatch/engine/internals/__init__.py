"""Every use of a private torch API, so that a torch upgrade has one place to break."""
