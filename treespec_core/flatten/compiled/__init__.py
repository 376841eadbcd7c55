"""The walker in Cython. Its parts are included into one extension, so that they inline."""
