"""Running a trained model on recordings, without Lightning."""
