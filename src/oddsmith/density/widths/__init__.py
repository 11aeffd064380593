"""How a KDE chooses its bandwidth."""
