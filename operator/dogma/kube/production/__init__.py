"""What follows a promotion on a cluster: deliveries, the watch and notices."""
