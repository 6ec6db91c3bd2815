import gc

# Compiling a kernel makes millions of objects, and each full collection would visit them all.
gc.set_threshold(100_000)
