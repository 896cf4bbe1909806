"""Other people's policies and benchmarks, as robotrial runs them.

The rest of robotrial finds these by entry point, as it would find a stranger's. None of the
packages that they adapt is a dependency, and each is imported only when a study uses it.
"""
