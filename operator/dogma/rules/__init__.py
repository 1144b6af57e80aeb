"""The method, as pure functions: the policy, the gates, J, noise, the verdict and the archive."""
