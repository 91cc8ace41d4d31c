"""Durable fits.

One job's life is in three files: `queue` takes it, `runner` sees it to a stored result, and `child` computes it.
A large panel's job ends by leaving further ones (`panels`, `store/splits`).
The others supervise: `worker`, with its `slots`, and the `keeper`, which deals with whatever a failure leaves behind.
"""
