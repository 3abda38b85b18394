"""Truth files, and how slots score against them."""
