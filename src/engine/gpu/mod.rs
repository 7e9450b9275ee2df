//! The engine that runs generated kernels.
