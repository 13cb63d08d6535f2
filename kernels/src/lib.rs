//! linkgauge's CUDA kernels, compiled at run time and cached.
