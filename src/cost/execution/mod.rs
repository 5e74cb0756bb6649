//! Joins measured times and cycle counters to costs.
