"""What each figure shows, as a chart. `nsmm_jax.plots` has them all."""
