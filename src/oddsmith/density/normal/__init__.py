"""Several Gaussians at once: their densities, their moments, and EM."""
