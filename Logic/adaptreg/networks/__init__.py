"""The networks, their weights, and the stages that run them."""
