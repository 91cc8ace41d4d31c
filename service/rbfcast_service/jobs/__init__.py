"""Durable jobs: fits and backtests.

One job's life is in three files: `queue` takes it, `runner` sees it to a stored result, and `child` computes it. A
large panel's job ends by leaving further ones (`panels`, `db.subjobs`). The others supervise: `worker`, with its
`slots` and its `dispatcher`, and the `reconciler`, which deals with whatever a failure leaves behind.
"""
