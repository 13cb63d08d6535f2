//! The part of NVSHMEM's host library that linkgauge uses, loaded at run time.
