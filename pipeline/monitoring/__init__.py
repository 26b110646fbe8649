"""What runs are doing and what a store holds, for Prometheus."""
