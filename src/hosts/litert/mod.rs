//! LiteRT and TFLite, as an external delegate.
