"""What every part needs: errors, float64, compilation, threads, progress and display."""
