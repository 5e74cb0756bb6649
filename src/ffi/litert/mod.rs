//! The TFLite delegate.
