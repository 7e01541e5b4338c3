"""Decoding a Dask frame or partitioned Parquet. Tasks are pure, so the work of a lost worker is simply redone."""

from decispec.spec.errors import missing_extra

try:
    import dask.dataframe  # noqa: F401
except ImportError:
    raise missing_extra("dask", "decoding on Dask") from None

from decispec.dask.frames import decode

__all__ = ["decode"]
