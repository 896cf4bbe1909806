"""Studies whose trials a person sets up and judges: at the console, on paper or at a terminal."""
