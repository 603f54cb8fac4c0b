"""What old model files hold."""
