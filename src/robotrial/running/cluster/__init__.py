"""Run jobs on a Dask cluster. Dask places each task, and the task drives a robotrial worker.

The coordinator, which is the process that writes the study, uses `connecting`, `link`,
`dispatching` and `sending`. A Dask worker uses `workspace` and `mirror`. `manifest` and `tasks`
hold the messages between them.
"""
