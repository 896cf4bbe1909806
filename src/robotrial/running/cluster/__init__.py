"""Run jobs on a Dask cluster. Dask places each task, and the task drives a robotrial worker.

On the coordinator: `connecting`, `link`, `dispatching` and `courier`. On a Dask worker: `site` and
`mirror`. `cargo` and `orders` are what passes between them.
"""
